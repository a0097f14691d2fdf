import { existsSync } from 'node:fs'
import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { Command, InvalidArgumentError, Option } from 'commander'
import { DEFAULT_EMBEDDER, prepareModel } from '../../node/models/prepare.ts'
import { rerankerFor } from '../../node/models/presets.ts'
import { printable } from '../../node/system/printable.ts'
import { absentDocuments, readCollection } from '../../ops/eval/collection.ts'
import { evaluate } from '../../ops/eval/evaluate.ts'
import { QUESTIONS_FILE, readOwnQuestions, UNANSWERABLE } from '../../ops/eval/own-questions.ts'
import { formatRows, summarize, summarizeKinds, variantName } from '../../ops/eval/rows.ts'
import { writeRunFile } from '../../ops/eval/run-files.ts'
import { type SliceOptions, sliceCollection } from '../../ops/eval/slice.ts'
import { missedThresholds, parseThreshold } from '../../ops/eval/thresholds.ts'
import { RERANK_KINDS, type RerankKind } from '../../ops/eval/trial.ts'
import type { RuntimeName } from '../../shared/model/model.ts'
import { answerSettingsSchema } from '../../shared/settings/answer.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { SEARCH_MODES, type SearchMode } from '../../shared/wire/search.ts'
import { type CommonOptions, commaList } from '../common-options.ts'
import { positiveInteger, wholeNumber } from '../flag-values.ts'
import { addModelFlags, type ModelFlags, namedEmbedder } from '../model-flags.ts'

interface EvalOptions extends CommonOptions, SliceOptions, ModelFlags {
  split: string
  modes?: SearchMode[]
  rerank?: RerankKind[]
  reranker?: string
  runtime?: RuntimeName
  threads?: number
  contextTokens?: number
  contextBytes?: number
  min?: string[]
  max?: string[]
  runs?: string
}

function listOf(choices: readonly string[]): (text: string, earlier?: string[]) => string[] {
  return (text, earlier) => {
    const items = [...new Set(commaList(text, earlier))]
    if (items.length > 0 && items.every((item) => choices.includes(item))) return items
    throw new InvalidArgumentError(`Choose from ${choices.join(', ')}.`)
  }
}

export function command(): Command {
  return addModelFlags(new Command('eval'))
    .description('measure search and answers on labelled questions')
    .argument('<dir>', "your files with a questions.jsonl, or a collection in BEIR's layout")
    .option('--split <name>', 'which file of qrels/ to use', 'test')
    .option('--limit <count>', 'use this many queries, spread evenly over the file', positiveInteger)
    .option('--offset <count>', 'with --limit, move each pick on, for a disjoint sample', wholeNumber)
    .option(
      '--documents <count>',
      'cut the corpus to this size, keeping the judged documents',
      positiveInteger,
    )
    .option('--modes <list>', `any of ${SEARCH_MODES} (default: all)`, listOf(SEARCH_MODES))
    .option('--rerank <list>', `any of ${RERANK_KINDS} (default: none,default)`, listOf(RERANK_KINDS))
    .option('--reranker <name>', 'the cross-encoder, by hub name or folder')
    .addOption(new Option('--runtime <name>', "the models' runtime").choices(['tuned', 'onnx']))
    .option('--threads <count>', 'model threads (default: one for each core)', positiveInteger)
    .option(
      '--context-tokens <count>',
      "the size of a prompt's sources (default: by the question)",
      positiveInteger,
    )
    .option('--context-bytes <count>', 'the same in bytes', positiveInteger)
    .option('--min <threshold>', 'fail below this, such as hybrid.ndcg=0.7; may be repeated', commaList)
    .option('--max <threshold>', 'fail above this, such as p95Ms=50; may be repeated', commaList)
    .option('--runs <dir>', "write each row's rankings there, as TREC run files")
    .action(run)
}

async function run(folder: string, options: EvalOptions): Promise<void> {
  const { modes = SEARCH_MODES, rerank: kinds = ['none', 'default'], runtime, threads, split } = options
  const variants = modes.flatMap((mode) => kinds.map((rerank) => ({ mode, rerank })))
  const thresholds = (['min', 'max'] as const).flatMap((bound) =>
    (options[bound] ?? []).map((text) => parseThreshold(bound, text, variants)),
  )
  const { contextTokens, contextBytes: contextBytesMax } = options
  const answerSettings = parseWith(answerSettingsSchema, { contextTokens, contextBytesMax })
  const isOwn = existsSync(join(folder, QUESTIONS_FILE))
  const collection = sliceCollection(
    await (isOwn ? readOwnQuestions(folder) : readCollection(folder, split)),
    options,
  )
  const absent = absentDocuments(collection)
  if (absent.length > 0) {
    console.error(
      `nearside: the corpus lacks ${absent.length} of the relevant documents, such as "${absent[0]}"; they count as not found.`,
    )
  }
  if (options.runs) await mkdir(options.runs, { recursive: true })

  const embedder = await prepareModel(namedEmbedder(options) ?? DEFAULT_EMBEDDER, { runtime })
  const reranks = kinds.some((kind) => kind !== 'none')
  const reranker = reranks
    ? await prepareModel(options.reranker ?? rerankerFor(embedder.identity.name), { runtime })
    : undefined
  const { chunkCount, trials } = await evaluate(collection, {
    variants,
    embedder,
    reranker,
    answerSettings,
    threads,
  })

  const { queries, documents } = collection
  const rows = variants.map((variant, index) => summarize(variant, queries, trials[index]))
  // Of the rows, the one that is nearest to what an answer does by default.
  const usual = Math.max(
    0,
    variants.findLastIndex((variant) => /^hybrid(?:\+rerank)?$/.test(variantName(variant))),
  )
  const kindRows = summarizeKinds(variants[usual], queries, trials[usual])
  const failed = queries.filter(({ kind }, at) => {
    const { refused, context } = trials[usual][at]
    return isOwn && (context?.holdsAnswer === false || refused !== (kind === UNANSWERABLE))
  })
  const missed = missedThresholds(thresholds, rows)
  const models = { model: embedder.identity.name, reranker: reranker?.identity.name ?? null }
  if (options.json) {
    const counts = { queries: queries.length, documents: documents.length, chunks: chunkCount }
    const own = isOwn && { kinds: kindRows, failed: failed.map(({ id }) => id) }
    console.log(JSON.stringify({ collection: folder, split, ...counts, ...models, rows, ...own, missed }))
  } else {
    console.log(
      `${folder}${isOwn ? '' : ` (${split})`}: ${queries.length} queries, ${documents.length} documents, ${chunkCount} chunks`,
    )
    console.log(`${Object.values(models).filter(Boolean).join(', ')}\n\n${formatRows(rows)}`)
    if (kindRows.length > 0) console.log(`\n${formatRows(kindRows, `Kind, ${rows[usual].name}`)}`)
    if (failed.length > 0) console.log('\nThe prompt lacks a need, or refusing went the wrong way:')
    for (const { id, text } of failed) console.log(printable(`  ${id}: ${text}`))
  }
  for (const [index, { name }] of rows.entries()) {
    if (options.runs) await writeRunFile(options.runs, name, queries, trials[index])
  }
  for (const miss of missed) console.error(`nearside: ${miss}`)
  if (missed.length > 0) process.exitCode = 1
}
