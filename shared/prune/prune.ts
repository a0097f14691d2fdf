import { renderSource } from '../prompt/prompt.ts'
import { estimateTokens } from '../prompt/token-estimate.ts'
import type { Reading, ReadPassage } from '../rerank/reading.ts'
import type { Ranked, Selection } from '../wire/aggregator.ts'
import { utf8Length } from '../wire/names.ts'
import { waysToKeep } from './companions.ts'
import { keptSpans, keptText } from './kept-text.ts'
import { Repetitions } from './repetition.ts'

export interface PruneBudget {
  sourcesMax: number
  /** The sources' text and labels, in UTF-8. */
  bytesMax: number
  /** The sources as the prompt holds them, by `estimateTokens`. */
  tokensMax?: number
}

export interface PrunedSource extends Selection {
  label: string
  text: string
  /** The kept pieces, by their place in the passage. */
  pieces: number[]
}

/** A piece worth less than this share of the best one is left out, even if there is room. */
const WORTH_SHARE_MIN = 0.0005
/** A shorter piece counts as this long, or fragments would crowd out sentences. */
const COUNTED_CHARS_MIN = 60
/** Passages beyond `sourcesMax` that can take the place of one with nothing new to say. */
const SPARE_PASSAGES = 3

export function contextBytes(sources: ReadonlyArray<{ label: string; text: string }>): number {
  return sources.reduce((total, { label, text }) => total + utf8Length(label) + utf8Length(text), 0)
}

/** The sources so far, which grow only while the budget holds. */
class Context {
  readonly sources = new Map<number, PrunedSource>()
  readonly #sizes = new Map<number, { bytes: number; tokens: number }>()
  readonly #budget: PruneBudget
  #bytes = 0
  #tokens = 0

  constructor(budget: PruneBudget) {
    this.#budget = budget
  }

  tryAdd({ index, score }: Ranked, passage: ReadPassage, added: readonly number[]): boolean {
    const { sourcesMax, bytesMax, tokensMax = Number.POSITIVE_INFINITY } = this.#budget
    const held = this.sources.get(index)
    if (held === undefined && this.sources.size >= sourcesMax) return false
    const pieces = [...new Set([...(held?.pieces ?? []), ...added])].sort((a, b) => a - b)
    const kept = keptSpans(passage.pieces, pieces)
    const source = { index, score, kept, pieces, label: passage.label, text: keptText(passage.text, kept) }
    const old = this.#sizes.get(index) ?? { bytes: 0, tokens: 0 }
    const bytes = contextBytes([source])
    if (this.#bytes - old.bytes + bytes > bytesMax) return false
    const tokens = Number.isFinite(tokensMax) ? estimateTokens(renderSource(sourcesMax, source)) : 0
    if (this.#tokens - old.tokens + tokens > tokensMax) return false
    this.#bytes += bytes - old.bytes
    this.#tokens += tokens - old.tokens
    this.#sizes.set(index, { bytes, tokens })
    this.sources.set(index, source)
    return true
  }
}

/**
 * Chooses what the LLM reads. Each piece is worth the chance that it answers, its passage's times its own
 * share, against its length. Pieces are taken by worth, with what they need to be understood, while they fit.
 */
export function prune(reading: Reading, ranking: readonly Ranked[], budget: PruneBudget): PrunedSource[] {
  const offers = ranking
    .slice(0, budget.sourcesMax + SPARE_PASSAGES)
    .flatMap((ranked) =>
      reading.at(ranked.index).pieces.map(({ start, end, share }, at) => ({
        ranked,
        at,
        worth: (ranked.score * share) / Math.sqrt(Math.max(COUNTED_CHARS_MIN, end - start)),
      })),
    )
    .sort((a, b) => b.worth - a.worth)

  const context = new Context(budget)
  const repetitions = new Repetitions()
  for (const { ranked, at, worth } of offers) {
    if (context.sources.size > 0 && worth < offers[0].worth * WORTH_SHARE_MIN) break
    const passage = reading.at(ranked.index)
    if (context.sources.get(ranked.index)?.pieces.includes(at) || repetitions.repeats(passage, at)) continue
    const added = waysToKeep(passage, at).find((way) => context.tryAdd(ranked, passage, way))
    for (const piece of added ?? []) repetitions.note(passage, piece)
  }
  return ranking.flatMap(({ index }) => context.sources.get(index) ?? [])
}
