import type { CrossEncoder, PairScore, TokenCounter } from '../../model/model.ts'
import { readsOnlyEnglish } from '../../model/reading.ts'
import { searchableText } from '../../wire/chunk.ts'
import type { AnalysedPassages } from './analysed-passages.ts'
import { type Judged, RERANKED_MAX, RerankState } from './rerank-state.ts'
import { bestWindow } from './window.ts'

export type { Judged }

export interface Reranking {
  /** Every passage, best first. */
  ranking: Judged[]
  /** What `crossEncoder` read. */
  tokens: number
  /** Whether `stop` ended the work while it could still have changed the order. */
  shallow: boolean
  /** Whether the query or a passage was cut. */
  truncated: boolean
}

export interface RerankOptions {
  crossEncoder: CrossEncoder
  /** Reads more passages first, so that `crossEncoder` need read fewer. */
  smallCrossEncoder?: CrossEncoder
  /** Every passage, whole. */
  full?: boolean
  /** When it aborts, the scores in hand are used. */
  stop?: AbortSignal
}

/** An unread passage with a smaller probability of winning is left unread. */
const PROSPECT_MIN = 0.04
/** It bounds the tail: the question that nothing answers would read on and on. */
export const EFFORT_TOKENS_MAX = 600
const SKIMMED_PROSPECT_MIN = 0.003
const SKIMMED_PASSAGES_MAX = 8
/** Passages with nearly the best prospects are read together: on several threads, if there are. */
const ROUND_SHARE = 0.5
const ROUND_PAIRS_MAX = 3
/** The query is part of every pair, so a long one would use up the effort on itself. */
const QUERY_TOKENS_MAX = 96
const SPECIAL_TOKENS = 3
/** Good enough to plan by, and far cheaper than tokenizing whole passages on the event loop. */
const CHARS_PER_TOKEN = 4.5

export function roughPairTokens(query: string, passage: string, pairTokensMax: number): number {
  return Math.min(pairTokensMax, SPECIAL_TOKENS + (query.length + passage.length) / CHARS_PER_TOKEN)
}

/** What a full rerank reads, and so the most that any does. */
export function wholeTokens({ query, passages }: AnalysedPassages, pairTokensMax: number): number {
  return passages.reduce((total, { text }) => total + roughPairTokens(query, text, pairTokensMax), 0)
}

/** Keeps both ends, since a long message puts its question first or last. */
function shortened(query: string, tokenizer: TokenCounter): string {
  let kept = query
  for (let tokens = tokenizer.count(kept); tokens > QUERY_TOKENS_MAX; tokens = tokenizer.count(kept)) {
    const half = Math.floor((0.45 * kept.length * QUERY_TOKENS_MAX) / tokens)
    kept = `${query.slice(0, half)} ${query.slice(query.length - half)}`.toWellFormed()
  }
  return kept
}

/** The unread candidates with at least `prospectMin`, likeliest first. */
function worthReading(state: RerankState, prospectMin: number): Array<{ index: number; prospect: number }> {
  return state
    .prospects()
    .slice(0, RERANKED_MAX)
    .map((prospect, index) => ({ index, prospect }))
    .filter(({ index, prospect }) => prospect >= prospectMin && !state.logits.has(index))
    .sort((a, b) => b.prospect - a.prospect)
}

interface Window {
  index: number
  text: string
}

/** One rerank's progress. Its rounds do not depend on the number of threads, so neither does its result. */
class Reader {
  readonly state: RerankState
  readonly progress = { tokens: 0, shallow: false, truncated: false }
  readonly #analysed: AnalysedPassages
  readonly #options: RerankOptions

  constructor(analysed: AnalysedPassages, options: RerankOptions) {
    this.state = new RerankState(analysed)
    this.#analysed = analysed
    this.#options = options
  }

  async readWhole(): Promise<void> {
    const { query, passages } = this.#analysed
    const roundSize = Math.max(ROUND_PAIRS_MAX, 4 * this.#options.crossEncoder.concurrency)
    for (let first = 0; first < passages.length; first += roundSize) {
      const texts = passages
        .slice(first, first + roundSize)
        .map(({ title, headings = [], text }) => searchableText(title, { headings, text }))
      for (const [at, score] of (await this.#score(query, texts)).entries()) this.#count(first + at, score)
    }
  }

  async readWindows(): Promise<void> {
    const { crossEncoder, smallCrossEncoder } = this.#options
    const { state, progress } = this
    const query = shortened(this.#analysed.query, crossEncoder.tokenizer)
    progress.truncated = query !== this.#analysed.query
    if (smallCrossEncoder !== undefined) await this.#skim(query, smallCrossEncoder)

    const queryTokens = SPECIAL_TOKENS + crossEncoder.tokenizer.count(query)
    for (;;) {
      // The leader is read however clear its lead, because its score tells whether anything is relevant.
      const wanted = worthReading(state, state.logits.size === 0 ? 0 : PROSPECT_MIN)
      const due = wanted
        .slice(0, ROUND_PAIRS_MAX)
        .filter((one) => one.prospect >= wanted[0].prospect * ROUND_SHARE)
      const round = this.#withinEffort(due, queryTokens)
      if (round.length === 0) return
      // A call for each window, so that a stop loses only the scores that are unfinished.
      await Promise.all(
        round.map(async ({ index, text }) => this.#count(index, (await this.#score(query, [text]))[0])),
      )
    }
  }

  #withinEffort(passages: ReadonlyArray<{ index: number }>, queryTokens: number): Window[] {
    const windows: Window[] = []
    let spent = this.progress.tokens
    for (const { index } of passages) {
      const text = bestWindow(this.#analysed.at(index))
      const tokens = queryTokens + this.#options.crossEncoder.tokenizer.count(text)
      if (spent > 0 && spent + tokens > EFFORT_TOKENS_MAX) break
      spent += tokens
      windows.push({ index, text })
    }
    return windows
  }

  async #skim(query: string, model: CrossEncoder): Promise<void> {
    const skimmed = worthReading(this.state, SKIMMED_PROSPECT_MIN).slice(0, SKIMMED_PASSAGES_MAX)
    if (skimmed.length < 2) return
    const windows = skimmed.map(({ index }) => bestWindow(this.#analysed.at(index)))
    const scores = await model.score(query, windows, this.#options.stop)
    this.state.addHints(new Map(skimmed.map(({ index }, at) => [index, scores[at].score])))
  }

  async #score(query: string, texts: readonly string[]): Promise<PairScore[]> {
    const { crossEncoder, stop } = this.#options
    stop?.throwIfAborted()
    return crossEncoder.score(query, texts, stop)
  }

  #count(index: number, { score, tokens, truncated }: PairScore): void {
    this.state.logits.set(index, score)
    this.progress.tokens += tokens
    this.progress.truncated ||= truncated
  }
}

/** A model's scores for a language that it cannot read would spoil the first stage's order. */
export function canRead({ tokenizer }: CrossEncoder, analysed: AnalysedPassages): boolean {
  return analysed.isEnglish || !readsOnlyEnglish(tokenizer)
}

/** The order without a cross-encoder: by the first stage's scores, and by how closely the query's words stand. */
export function firstStageRanking(analysed: AnalysedPassages): Judged[] {
  return new RerankState(analysed).ranking()
}

/**
 * Spends the cross-encoder where it can change the order. It reads the best window of the likeliest passage,
 * updates every passage's probabilities, and goes on only while an unread one might still win.
 */
export async function rerank(analysed: AnalysedPassages, options: RerankOptions): Promise<Reranking> {
  const reader = new Reader(analysed, options)
  try {
    await (options.full ? reader.readWhole() : reader.readWindows())
  } catch (error) {
    if (!options.stop?.aborted) throw error
    reader.progress.shallow = true
  }
  return { ranking: reader.state.ranking(), ...reader.progress }
}
