import { searchableText } from '../chunking/chunk.ts'
import type { CrossEncoder } from '../model/model.ts'
import type { Passage, Ranked } from '../wire/aggregator.ts'
import type { Reading } from './reading.ts'
import { bestWindow } from './window.ts'

/** A passage's place after reranking. Its `score` is the estimated chance that it is the best. */
export interface Judged extends Ranked {
  /** The cross-encoder's score, if it read the passage. */
  logit?: number
}

export interface Reranking {
  /** Every passage, best first. */
  ranking: Judged[]
  tokens: number
  /** Whether `tokensMax` or `stop` ended the work while it could still have changed the order. */
  shallow: boolean
  /** Whether a pair was cut to the model's window. */
  truncated: boolean
}

export interface RerankOptions {
  crossEncoder: CrossEncoder
  smallCrossEncoder?: CrossEncoder
  full?: boolean
  tokensMax?: number
  /** When it aborts, the scores in hand are used. */
  stop?: AbortSignal
}

function ranked(logOdds: readonly number[], logits: ReadonlyMap<number, number>): Judged[] {
  const best = Math.max(...logOdds)
  const odds = logOdds.map((value) => Math.exp(value - best))
  const total = odds.reduce((sum, value) => sum + value, 0)
  return [...logOdds.keys()]
    .sort((a, b) => logOdds[b] - logOdds[a])
    .map((index) => ({ index, score: odds[index] / total, logit: logits.get(index) }))
}

function priors(passages: readonly Passage[]): number[] {
  const top = passages[0]?.score ?? 0
  const spread = top - Math.min(passages[19]?.score ?? 0, passages.at(-1)?.score ?? 0) || 1
  return passages.map(({ score }) => (-7 * (top - score)) / spread)
}

export function firstStageRanking(reading: Reading): Judged[] {
  return ranked(priors(reading.passages), new Map())
}

export async function rerank(reading: Reading, options: RerankOptions): Promise<Reranking> {
  const { passages, query } = reading
  const prior = priors(passages)
  const indices = [...passages.keys()].filter((index) => options.full || (index < 6 && prior[index] > -4))
  const texts = indices.map((index) => {
    const { title, headings = [], text } = passages[index]
    return options.full ? searchableText(title, { headings, text }) : bestWindow(reading.at(index), 350, 0.8)
  })
  const scores = await options.crossEncoder.score(query, texts, options.stop)
  const logits = new Map(indices.map((index, at) => [index, scores[at].score]))
  const lowest = Math.min(...logits.values())
  return {
    ranking: ranked(
      prior.map((value, index) => (options.full ? 0 : value * 0.6) + (logits.get(index) ?? lowest) * 0.6),
      logits,
    ),
    tokens: scores.reduce((total, { tokens }) => total + tokens, 0),
    shallow: false,
    truncated: scores.some(({ truncated }) => truncated),
  }
}

export function expectedTokens(reading: Reading, full: boolean): number {
  return full ? reading.passages.length * 200 : 300
}
