import { sameHeadings } from '../../text/join.ts'
import { inTopic } from '../../text/topic.ts'
import type { Selection } from '../../wire/aggregator.ts'
import { utf8Length } from '../../wire/names.ts'
import { renderSource } from '../prompt/prompt.ts'
import { estimateTokens } from '../prompt/token-estimate.ts'
import { range, textAt } from './companions.ts'
import type { Excerpt, ExcerptChunk } from './excerpts.ts'
import { keptSpans, keptText } from './kept-text.ts'

export interface ContextBudget {
  sourcesMax: number
  /** The sources as the prompt holds them, by `estimateTokens`. */
  tokensMax: number
  /** The sources' text and labels, in UTF-8. */
  bytesMax?: number
}

export interface ContextSource extends Selection {
  label: string
  text: string
  excerpt: Excerpt
  /** The kept fragments, by their place in the excerpt. */
  fragments: number[]
}

const MEASURES = ['sources', 'tokens', 'bytes'] as const

type Size = Record<(typeof MEASURES)[number], number>

interface Held {
  fragments: ReadonlySet<number>
  sources: ContextSource[]
  size: Size
}

const SOURCE_TOKENS_MIN = estimateTokens(renderSource(1, { label: '', text: '' }))
const NOTHING: Held = { fragments: new Set(), sources: [], size: { sources: 0, tokens: 0, bytes: 0 } }

export function contextBytes(sources: ReadonlyArray<{ label: string; text: string }>): number {
  return sources.reduce((total, { label, text }) => total + utf8Length(label) + utf8Length(text), 0)
}

const sectionOf = ({ excerpt, label }: ContextSource): string => `${excerpt.document} ${label}`

function firstChunkOf({ excerpt, fragments }: ContextSource): number {
  return excerpt.chunks[excerpt.chunkOfFragment[fragments[0]]].chunk ?? 0
}

/** Ascending fragments, in runs that stay within adjacent chunks of one topic. */
function bySource({ chunks, chunkOfFragment }: Excerpt, fragments: readonly number[]): number[][] {
  const runs: number[][] = []
  for (const [place, fragment] of fragments.entries()) {
    const run = runs.at(-1)
    const [at, step] = [
      chunkOfFragment[fragment],
      chunkOfFragment[fragment] - chunkOfFragment[fragments[place - 1]],
    ]
    const opening = chunks[chunkOfFragment[run?.[0] ?? fragment]]
    if (run && (step === 0 || (step === 1 && inTopic(opening, chunks[at])))) run.push(fragment)
    else runs.push([fragment])
  }
  return runs
}

/** The sources so far, which grow only while the budget holds. */
export class Context {
  readonly #held = new Map<Excerpt, Held>()
  readonly #budget: Size
  readonly #scoreOf: (chunk: ExcerptChunk) => number
  readonly #used: Size = { sources: 0, tokens: 0, bytes: 0 }
  #allowed: Size

  constructor({ sourcesMax, tokensMax, bytesMax }: ContextBudget, scoreOf: (chunk: ExcerptChunk) => number) {
    this.#budget = { sources: sourcesMax, tokens: tokensMax, bytes: bytesMax ?? Number.POSITIVE_INFINITY }
    this.#allowed = this.#budget
    this.#scoreOf = scoreOf
  }

  get tokens(): number {
    return this.#used.tokens
  }

  get tokensLeft(): number {
    return this.#allowed.tokens - this.#used.tokens
  }

  /** Best first, but that those of one section stand together, in its order. */
  get sources(): ContextSource[] {
    const all = [...this.#held.values()].flatMap(({ sources }) => sources)
    const sections = all.toSorted((a, b) => b.score - a.score).map(sectionOf)
    const rankOf = (source: ContextSource): number => sections.indexOf(sectionOf(source))
    return all.sort((a, b) => rankOf(a) - rankOf(b) || firstChunkOf(a) - firstChunkOf(b))
  }

  /** Lets the next additions take a `share` of what is left, so that each part of a question has its turn. */
  allow(share: number): void {
    const allowed = (measure: keyof Size): number =>
      this.#used[measure] + Math.ceil((this.#budget[measure] - this.#used[measure]) * share)
    this.#allowed = { sources: allowed('sources'), tokens: allowed('tokens'), bytes: allowed('bytes') }
  }

  has(excerpt: Excerpt, fragment: number): boolean {
    return this.#held.get(excerpt)?.fragments.has(fragment) ?? false
  }

  /** A quick test, by the fragments' own tokens. Most offers fail it once the context is nearly full. */
  mayFit(excerpt: Excerpt, added: readonly number[], tokensMax = this.tokensLeft): boolean {
    const isNew = !this.#held.has(excerpt)
    if (isNew && this.#used.sources >= this.#allowed.sources) return false
    let tokens = isNew ? SOURCE_TOKENS_MIN : 0
    for (const fragment of added) {
      if (tokens > tokensMax) break
      if (!this.has(excerpt, fragment)) tokens += estimateTokens(textAt(excerpt, fragment))
    }
    return tokens <= tokensMax
  }

  /** Adds all of `added` or none. `tokensMax` bounds this addition. */
  tryAdd(excerpt: Excerpt, added: readonly number[], tokensMax = this.tokensLeft): boolean {
    if (added.some((fragment) => excerpt.partial.has(fragment)) || !this.mayFit(excerpt, added, tokensMax))
      return false
    const old = this.#held.get(excerpt) ?? NOTHING
    const fragments = new Set([...old.fragments, ...added])
    const ascending = [...fragments].sort((a, b) => a - b)
    const sources = bySource(excerpt, ascending).map((run) => this.#sourceOf(excerpt, run))
    const rendered = sources.map((source) => renderSource(this.#budget.sources, source)).join('')
    const size = { sources: sources.length, tokens: estimateTokens(rendered), bytes: contextBytes(sources) }
    const after = (measure: keyof Size): number => this.#used[measure] + size[measure] - old.size[measure]
    if (size.tokens - old.size.tokens > tokensMax) return false
    if (MEASURES.some((measure) => after(measure) > this.#allowed[measure])) return false
    for (const measure of MEASURES) this.#used[measure] = after(measure)
    this.#held.set(excerpt, { fragments, sources, size })
    return true
  }

  #sourceOf(excerpt: Excerpt, run: readonly number[]): ContextSource {
    const { chunkOfFragment } = excerpt
    const chunks = excerpt.chunks.slice(chunkOfFragment[run[0]], chunkOfFragment[run[run.length - 1]] + 1)
    const [first, last] = [chunks[0], chunks[chunks.length - 1]]
    const best = chunks.reduce((one, other) => (this.#scoreOf(other) > this.#scoreOf(one) ? other : one))
    // The source goes by its best chunk's headings, so any others must be written out.
    const from = sameHeadings(first, best) ? first.firstOwnFragment : first.firstFragment
    const headings = chunks.flatMap((chunk) =>
      range(Math.max(from, chunk.firstFragment), chunk.firstOwnFragment - 1),
    )
    const fragments = [...new Set([...run, ...headings])].sort((a, b) => a - b)
    const { start } = excerpt.fragments[excerpt.fragments[from].block?.first ?? from]
    const { end } =
      excerpt.fragments[excerpt.fragments[last.endFragment - 1].block?.last ?? last.endFragment - 1]
    const passage = excerpt.text.slice(start, end)
    const kept = keptSpans(excerpt.fragments, fragments).map((span) => ({
      start: span.start - start,
      end: span.end - start,
    }))
    return {
      ...{ index: best.index, score: this.#scoreOf(best), label: first.label, kept, excerpt, fragments },
      passage: passage === best.text ? undefined : passage,
      text: keptText(passage, kept),
    }
  }
}
