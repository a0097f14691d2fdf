// The time that the default rerank takes, beside the plain way: 20 whole passages through onnxruntime-web.
import { cpus } from 'node:os'
import { join } from 'node:path'
import { loadInThisThread } from '../../node/models/load-model.ts'
import { openCrossEncoder } from '../../node/models/pool.ts'
import { DEFAULT_EMBEDDER, DEFAULT_RERANKER, prepareModel } from '../../node/models/prepare.ts'
import { toPassages } from '../../shared/answer/passages.ts'
import { AnalysedPassages } from '../../shared/answer/rerank/analysed-passages.ts'
import { type RerankOptions, rerank } from '../../shared/answer/rerank/rerank.ts'
import type { CrossEncoder } from '../../shared/model/model.ts'
import { loadLabelledSet } from '../answers/labelled-set.ts'
import type { BenchOptions } from '../main.ts'

const QUESTIONS = 300
/** The plain way costs nearly the same for every question, so it is timed on one in this many. */
const PLAIN_STRIDE = 25

/** The cross-encoder may come without an ONNX file. The embedder has one, and layers of the very same shape. */
async function plainModel(): Promise<CrossEncoder> {
  const prepared = await prepareModel(DEFAULT_EMBEDDER, { runtime: 'onnx' })
  const model = await loadInThisThread(prepared)
  async function score(query: string, passages: readonly string[]) {
    const scores = []
    for (const passage of passages)
      scores.push({ ...(await model.embed(model.tokenizer.pair(query, passage))), score: 0 })
    return scores
  }
  await score('Who jumps?', Array(5).fill('The quick brown fox jumps over the lazy dog. '.repeat(10)))
  return {
    name: 'plain',
    tokenizer: model.tokenizer,
    pairTokensMax: prepared.manifest.tokensMax,
    concurrency: 1,
    score,
  }
}

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const squad = await loadLabelledSet(join(collections, 'squad-dev'), QUESTIONS, quick)
  const prepared = await prepareModel(DEFAULT_RERANKER)
  const pools = [await openCrossEncoder(prepared), await openCrossEncoder(prepared, { device: 'wasm' })]
  const way = (name: string, options: RerankOptions) => ({ name, options, ms: [] as number[], tokens: 0 })
  const ways = [
    way('Plain, onnxruntime-web (int8)', { crossEncoder: await plainModel(), full: true }),
    way('Full, native', { crossEncoder: pools[0], full: true }),
    way('Default, WASM', { crossEncoder: pools[1] }),
    way('Default, native', { crossEncoder: pools[0] }),
  ]
  for (const [at, query] of squad.queries.entries()) {
    const candidates = squad.candidatesFor(query)
    for (const one of ways.filter(({ options }) => !options.full || at % PLAIN_STRIDE === 0)) {
      const startedAtMs = performance.now()
      const { tokens } = await rerank(
        new AnalysedPassages(query.text, toPassages(candidates, candidates)),
        one.options,
      )
      one.ms.push(performance.now() - startedAtMs)
      one.tokens += tokens
    }
  }
  await Promise.all(pools.map((pool) => pool.close()))

  const percentile = (ms: number[], share: number): number =>
    ms.toSorted((a, b) => a - b)[Math.ceil(share * ms.length) - 1]
  const plainMs = percentile(ways[0].ms, 0.5)
  console.log(`${cpus().length} cores of an ${cpus()[0].model.trim()}.\n`)
  console.log(
    '| Rerank | Questions | Tokens | p50 ms | p99 ms | p50 over plain | p99 over plain |\n|---|--:|--:|--:|--:|--:|--:|',
  )
  for (const { name, ms, tokens } of ways) {
    const times = [0.5, 0.99].map((share) => percentile(ms, share))
    const shares = times.map((time) => `${((100 * time) / plainMs).toFixed(1)}%`)
    console.log(
      `| ${[name, ms.length, ...[tokens / ms.length, ...times].map(Math.round), ...shares].join(' | ')} |`,
    )
  }
}
