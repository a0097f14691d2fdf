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
import { floorOfBest, type HitLimits, type KeywordHit, READ_PER_HIT, topHits } from './top-hits.ts'

/** BM25's `k1` is how slowly repeats of a term stop counting; `b` is how much a long chunk is marked down. */
const K1 = 1.2
// Chunks are bounded, so a long one is seldom padding: the usual 0.75 measured worse.
const B = 0.6
/** Covers the rounding of 32-bit sums. */
const BOUND_SLACK = 1.0001

/** Looking a chunk up costs about as much as scoring this many postings in a row. */
const LOOKUP_COST = 5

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
    if (slotLimit >= this.sums.length) {
      this.sums = new Float32Array(Math.ceil(slotLimit * 1.25) + 1)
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

/** A clause's postings. */
interface Postings {
  /** Of a single term, in each segment. */
  lists: PostingList[]
  /** Of several terms, whose frequencies had to be added up first. */
  union: { slots: Uint32Array; frequencies: Float32Array } | undefined
  count: number
}

/** A posting adds `ceiling × frequency / (frequency + fixedDamping + dampingPerWord × length)`. */
interface Scorer {
  postings: Postings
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

/** The hottest loop of a search, so it calls nothing and reads only locals. */
function scoreList(
  list: PostingList,
  { ceiling, fixedDamping, dampingPerWord }: Scorer,
  lengths: Uint16Array,
): void {
  const { ordinals, frequencies } = decoded
  const { roster } = list.segment
  const { sums, slots } = scores
  let scored = scores.count
  for (let at = 0, count = decodeAll(list); at < count; at++) {
    const slot = roster[ordinals[at]]
    if (slot < 0) continue
    const frequency = frequencies[at]
    const before = sums[slot]
    // Written either way, since a branch here is taken at random.
    slots[scored] = slot
    scored += +(before === 0)
    sums[slot] = before + (ceiling * frequency) / (frequency + fixedDamping + dampingPerWord * lengths[slot])
  }
  scores.count = scored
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
    const postings = this.#gather(lists)
    const idf = Math.log(1 + (visibleCount - postings.count + 0.5) / (postings.count + 0.5))
    const b = ignoresLength ? 0 : B
    this.#keep(postings, weight * idf * (K1 + 1), K1 * (1 - b), (K1 * b * visibleCount) / visibleLength)
    if (!isBonus) this.par += weight * idf
  }

  /** Gives these chunks a fixed share of par. Call it after every `add`. */
  reward(lists: PostingList[], share: number): void {
    this.#keep(this.#gather(lists), share * this.par, 0, 0)
  }

  /** With `onMatch`, nothing is skipped, and it is told of every chunk that scores. That is also the slow twin. */
  best(limits: HitLimits, onMatch?: (slot: number) => void): KeywordHit[] {
    const scorers = this.#scorers.toSorted((a, b) => b.bound - a.bound)
    const boundFrom = (at: number): number =>
      scorers.slice(at).reduce((sum, { bound }) => sum + bound, 0) * BOUND_SLACK
    scores.reset(this.#postings.slotLimit)
    let floor = 0
    let floorMax = 0
    let at = 0
    for (; at < scorers.length; at++) {
      // Finding the floor takes time too, so it is tried only where it could save more.
      const left = scorers.slice(at).reduce((sum, { postings }) => sum + postings.count, 0)
      if (
        !onMatch &&
        floorMax > boundFrom(at) &&
        left > READ_PER_HIT * limits.depth &&
        scores.count > 2 * limits.depth
      ) {
        floor = floorOfBest(scores.slots.subarray(0, scores.count), scores.sums, limits)
        if (floor > boundFrom(at)) break
        floorMax = floor
      }
      this.#score(scorers[at])
      floorMax += scorers[at].bound
    }
    let slots = scores.slots.subarray(0, scores.count)
    for (let place = 0; onMatch && place < slots.length; place++) onMatch(slots[place])
    if (at === scorers.length) return topHits(slots, slots.length, scores.sums, limits)

    for (; at < scorers.length; at++) {
      slots = slots.subarray(0, atLeast(floor - boundFrom(at), slots))
      this.#score(scorers[at], slots, floor - boundFrom(at + 1))
    }
    const hits = topHits(slots, atLeast(floor, slots), scores.sums, limits)
    // The floor ignores the cap on each document, which may have turned too many away.
    return hits.length === limits.depth ? hits : this.best(limits, () => {})
  }

  #gather(lists: PostingList[]): Postings {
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

  #keep(postings: Postings, ceiling: number, fixedDamping: number, dampingPerWord: number): void {
    if (postings.count === 0 || ceiling === 0) return
    const scorer = { postings, ceiling, fixedDamping, dampingPerWord, bound: postings.union ? ceiling : 0 }
    for (const list of postings.lists) {
      const summary = summaryOf(list, this.#postings.lengths)
      scorer.bound = Math.max(
        scorer.bound,
        summary ? scoreOf(scorer, summary.frequencyMax, summary.lengthMin) : ceiling,
      )
    }
    this.#scorers.push(scorer)
  }

  /** With `only`, long lists are looked into for those chunks alone, and where a block could lift one to `wanted`. */
  #score(scorer: Scorer, only?: Uint32Array, wanted = 0): void {
    const { lengths } = this.#postings
    const { lists, union } = scorer.postings
    for (let at = 0; union && at < union.slots.length; at++) {
      scores.add(union.slots[at], scoreOf(scorer, union.frequencies[at], lengths[union.slots[at]]))
    }
    for (const list of lists) {
      if (only && summaryOf(list, lengths) && only.length * LOOKUP_COST < scorer.postings.count) {
        this.#lookUp(scorer, list, list.segment, this.#postings.ordinalsIn(list.segment, only), wanted)
      } else scoreList(list, scorer, lengths)
    }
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

/** Moves those slots to the front, and counts them. */
function atLeast(scoreMin: number, slots: Uint32Array): number {
  const { sums } = scores
  let count = 0
  for (let at = 0; at < slots.length; at++) {
    const slot = slots[at]
    slots[at] = slots[count]
    slots[count] = slot
    count += +(sums[slot] >= scoreMin)
  }
  return count
}
