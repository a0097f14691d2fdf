/**
 * BM25, a clause at a time, with block-max MaxScore: once the clauses that remain could not lift a new chunk among the
 * best, only the chunks still in reach are looked up, in the blocks that could hold them.
 */
import type { Dictionary } from '../postings/dictionary.ts'
import type { InvertedIndex } from '../postings/inverted-index.ts'
import {
  BLOCK_FIELDS,
  BLOCK_POSTINGS,
  decode,
  decodeAll,
  decoded,
  type PostingList,
  summaryOf,
  visibleCountOf,
} from '../postings/posting-list.ts'
import type { Segment } from '../postings/segment.ts'
import type { Clause } from './keyword-query.ts'
import { floorOfBest, type HitLimits, type KeywordHit, topHits } from './top-hits.ts'

/** BM25's `k1` is how slowly repeats of a term stop counting; `b` is how much a long chunk is marked down. */
const K1 = 1.2
// Chunks are bounded, so a long one is seldom padding: the usual 0.75 measured worse.
const B = 0.5
/** Covers the rounding of 32-bit sums. */
const BOUND_SLACK = 1.0001

/** Positive amounts summed by slot, with a list of the slots that have one. */
class Tally {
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

/** A clause's postings, and what one adds: `ceiling × f / (f + fixedDamping + dampingPerWord × length)`. */
interface Scorer {
  /** Of a single term, in each segment. */
  lists: PostingList[]
  /** Of several terms, whose frequencies had to be added up first. */
  union?: { slots: Uint32Array; frequencies: Float32Array }
  count: number
  ceiling: number
  fixedDamping: number
  dampingPerWord: number
  /** The most that it adds to any chunk. */
  bound: number
}

function scoreOf(
  { ceiling, fixedDamping, dampingPerWord }: Scorer,
  frequency: number,
  length: number,
): number {
  return (ceiling * frequency) / (frequency + fixedDamping + dampingPerWord * length)
}

export function listsOf(
  dictionaries: readonly Dictionary[],
  { terms, prefixes = [] }: Pick<Clause, 'terms' | 'prefixes'>,
): PostingList[] {
  const lists: PostingList[] = []
  for (const dictionary of dictionaries) {
    for (const term of terms) {
      const list = dictionary.find(term)
      if (list) lists.push(list)
    }
    for (const prefix of prefixes) for (const list of dictionary.startingWith(prefix)) lists.push(list)
  }
  return lists
}

/** One query over one index, which must not change meanwhile. */
export class Bm25Search {
  /** What a chunk of average length gets for holding every clause once. */
  par = 0
  readonly #postings: InvertedIndex
  readonly #scorers: Scorer[] = []

  constructor(postings: InvertedIndex) {
    this.#postings = postings
  }

  add(lists: PostingList[], { weight, ignoresLength, isBonus }: Clause): void {
    const { visibleCount, visibleLength } = this.#postings
    const scorer = this.#gather(lists)
    const idf = Math.log(1 + (visibleCount - scorer.count + 0.5) / (scorer.count + 0.5))
    const b = ignoresLength ? 0 : B
    this.#keep({
      ...scorer,
      ceiling: weight * idf * (K1 + 1),
      fixedDamping: K1 * (1 - b),
      dampingPerWord: (K1 * b * visibleCount) / visibleLength,
    })
    if (!isBonus) this.par += weight * idf
  }

  /** Gives these chunks a fixed share of par. Call it after every `add`. */
  reward(lists: PostingList[], share: number): void {
    this.#keep({ ...this.#gather(lists), ceiling: share * this.par, fixedDamping: 0, dampingPerWord: 0 })
  }

  /** With `onMatch`, nothing is skipped, and it is told of every chunk that scores. That is also the slow twin. */
  best(limits: HitLimits, onMatch?: (slot: number) => void): KeywordHit[] {
    const scorers = this.#scorers.toSorted((a, b) => b.bound - a.bound)
    const boundFrom = (at: number): number =>
      scorers.slice(at).reduce((sum, { bound }) => sum + bound, 0) * BOUND_SLACK
    scores.reset(this.#postings.slotLimit)
    let floor = 0
    let at = 0
    for (; at < scorers.length; at++) {
      // Finding the floor takes a pass over the scores, so it is tried only where it could save more.
      const left = scorers.slice(at).reduce((sum, { count }) => sum + count, 0)
      if (!onMatch && left > 2 * scores.count && scores.count > 2 * limits.depth) {
        floor = floorOfBest(scores.slots.subarray(0, scores.count), scores.sums, limits)
        if (floor > boundFrom(at)) break
      }
      this.#scoreAll(scorers[at])
    }
    let slots = scores.slots.subarray(0, scores.count)
    if (onMatch) slots.forEach((slot) => void onMatch(slot))
    if (at === scorers.length) return topHits(slots, slots.length, scores.sums, limits)

    for (; at < scorers.length; at++) {
      slots = atLeast(floor - boundFrom(at), slots)
      this.#scoreOnly(scorers[at], slots, floor - boundFrom(at + 1))
    }
    slots = atLeast(floor, slots)
    const hits = topHits(slots, slots.length, scores.sums, limits)
    // The floor ignores the cap on each document, which may have turned too many away.
    return hits.length === limits.depth ? hits : this.best(limits, () => {})
  }

  #gather(lists: PostingList[]): Pick<Scorer, 'lists' | 'union' | 'count'> {
    const { lengths, slotLimit } = this.#postings
    if (lists.every(({ term }) => term === lists[0].term)) {
      return {
        lists,
        union: undefined,
        count: lists.reduce((sum, list) => sum + visibleCountOf(list, lengths), 0),
      }
    }
    frequencies.reset(slotLimit)
    for (const list of lists) {
      const { roster } = list.segment
      for (let at = 0, count = decodeAll(list); at < count; at++) {
        const slot = roster[decoded.ordinals[at]]
        if (slot >= 0) frequencies.add(slot, decoded.frequencies[at])
      }
    }
    const { count, sums } = frequencies
    const union = { slots: frequencies.slots.slice(0, count), frequencies: new Float32Array(count) }
    for (let at = 0; at < count; at++) union.frequencies[at] = sums[union.slots[at]]
    return { lists: [], union, count }
  }

  #keep(given: Omit<Scorer, 'bound'>): void {
    const scorer = { ...given, bound: given.union ? given.ceiling : 0 }
    for (const list of scorer.lists) {
      const summary = summaryOf(list, this.#postings.lengths)
      scorer.bound = Math.max(
        scorer.bound,
        summary ? scoreOf(scorer, summary.frequencyMax, summary.lengthMin) : scorer.ceiling,
      )
    }
    if (scorer.count > 0 && scorer.ceiling > 0) this.#scorers.push(scorer)
  }

  #scoreAll(scorer: Scorer): void {
    const { lengths } = this.#postings
    const { lists, union } = scorer
    for (let at = 0; union && at < union.slots.length; at++) {
      scores.add(union.slots[at], scoreOf(scorer, union.frequencies[at], lengths[union.slots[at]]))
    }
    const { ordinals, frequencies } = decoded
    for (const list of lists) {
      const { roster } = list.segment
      for (let at = 0, count = decodeAll(list); at < count; at++) {
        const slot = roster[ordinals[at]]
        if (slot >= 0) scores.add(slot, scoreOf(scorer, frequencies[at], lengths[slot]))
      }
    }
  }

  /** Adds the clause to these chunks, unless its block could not lift one to `wanted`. */
  #scoreOnly(scorer: Scorer, slots: Uint32Array, wanted: number): void {
    const { lengths } = this.#postings
    const long = scorer.lists.filter((list) => summaryOf(list, lengths))
    this.#scoreAll({ ...scorer, lists: scorer.lists.filter((list) => !long.includes(list)) })
    for (const list of long)
      this.#lookUp(scorer, list, list.segment, this.#postings.ordinalsIn(list.segment, slots), wanted)
  }

  #lookUp(scorer: Scorer, list: PostingList, { roster }: Segment, sought: Uint16Array, wanted: number): void {
    const { lengths } = this.#postings
    const { blocks = new Int32Array(0) } = summaryOf(list, lengths) ?? {}
    const { ordinals, frequencies } = decoded
    for (let block = 0, next = 0; block < blocks.length && next < sought.length; block += BLOCK_FIELDS) {
      if (sought[next] > blocks[block]) continue
      const needed = wanted - scoreOf(scorer, blocks[block + 2], blocks[block + 3]) * BOUND_SLACK
      for (let at = -1; next < sought.length && sought[next] <= blocks[block]; next++) {
        const slot = roster[sought[next]]
        if (scores.sums[slot] < needed) continue
        if (at === -1)
          decode(list, block ? blocks[block - 3] : list.start, block ? blocks[block - 4] : 0, BLOCK_POSTINGS)
        for (at = Math.max(at, 0); ordinals[at] < sought[next]; ) at++
        if (ordinals[at] === sought[next])
          scores.sums[slot] += scoreOf(scorer, frequencies[at], lengths[slot])
      }
    }
  }
}

function atLeast(scoreMin: number, slots: Uint32Array): Uint32Array<ArrayBuffer> {
  const kept = new Uint32Array(slots.length)
  let count = 0
  for (let at = 0; at < slots.length; at++) if (scores.sums[slots[at]] >= scoreMin) kept[count++] = slots[at]
  return kept.subarray(0, count)
}
