import { InvertedIndex } from '../postings/inverted-index.ts'
import type { PostingSink } from '../postings/page-reader.ts'
import { prefixRange, singleTerm } from '../postings/term-range.ts'
import { ANALYSER_VERSION, analyse } from './analyser.ts'
import { type Clause, parseKeywordQuery } from './keyword-query.ts'
import { type HitLimits, type KeywordHit, topHits } from './top-hits.ts'

export type { KeywordHit }

export interface KeywordSearchOptions extends HitLimits {
  /** Whether the last word may be unfinished. */
  prefix?: boolean
}

/** BM25's `k1` is how slowly repeats of a term stop counting; `b` is how much a long chunk is marked down. */
const K1 = 1.2
// Chunks are bounded, so a long one is seldom padding: the usual 0.75 measured worse.
const B = 0.5

/** Positive amounts summed by slot, with a list of the slots that have one. */
class Tally implements PostingSink {
  sums = new Float32Array(0)
  slots = new Uint32Array(0)
  count = 0

  add(slot: number, amount: number): void {
    if (this.sums[slot] === 0) this.slots[this.count++] = slot
    this.sums[slot] += amount
  }

  reset(slotLimit: number): void {
    if (slotLimit > this.sums.length) {
      this.sums = new Float32Array(Math.ceil(slotLimit * 1.25))
      this.slots = new Uint32Array(this.sums.length)
    } else if (this.count * 16 > slotLimit) {
      this.sums.fill(0)
    } else {
      for (let index = 0; index < this.count; index++) this.sums[this.slots[index]] = 0
    }
    this.count = 0
  }
}

// A search never yields, so all indexes of an isolate share these: 20 bytes for each slot of the largest.
const frequencies = new Tally()
const scores = new Tally()

/**
 * BM25 over chunks, by their slot numbers. Its statistics count exactly the visible chunks, so a score does not
 * depend on what was removed, what is still unseen, or how far merging has got.
 */
export class KeywordIndex {
  readonly #postings = new InvertedIndex({ name: 'keyword index', termsVersion: ANALYSER_VERSION })

  get bytes(): number {
    return this.#postings.bytes
  }

  /** Replaces whatever the slot held. A chunk that is not `visible` waits for `show`. */
  add(slot: number, text: string, { visible = true }: { visible?: boolean } = {}): void {
    const tokens = analyse(text)
    const terms = tokens.map((token) => token.term)
    const length = tokens.reduce((words, token) => words + (token.kind === 'word' ? 1 : 0), 0)
    this.#postings.add(slot, terms, { length: Math.max(1, length), visible })
  }

  show(slot: number): void {
    this.#postings.show(slot)
  }

  /** The slot may be used again at once. */
  remove(slot: number): void {
    this.#postings.remove(slot)
  }

  /**
   * The chunks that hold any of the query's terms, best first. A score is BM25 divided by par, which is what a chunk
   * of average length gets for holding every term once. So it tells, for any query, how much of it was matched.
   */
  search(text: string, options: KeywordSearchOptions): KeywordHit[] {
    scores.reset(this.#postings.slotLimit)
    let par = 0
    for (const clause of parseKeywordQuery(text, options)) par += this.#score(clause)
    const hits = topHits(scores.slots, scores.count, scores.sums, options)
    for (const hit of hits) hit.score /= par
    return hits
  }

  /** Does one short slice of merging, and says whether there was any to do. */
  maintain(): boolean {
    return this.#postings.maintain()
  }

  /** The index as it is at this call, in small pieces. No term of a removed chunk is in them. */
  serialize(): Iterable<Uint8Array> {
    return this.#postings.serialize()
  }

  /** Give a new index each piece of `serialize`, in order. */
  restore(piece: Uint8Array): void {
    this.#postings.restore(piece)
  }

  /** Adds the clause to `scores`, and returns its part of par. */
  #score({ terms, prefix, weight, ignoresLength, isBonus }: Clause): number {
    const { slotLimit, lengths, visibleCount, visibleLength } = this.#postings
    const ranges = terms.map(singleTerm)
    if (prefix) ranges.push(prefixRange(prefix))
    frequencies.reset(slotLimit)
    this.#postings.read(ranges, frequencies)

    const { slots, sums, count } = frequencies
    const b = ignoresLength ? 0 : B
    const idf = Math.log(1 + (visibleCount - count + 0.5) / (count + 0.5))
    const ceiling = weight * idf * (K1 + 1)
    const fixedDamping = K1 * (1 - b)
    const dampingPerWord = (K1 * b * visibleCount) / visibleLength
    for (let index = 0; index < count; index++) {
      const slot = slots[index]
      const frequency = sums[slot]
      scores.add(slot, (ceiling * frequency) / (frequency + fixedDamping + dampingPerWord * lengths[slot]))
    }
    return isBonus ? 0 : weight * idf
  }
}
