import { resolve } from 'node:path'
import { Command, Option } from 'commander'
import {
  DEFAULT_EMBEDDER,
  DEFAULT_RERANKER,
  MULTILINGUAL_EMBEDDER,
  MULTILINGUAL_RERANKER,
  PRESETS,
} from '../../node/models/presets.ts'
import type { RuntimeName } from '../../shared/model/model.ts'
import type { CommonOptions } from '../common-options.ts'

interface PullOptions extends CommonOptions {
  out: string
  runtime?: RuntimeName
  native: boolean
  multilingual?: boolean
}

async function pull(
  names: string[],
  { out, runtime, native, multilingual, json }: PullOptions,
): Promise<void> {
  const { pullModel } = await import('../../node/models/pull.ts')
  const usual = multilingual
    ? [MULTILINGUAL_EMBEDDER, MULTILINGUAL_RERANKER]
    : [DEFAULT_EMBEDDER, DEFAULT_RERANKER]
  const models = []
  for (const name of names.length > 0 ? names : usual) {
    const model = await pullModel(name, out, runtime)
    models.push(model)
    if (!json) console.log(`${model.name} (${model.runtime}): ${model.folder}`)
  }
  const { ARCHIVES_FOLDER, fetchArchives } = await import('../../node/models/native/install.ts')
  if (native) await fetchArchives(resolve(out, ARCHIVES_FOLDER))
  console.log(
    json ? JSON.stringify({ models }) : 'Give a folder wherever a model is named; it needs no network.',
  )
}

function list({ json }: CommonOptions): void {
  const models = PRESETS.map(({ name, summary, revision }) => ({ name, summary, revision }))
  const width = Math.max(...models.map(({ name }) => name.length))
  console.log(
    json
      ? JSON.stringify({ models })
      : models.map(({ name, summary }) => `${name.padEnd(width)}  ${summary}`).join('\n'),
  )
}

export function command(): Command {
  const models = new Command('models').description(
    'List the preset models, or copy models for a site with no internet',
  )
  models.command('list').description('List the models that are pinned and tested').action(list)
  models
    .command('pull')
    .description('Download models into folders that work offline')
    .argument('[names...]', 'Hugging Face names (default: the default embedder and reranker)')
    .option('--out <dir>', 'where to make a folder for each model', 'models')
    .addOption(new Option('--runtime <name>', 'the runtime whose files to fetch').choices(['tuned', 'onnx']))
    .option('--multilingual', 'without names: the multilingual embedder and reranker')
    .option('--no-native', 'leave out ONNX Runtime (115 MB); the models then run in WASM')
    .action(pull)
  return models
}
