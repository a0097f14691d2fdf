import type { CrossEncoder, PairScore, TokenCounter } from '../../model/model.ts'
import { searchableText } from '../../wire/chunk.ts'
import type { AnalysedPassages } from './analysed-passages.ts'
import { type Judged, RERANKED_MAX, RerankState } from './rerank-state.ts'
import { bestWindow } from './window.ts'

export type { Judged }

export interface Reranking {
  /** Every passage, best first. */
  ranking: Judged[]
  /** What `crossEncoder` read, less any pair that it read ahead in vain. */
  tokens: number
  /** Whether `tokensInTime` or `stop` ended the work while it could still have changed the order. */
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
  /** What one thread could still read by the deadline. No pair is begun that would end later, but for the first. */
  tokensInTime?(): number
  /** When it aborts, the scores in hand are used. */
  stop?: AbortSignal
}

/** An unread passage with a smaller probability of winning is left unread. */
const PROSPECT_MIN = 0.04
/** About 350 ms of one slow core, so that an LLM can still send its first token within a second. */
export const EFFORT_TOKENS_MAX = 700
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
  /** With the query's. */
  tokens: number
}

/**
 * One rerank's progress. When time is short, further threads read ahead. Their scores count only once their
 * round comes, so a whole rerank has the same result on any number of threads.
 */
class Reader {
  readonly state: RerankState
  readonly progress = { tokens: 0, shallow: false, truncated: false }
  readonly #analysed: AnalysedPassages
  readonly #options: RerankOptions
  readonly #begun = new Map<number, Promise<PairScore>>()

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
      const candidates = worthReading(state, PROSPECT_MIN)
      // The leader is read however clear its lead, because its score tells whether anything is relevant.
      const wanted = state.logits.size === 0 ? worthReading(state, 0) : candidates
      const due = wanted
        .slice(0, ROUND_PAIRS_MAX)
        .filter((one) => one.prospect >= wanted[0].prospect * ROUND_SHARE)
      const ahead = candidates.slice(due.length, due.length + this.#threadsNeeded() - 1)
      const windows = this.#withinEffort([...due, ...ahead], queryTokens)
      const round = this.#beginInTime(query, windows).slice(0, due.length)
      if (round.length === 0) {
        progress.shallow = windows.length > 0
        return
      }
      await Promise.all(round.map(async ({ index, score }) => this.#count(index, await score)))
    }
  }

  /** More than one when a single thread could not spend the rest of the effort by the deadline. */
  #threadsNeeded(): number {
    const needed = Math.ceil((EFFORT_TOKENS_MAX - this.progress.tokens) / Math.max(1, this.#tokensInTime()))
    return Math.max(1, Math.min(this.#options.crossEncoder.concurrency, needed))
  }

  #tokensInTime(): number {
    return this.#options.tokensInTime?.() ?? Number.POSITIVE_INFINITY
  }

  #withinEffort(passages: ReadonlyArray<{ index: number }>, queryTokens: number): Window[] {
    const windows: Window[] = []
    let spent = this.progress.tokens
    for (const { index } of passages) {
      const text = bestWindow(this.#analysed.at(index))
      const tokens = queryTokens + this.#options.crossEncoder.tokenizer.count(text)
      if (spent > 0 && spent + tokens > EFFORT_TOKENS_MAX) break
      spent += tokens
      windows.push({ index, text, tokens })
    }
    return windows
  }

  /** A call for each window, so that a stop loses only the scores that are unfinished. */
  #beginInTime(
    query: string,
    windows: readonly Window[],
  ): Array<{ index: number; score: Promise<PairScore> }> {
    const begun = []
    let queued = 0
    for (const { index, text, tokens } of windows) {
      queued += tokens
      let score = this.#begun.get(index)
      if (score === undefined) {
        const longestThread = Math.max(tokens, queued / this.#options.crossEncoder.concurrency)
        if (this.#begun.size > 0 && longestThread > this.#tokensInTime()) break
        score = this.#score(query, [text]).then(([only]) => only)
        // A window that was read ahead may never be awaited.
        score.catch(() => {})
        this.#begun.set(index, score)
      }
      begun.push({ index, score })
    }
    return begun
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
