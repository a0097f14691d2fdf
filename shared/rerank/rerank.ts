import { searchableText } from '../chunking/chunk.ts'
import type { CrossEncoder, TokenCounter } from '../model/model.ts'
import type { Reading } from './reading.ts'
import { CONTENDERS_MAX, type Judged, Standings } from './standings.ts'
import { bestWindow } from './window.ts'

export type { Judged }

export interface Reranking {
  /** Every passage, best first. */
  ranking: Judged[]
  /** What `crossEncoder` read. */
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

/** An unread passage with a smaller chance of winning is left unread. */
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
export function wholeTokens({ query, passages }: Reading, pairTokensMax: number): number {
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

/** The unread contenders with at least `prospectMin`, likeliest first. */
function worthReading(standings: Standings, prospectMin: number): Array<{ index: number; prospect: number }> {
  return standings
    .prospects()
    .slice(0, CONTENDERS_MAX)
    .map((prospect, index) => ({ index, prospect }))
    .filter(({ index, prospect }) => prospect >= prospectMin && !standings.logits.has(index))
    .sort((a, b) => b.prospect - a.prospect)
}

/** One rerank's progress. */
class Reader {
  readonly standings: Standings
  readonly progress = { tokens: 0, shallow: false, truncated: false }
  readonly #reading: Reading
  readonly #options: RerankOptions

  constructor(reading: Reading, options: RerankOptions) {
    this.standings = new Standings(reading)
    this.#reading = reading
    this.#options = options
  }

  async readWhole(): Promise<void> {
    const { query, passages } = this.#reading
    const roundSize = Math.max(ROUND_PAIRS_MAX, 4 * this.#options.crossEncoder.concurrency)
    for (let first = 0; first < passages.length; first += roundSize) {
      const round = passages.slice(first, first + roundSize).map(({ title, headings = [], text }, at) => ({
        index: first + at,
        text: searchableText(title, { headings, text }),
      }))
      await this.#read(query, round)
    }
  }

  async readWindows(): Promise<void> {
    const { crossEncoder, smallCrossEncoder, tokensInTime = () => EFFORT_TOKENS_MAX } = this.#options
    const { tokenizer } = crossEncoder
    const { standings, progress } = this
    const query = shortened(this.#reading.query, tokenizer)
    progress.truncated = query !== this.#reading.query
    if (smallCrossEncoder !== undefined) await this.#skim(query, smallCrossEncoder)

    const pairTokens = SPECIAL_TOKENS + tokenizer.count(query)
    for (;;) {
      // The leader is read however clear its lead, because its score tells whether anything is relevant.
      const wanted = worthReading(standings, standings.logits.size === 0 ? 0 : PROSPECT_MIN)
      const round = []
      let tokens = progress.tokens
      for (const { index, prospect } of wanted.slice(0, ROUND_PAIRS_MAX)) {
        if (prospect < wanted[0].prospect * ROUND_SHARE) break
        const text = bestWindow(this.#reading.at(index))
        const isFirst = tokens === 0
        const own = pairTokens + tokenizer.count(text)
        tokens += own
        if (!isFirst && tokens > EFFORT_TOKENS_MAX) break
        const longestThread = Math.max(own, (tokens - progress.tokens) / crossEncoder.concurrency)
        if (isFirst || longestThread <= tokensInTime()) round.push({ index, text })
        else progress.shallow ||= round.length === 0
      }
      if (round.length === 0) return
      // A call for each, so that a stop loses only the scores that are unfinished.
      await Promise.all(round.map((pair) => this.#read(query, [pair])))
    }
  }

  async #skim(query: string, model: CrossEncoder): Promise<void> {
    const skimmed = worthReading(this.standings, SKIMMED_PROSPECT_MIN).slice(0, SKIMMED_PASSAGES_MAX)
    if (skimmed.length < 2) return
    const windows = skimmed.map(({ index }) => bestWindow(this.#reading.at(index)))
    const scores = await model.score(query, windows, this.#options.stop)
    this.standings.addHints(new Map(skimmed.map(({ index }, at) => [index, scores[at].score])))
  }

  async #read(query: string, round: ReadonlyArray<{ index: number; text: string }>): Promise<void> {
    const { crossEncoder, stop } = this.#options
    stop?.throwIfAborted()
    const texts = round.map(({ text }) => text)
    const scores = await crossEncoder.score(query, texts, stop)
    for (const [at, { score, tokens, truncated }] of scores.entries()) {
      this.standings.logits.set(round[at].index, score)
      this.progress.tokens += tokens
      this.progress.truncated ||= truncated
    }
  }
}

/** The order without a cross-encoder: by the first stage's scores, and by how closely the query's words stand. */
export function firstStageRanking(reading: Reading): Judged[] {
  return new Standings(reading).ranking()
}

/**
 * Spends the cross-encoder where it can change the order. It reads the best window of the likeliest passage,
 * updates every passage's chances, and goes on only while an unread one might still win.
 */
export async function rerank(reading: Reading, options: RerankOptions): Promise<Reranking> {
  const reader = new Reader(reading, options)
  try {
    await (options.full ? reader.readWhole() : reader.readWindows())
  } catch (error) {
    if (!options.stop?.aborted) throw error
    reader.progress.shallow = true
  }
  return { ranking: reader.standings.ranking(), ...reader.progress }
}
