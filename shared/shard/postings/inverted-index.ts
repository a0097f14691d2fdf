import { assert } from '../../base/errors.ts'
import { Dictionary } from './dictionary.ts'
import { chooseMerge, Merge, SLICE_BYTES, TERM_WORK_BYTES } from './merge.ts'
import { PageReader, type PostingSink } from './page-reader.ts'
import { corruptPiece, headerPiece, type IndexKind, pagePiece, parsePiece, rosterPiece } from './pieces.ts'
import { ARRAY_OVERHEAD_BYTES, REMOVED, Segment, slotOfEntry, unseenEntry } from './segment.ts'
import type { TermRange } from './term-range.ts'
import { WriteBuffer } from './write-buffer.ts'

const LENGTH_MAX = 0xffff

/** A segment's number, an ordinal and a length. */
const SLOT_BYTES = 6

/** A term is merged once in each tier. Writes pay for this many, so that merging always keeps up. */
const REWRITES_PER_TERM = 8

/**
 * Maps sorted terms to the slots that hold them, for both keywords and metadata. It is a small log-structured
 * merge tree: writes gather in a buffer, which is sealed into immutable segments, which are merged in slices.
 */
export class InvertedIndex {
  /** The number of visible members, and the sum of their lengths. */
  visibleCount = 0
  visibleLength = 0

  readonly #kind: IndexKind
  #segments: Segment[] = []
  #buffer: WriteBuffer | undefined
  #merging: { merge: Merge; slices: Iterator<Uint8Array | null, void> } | undefined
  #mayNeedMerge = false

  /** A slot names its segment by a place here, which is a quarter of a pointer's size. Place 0 means none. */
  readonly #numbered: (Segment | undefined)[] = [undefined]
  #slotLimit = 0

  // By slot.
  #homes = new Uint16Array(0)
  #ordinals = new Uint16Array(0)
  #lengths = new Uint16Array(0)

  constructor(kind: IndexKind) {
    this.#kind = kind
  }

  /** Every occupied slot is below this. */
  get slotLimit(): number {
    return this.#slotLimit
  }

  /** Each member's length, by slot. Valid until the next write. */
  get lengths(): Uint16Array {
    return this.#lengths
  }

  get bytes(): number {
    const bySlot = this.#lengths.length * SLOT_BYTES + 3 * ARRAY_OVERHEAD_BYTES
    const passing = (this.#buffer?.bytes ?? 0) + (this.#merging?.merge.bytes ?? 0)
    return this.#segments.reduce(
      (sum, segment) => sum + segment.bytes + segment.summaryBytes,
      bySlot + passing,
    )
  }

  /** Replaces whatever the slot held. A term's frequency is the number of times that it is listed. */
  add(slot: number, terms: readonly string[], member: { length: number; visible: boolean }): void {
    assert(Number.isInteger(slot) && slot >= 0, 'a slot is a whole number')
    this.remove(slot)
    this.#reserve(slot + 1)
    this.#buffer ??= new WriteBuffer()
    const ordinal = this.#buffer.add(member.visible ? slot : unseenEntry(slot), terms)
    this.#admit(this.#buffer.segment, ordinal, Math.min(member.length, LENGTH_MAX))
    if (this.#buffer.isFull) this.#sealBuffer()

    let owedBytes = REWRITES_PER_TERM * terms.reduce((sum, term) => sum + TERM_WORK_BYTES + term.length, 0)
    while (this.#mergeSlice() && owedBytes > SLICE_BYTES) owedBytes -= SLICE_BYTES
  }

  show(slot: number): void {
    const home = this.#homeOf(slot)
    if (!home || home.roster[this.#ordinals[slot]] === slot) return
    home.roster[this.#ordinals[slot]] = slot
    home.revision++
    this.#countVisible(slot, 1)
  }

  remove(slot: number): void {
    const home = this.#homeOf(slot)
    if (!home) return
    if (home.roster[this.#ordinals[slot]] === slot) this.#countVisible(slot, -1)
    home.roster[this.#ordinals[slot]] = REMOVED
    home.removedCount++
    home.revision++
    this.#homes[slot] = 0
    this.#mayNeedMerge = true
  }

  /** Gives the sink the visible postings of each term in the ranges. Returns the work, in short entries' worth. */
  read(ranges: readonly TermRange[], sink: PostingSink): number {
    this.#sealBuffer()
    let work = 0
    for (const { pages, roster } of this.#segments) {
      if (pages.length === 0) continue
      const reader = new PageReader(pages)
      for (const range of ranges) work += reader.readRange(range, roster, sink)
    }
    return work
  }

  dictionary(): Dictionary {
    this.#sealBuffer()
    return new Dictionary(this.#segments)
  }

  /** The ordinals that these slots have in a segment, in rising order. */
  ordinalsIn(segment: Segment, slots: Uint32Array): Uint16Array {
    const number = this.#numbered.indexOf(segment)
    const ordinals = new Uint16Array(slots.length)
    let count = 0
    for (let at = 0; at < slots.length; at++)
      if (this.#homes[slots[at]] === number) ordinals[count++] = this.#ordinals[slots[at]]
    return ordinals.subarray(0, count).sort()
  }

  forEachVisible(visit: (slot: number) => void): void {
    this.#sealBuffer()
    for (const { roster } of this.#segments) {
      for (let ordinal = 0; ordinal < roster.length; ordinal++)
        if (roster[ordinal] >= 0) visit(roster[ordinal])
    }
  }

  /** Does one short slice of work that frees memory, and says whether there was any to do. */
  maintain(thorough = false): boolean {
    return this.#sealBuffer() || this.#mergeSlice(thorough)
  }

  /** The index as it is at this call, without removed members. Writes may go on while the pieces are read. */
  serialize(): Iterable<Uint8Array> {
    this.#sealBuffer()
    const header = headerPiece(this.#kind, this.slotLimit)
    const parts = this.#segments
      .filter((segment) => segment.memberCount > 0)
      .map((segment) => {
        const rewrite = segment.removedCount > 0 ? new Merge([segment]) : undefined
        const roster = rosterPiece((rewrite?.output ?? segment).roster, this.#lengths)
        return { roster, pages: rewrite?.slices() ?? segment.pages }
      })
    return (function* (): Generator<Uint8Array> {
      yield header
      for (const { roster, pages } of parts) {
        yield roster
        for (const page of pages) if (page) yield pagePiece(page)
      }
    })()
  }

  /** Give a new index each piece of `serialize`, in order. */
  restore(bytes: Uint8Array): void {
    const piece = parsePiece(bytes, this.#kind)
    if (piece.kind === 'header') {
      assert(this.slotLimit === 0, 'only a new index is restored')
      this.#reserve(piece.slotLimit)
    } else if (piece.kind === 'roster') {
      this.#restoreSegment(new Segment(piece.roster), piece.lengths)
    } else {
      const segment = this.#segments.at(-1)
      if (!segment) throw corruptPiece(this.#kind, 'a page comes before any roster')
      segment.addPage(piece.page)
    }
  }

  #restoreSegment(segment: Segment, lengths: Uint16Array): void {
    for (let ordinal = 0; ordinal < segment.roster.length; ordinal++) {
      const slot = slotOfEntry(segment.roster[ordinal])
      if (slot >= this.slotLimit || this.#homes[slot]) {
        throw corruptPiece(this.#kind, `slot ${slot} is out of range or listed twice`)
      }
      this.#admit(segment, ordinal, lengths[ordinal])
    }
    this.#segments.push(segment)
    this.#mayNeedMerge = true
  }

  #reserve(slotLimit: number): void {
    this.#slotLimit = Math.max(this.#slotLimit, slotLimit)
    if (slotLimit <= this.#lengths.length) return
    const capacity = Math.max(slotLimit, Math.ceil(this.#lengths.length * (1 + 1 / 16)))
    const grown = (values: Uint16Array): Uint16Array<ArrayBuffer> => {
      const copy = new Uint16Array(capacity)
      copy.set(values)
      return copy
    }
    this.#homes = grown(this.#homes)
    this.#ordinals = grown(this.#ordinals)
    this.#lengths = grown(this.#lengths)
  }

  #homeOf(slot: number): Segment | undefined {
    return this.#numbered[this.#homes[slot] ?? 0]
  }

  #numberOf(segment: Segment): number {
    const known = this.#numbered.indexOf(segment)
    if (known >= 0) return known
    const free = this.#numbered.indexOf(undefined, 1)
    const number = free < 0 ? this.#numbered.length : free
    this.#numbered[number] = segment
    return number
  }

  /** Drops segments in which no slot lives any more, and frees their numbers. */
  #retire(segments: readonly Segment[]): void {
    this.#segments = this.#segments.filter((segment) => !segments.includes(segment))
    for (const segment of segments) this.#numbered[this.#numberOf(segment)] = undefined
  }

  #admit(segment: Segment, ordinal: number, length: number): void {
    const entry = segment.roster[ordinal]
    this.#lengths[slotOfEntry(entry)] = length
    this.#house(segment, ordinal)
    if (entry >= 0) this.#countVisible(entry, 1)
  }

  #house(segment: Segment, ordinal: number): void {
    const slot = slotOfEntry(segment.roster[ordinal])
    this.#homes[slot] = this.#numberOf(segment)
    this.#ordinals[slot] = ordinal
  }

  #countVisible(slot: number, change: 1 | -1): void {
    this.visibleCount += change
    this.visibleLength += change * this.#lengths[slot]
  }

  #sealBuffer(): boolean {
    if (!this.#buffer) return false
    this.#segments.push(this.#buffer.seal())
    this.#buffer = undefined
    this.#mayNeedMerge = true
    return true
  }

  #mergeSlice(thorough = false): boolean {
    if (!this.#merging && (this.#mayNeedMerge || thorough)) {
      this.#retire(this.#segments.filter((segment) => segment.memberCount === 0))
      const inputs = chooseMerge(this.#segments, thorough)
      const merge = inputs && new Merge(inputs)
      this.#merging = merge && { merge, slices: merge.slices() }
      this.#mayNeedMerge = merge !== undefined
    }
    if (!this.#merging) return false

    const { merge, slices } = this.#merging
    const slice = slices.next()
    if (slice.done) this.#finishMerge(merge)
    else if (slice.value) merge.output.addPage(slice.value)
    return true
  }

  #finishMerge(merge: Merge): void {
    merge.refreshRoster()
    const { inputs, output } = merge
    for (let ordinal = 0; ordinal < output.roster.length; ordinal++) {
      if (output.roster[ordinal] !== REMOVED) this.#house(output, ordinal)
    }
    this.#retire(inputs)
    this.#segments.push(output)
    this.#merging = undefined
  }
}
