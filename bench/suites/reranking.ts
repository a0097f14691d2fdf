// The CPU that the default rerank takes, beside the plain way: 20 whole passages through six layers.
import { join } from 'node:path'
import { loadInThisThread } from '../../node/models/load-model.ts'
import { DEFAULT_EMBEDDER, DEFAULT_RERANKER, prepareModel } from '../../node/models/prepare.ts'
import { toPassages } from '../../shared/answer/passages.ts'
import { AnalysedPassages } from '../../shared/answer/rerank/analysed-passages.ts'
import { type RerankOptions, rerank } from '../../shared/answer/rerank/rerank.ts'
import type { CrossEncoder, PairScore } from '../../shared/model/model.ts'
import type { ModelInput } from '../../shared/model/network.ts'
import { loadLabelledSet } from '../answers/labelled-set.ts'
import type { BenchOptions } from '../main.ts'

const QUESTIONS = 200
/** The plain way costs nearly the same for every question, so it is timed on one in this many. */
const PLAIN_STRIDE = 10

interface Way {
  name: string
  options: RerankOptions
  stride: number
  runs: Array<{ cpuMs: number; tokens: number }>
}

async function inThisThread(name: string, runtime: 'tuned' | 'onnx'): Promise<CrossEncoder> {
  const prepared = await prepareModel(name, runtime === 'onnx' ? { runtime } : {})
  const model = await loadInThisThread(prepared)
  const { task, tokensMax } = prepared.manifest
  const run = async (input: ModelInput): Promise<PairScore> =>
    task === 'embedder' ? { ...(await model.embed(input)), score: 0 } : model.score(input)
  async function score(query: string, passages: readonly string[]): Promise<PairScore[]> {
    const scores = []
    for (const passage of passages) scores.push(await run(model.tokenizer.pair(query, passage)))
    return scores
  }
  await score('Who jumps?', Array(5).fill('The quick brown fox jumps over the lazy dog. '.repeat(10)))
  return { name, tokenizer: model.tokenizer, pairTokensMax: tokensMax, concurrency: 1, score }
}

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const squad = await loadLabelledSet(join(collections, 'squad-dev'), QUESTIONS, quick)
  const crossEncoder = await inThisThread(DEFAULT_RERANKER, 'tuned')
  // The cross-encoder may come without an ONNX file. The embedder has one, and layers of the very same shape.
  const sameShape = await inThisThread(DEFAULT_EMBEDDER, 'onnx')
  const way = (name: string, options: RerankOptions): Way => ({
    name,
    options,
    stride: options.full ? PLAIN_STRIDE : 1,
    runs: [],
  })
  const ways = [
    way('Plain, onnxruntime-web (int8)', { crossEncoder: sameShape, full: true }),
    way('Full, tuned runtime', { crossEncoder, full: true }),
    way('Default, tuned runtime', { crossEncoder }),
  ]

  for (const [at, query] of squad.queries.entries()) {
    const candidates = squad.candidatesFor(query)
    for (const { options, runs } of ways.filter(({ stride }) => at % stride === 0)) {
      const before = process.cpuUsage()
      const { tokens } = await rerank(
        new AnalysedPassages(query.text, toPassages(candidates, candidates)),
        options,
      )
      const { user, system } = process.cpuUsage(before)
      runs.push({ cpuMs: (user + system) / 1000, tokens })
    }
  }

  const meanOf = ({ runs }: Way, measure: 'cpuMs' | 'tokens'): number =>
    runs.reduce((total, one) => total + one[measure], 0) / runs.length
  console.log('| Rerank | Questions | Tokens | CPU ms, mean | p50 | p99 | Share of the plain way |')
  console.log('|---|--:|--:|--:|--:|--:|--:|')
  for (const one of ways) {
    const sorted = one.runs.map(({ cpuMs }) => cpuMs).sort((a, b) => a - b)
    const percentiles = [0.5, 0.99].map((share) => sorted[Math.ceil(share * sorted.length) - 1])
    const figures = [sorted.length, meanOf(one, 'tokens'), meanOf(one, 'cpuMs'), ...percentiles]
    const share = (100 * meanOf(one, 'cpuMs')) / meanOf(ways[0], 'cpuMs')
    console.log(`| ${one.name} | ${figures.map(Math.round).join(' | ')} | ${share.toFixed(1)}% |`)
  }
}
