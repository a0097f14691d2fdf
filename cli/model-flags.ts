/** The flags that choose an embedder. */
import { type Command, Option } from 'commander'
import { LanguageTally } from '../documents/language-tally.ts'
import { readSources, type SourceOptions } from '../documents/sources/read-sources.ts'
import { MULTILINGUAL_EMBEDDER } from '../node/models/presets.ts'

export interface ModelFlags {
  model?: string
  multilingual?: boolean
}

/** A long PDF takes seconds to read, and a few files tell the language. */
const SAMPLED_FILES_MAX = 40

export function addModelFlags(command: Command, modelHelp = 'the embedder, by hub name or folder'): Command {
  return command
    .option('--model <name>', modelHelp)
    .addOption(new Option('--multilingual', 'the embedder and reranker for 50 languages').conflicts('model'))
}

export function namedEmbedder({ model, multilingual }: ModelFlags): string | undefined {
  return multilingual ? MULTILINGUAL_EMBEDDER : model
}

/** The one named, or else the multilingual one if the files are mostly not in English. */
export async function embedderFor(
  flags: ModelFlags,
  paths: readonly string[],
  sources: SourceOptions,
): Promise<string | undefined> {
  if (namedEmbedder(flags) !== undefined || paths.length === 0) return namedEmbedder(flags)
  const tally = new LanguageTally()
  const files = new Set<string>()
  for await (const event of readSources(paths, sources)) {
    if (event.kind === 'document') tally.add(event.upsert)
    if (tally.isFull || files.add(event.path).size > SAMPLED_FILES_MAX) break
  }
  if (!tally.isMostlyNotEnglish) return undefined
  console.error(
    'Most of these documents are not in English, so the multilingual model is used. --model names another.',
  )
  return MULTILINGUAL_EMBEDDER
}
