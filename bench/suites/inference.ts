// The tuned runtime beside onnxruntime-web with int8 weights, both through the product's own loaders.
import { existsSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { loadInThisThread } from '../../node/models/load-model.ts'
import {
  DEFAULT_EMBEDDER,
  DEFAULT_RERANKER,
  loadTokenizer,
  type PreparedModel,
  prepareModel,
} from '../../node/models/prepare.ts'
import { userCachePath } from '../../node/system/user-cache.ts'
import { assert } from '../../shared/base/errors.ts'
import { embedRequest, type ModelEdge, startModelEdge } from '../../test/harness/inference/edge.ts'
import { type ColdStart, coldStart } from '../inference/cold-start.ts'
import { ingestRates } from '../inference/ingest-scaling.ts'
import type { BenchOptions } from '../main.ts'
import { median, printRow, race } from '../support/timing.ts'

/** Each word is one token. */
const WORDS = 'how long should the water stay in the pot before it is safe to drink again'.split(' ')
/** So that the request around them is under 2% of the time. */
const QUERIES_PER_CALL = 8
const DOCUMENT_TOKENS = 200

function words(count: number): string {
  return Array.from({ length: count }, (_, index) => WORDS[index % WORDS.length]).join(' ')
}

/** The multiply-adds that the tuned runtime performs. Where only CLS is read, its last layer does fewer. */
function multiplyAdds({ manifest: { network, pooling } }: PreparedModel, tokens: number): number {
  assert(network.runtime === 'tuned', 'the shape is known')
  const { layers, width, innerWidth } = network.shape
  const layer = (rows: number): number => 2 * width * (tokens * width + rows * (width + innerWidth + tokens))
  return (layers - 1) * layer(tokens) + layer(pooling === 'cls' ? 1 : tokens)
}

function printTimes(name: string, [tuned, onnx]: number[], macs?: number): void {
  const times = [tuned, onnx].map((ms) => `${ms.toFixed(ms < 100 ? 1 : 0)} ms`)
  printRow(name, ...times, `${(onnx / tuned).toFixed(2)}×`, macs ? (macs / tuned / 1e6).toFixed(1) : '')
}

async function reportQueries(embedders: PreparedModel[], rounds: number): Promise<void> {
  const edges: ModelEdge[] = []
  try {
    for (const model of embedders) edges.push(await startModelEdge(model))
    for (const tokens of [12, 32]) {
      const texts = new Array(QUERIES_PER_CALL).fill(words(tokens - 2))
      const contenders = edges.map((edge, index) => async () => {
        const read = await edge.call('/tokens', embedRequest(embedders[index], texts))
        assert(read === tokens * texts.length, 'the queries have the stated length')
      })
      const times = (await race(contenders, rounds)).map((ms) => ms / texts.length)
      printTimes(`Query of ${tokens} tokens, workerd`, times, multiplyAdds(embedders[0], tokens))
    }
  } finally {
    await Promise.all(edges.map((edge) => edge.close()))
  }
}

async function reportColdStarts(embedders: PreparedModel[], rounds: number): Promise<void> {
  const starts = embedders.map((): ColdStart[] => [])
  for (let round = 0; round < rounds; round++) {
    for (const [index, model] of embedders.entries()) starts[index].push(await coldStart(model, words(10)))
  }
  printTimes(
    'Cold start to the first vector, workerd',
    starts.map((all) => median(all.map((start) => start.firstVectorMs))),
  )
  const rows = {
    'Peak memory while loading, workerd': 'peakBytes',
    'Memory held by the model, workerd': 'heldBytes',
  } as const
  for (const [name, field] of Object.entries(rows)) {
    const [tuned, onnx] = starts.map((all) => Math.max(...all.map((start) => start[field] ?? 0)) / 2 ** 20)
    if (tuned > 0)
      printRow(name, `${tuned.toFixed(1)} MiB`, `${onnx.toFixed(1)} MiB`, `${(onnx / tuned).toFixed(2)}×`, '')
  }
}

async function reportCrossEncoder(rounds: number): Promise<void> {
  const name = 'Cross-encoder, 128 tokens, Node'
  const exported = userCachePath('models', 'exported-reranker')
  const tuned = await prepareModel(DEFAULT_RERANKER)
  const onnx = await prepareModel(existsSync(exported) ? exported : DEFAULT_RERANKER, { runtime: 'onnx' })
  if (onnx.runtime !== 'onnx')
    return printRow(name, 'not run', 'no ONNX: see bench/inference/export-onnx.py', '', '')
  const input = (await loadTokenizer(tuned)).pair(words(10), words(115))
  assert(input.ids.length === 128, 'the pair has the stated length')
  const models = [await loadInThisThread(tuned), await loadInThisThread(onnx)]
  printTimes(
    name,
    await race(
      models.map((model) => () => model.score(input)),
      rounds,
      8,
    ),
    multiplyAdds(tuned, 128),
  )
}

async function reportIngest(documents: number, rounds: number): Promise<void> {
  if (process.platform !== 'linux' || availableParallelism() < 2)
    return console.log('\nThe ingest table needs Linux and two cores.')
  const [one, two] = await ingestRates(new Array(documents).fill(words(DOCUMENT_TOKENS)), rounds)
  console.log('\n| Ingest, whole stack | One core | Two cores | Gain |\n|---|--:|--:|--:|')
  printRow(
    `Documents of ${DOCUMENT_TOKENS} tokens a second`,
    one.toFixed(1),
    two.toFixed(1),
    `${(two / one).toFixed(2)}×`,
  )
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const embedders = [
    await prepareModel(DEFAULT_EMBEDDER),
    await prepareModel(DEFAULT_EMBEDDER, { runtime: 'onnx' }),
  ]
  console.log('| | Tuned | onnxruntime-web, int8 | Gain | Tuned GMAC/s |\n|---|--:|--:|--:|--:|')
  await reportQueries(embedders, quick ? 3 : 21)
  await reportCrossEncoder(quick ? 3 : 21)
  await reportColdStarts(embedders, quick ? 1 : 5)
  await reportIngest(quick ? 6 : 50, quick ? 1 : 9)
}
