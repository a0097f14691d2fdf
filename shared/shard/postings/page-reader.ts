import type { PostingList } from './posting-list.ts'
import type { Segment } from './segment.ts'
import { TermChars } from './term-chars.ts'
import type { TermRange } from './term-range.ts'

export interface PostingSink {
  add(slot: number, frequency: number): void
}

/** A unit of work is about the time that one short entry takes to read. */
const POSTINGS_BYTES_PER_UNIT = 8
const UNITS_PER_TESTED_TERM = 8

function uint16At(page: Uint8Array, offset: number): number {
  return page[offset] | (page[offset + 1] << 8)
}

function restartCount(page: Uint8Array): number {
  return uint16At(page, page.length - 2)
}

function entriesEnd(page: Uint8Array): number {
  return page.length - 2 - 2 * restartCount(page)
}

/** Where `varintAt` stopped. */
let after = 0

function varintAt(page: Uint8Array, offset: number): number {
  let byte = page[offset]
  let value = byte & 0x7f
  after = offset + 1
  for (let shift = 7; byte > 0x7f; shift += 7) {
    byte = page[after++]
    value |= (byte & 0x7f) << shift
  }
  return value
}

/** Whether the term of the restart at `offset` is at or before `term`. */
function restartsBy(page: Uint8Array, offset: number, term: string): boolean {
  const end = varintAt(page, offset + 1) + after
  for (let index = 0; after < end; index++) {
    if (index === term.length) return false
    const difference = varintAt(page, after) - term.charCodeAt(index)
    if (difference !== 0) return difference < 0
  }
  return true
}

/** The page and the restart after which `term` would be. */
function locate(pages: readonly Uint8Array[], term: string): { index: number; offset: number } {
  let index = 0
  for (let high = pages.length - 1; index < high; ) {
    const middle = (index + high + 1) >>> 1
    if (restartsBy(pages[middle], 0, term)) index = middle
    else high = middle - 1
  }
  const page = pages[index]
  const table = entriesEnd(page)
  let restart = 0
  for (let high = restartCount(page) - 1; restart < high; ) {
    const middle = (restart + high + 1) >>> 1
    if (restartsBy(page, uint16At(page, table + 2 * middle), term)) restart = middle
    else high = middle - 1
  }
  return { index, offset: uint16At(page, table + 2 * restart) }
}

/** A query makes hundreds of these lookups, so no term is spelt out: only what follows the match so far is compared. */
export function findPostings(segment: Segment, term: string): PostingList | undefined {
  const { index, offset: first } = locate(segment.pages, term)
  const page = segment.pages[index]
  let matched = 0
  for (let offset = first, last = entriesEnd(page); offset < last; ) {
    const shared = varintAt(page, offset)
    if (shared < matched) return undefined
    const suffixEnd = varintAt(page, after) + after
    let isEqual = shared === matched
    while (isEqual && after < suffixEnd) {
      const difference = matched === term.length ? 1 : varintAt(page, after) - term.charCodeAt(matched)
      if (difference > 0) return undefined
      if (difference === 0) matched++
      else isEqual = false
    }
    offset = varintAt(page, suffixEnd) + after
    if (isEqual && matched === term.length) return { term, segment, page, start: after, end: offset }
  }
  return undefined
}

/** A cursor over the entries of one segment's pages, which `page-writer.ts` describes. */
export class PageReader {
  /** The current entry's. */
  readonly term = new TermChars()
  /** Whether the cursor is past the last entry. */
  done = false

  readonly #pages: readonly Uint8Array[]
  #pageIndex = 0
  #page: Uint8Array
  #entriesEnd = 0
  #offset = 0
  #postingsStart = 0
  #postingsEnd = 0

  /** Starts at the first entry. There must be one. */
  constructor(pages: readonly Uint8Array[]) {
    this.#pages = pages
    this.#page = pages[0]
    this.#openPage(0)
    this.next()
  }

  get postingsBytes(): number {
    return this.#postingsEnd - this.#postingsStart
  }

  /** Where the current entry's postings lie. */
  listIn(segment: Segment, term: string): PostingList {
    return { term, segment, page: this.#page, start: this.#postingsStart, end: this.#postingsEnd }
  }

  /** Moves to the first term that is not before `target`. */
  seek(target: TermChars): void {
    const { index, offset } = locate(this.#pages, target.toString())
    this.#openPage(index)
    this.#postingsEnd = offset
    this.done = false
    do this.next()
    while (!this.done && this.term.compare(target) < 0)
  }

  next(): void {
    if (!this.#startEntry()) return
    const { codes } = this.term
    let length = this.#varint()
    const suffixEnd = this.#varint() + this.#offset
    while (this.#offset < suffixEnd) codes[length++] = this.#varint()
    this.term.length = length
    this.#locatePostings()
  }

  /** Gives the sink the current term's postings, each as `targets[ordinal]`, unless that is negative. */
  readPostings(targets: Int32Array, sink: PostingSink): void {
    const page = this.#page
    const end = this.#postingsEnd
    // The usual one-byte varint is read from locals.
    for (let offset = this.#postingsStart, ordinal = 0; offset < end; ) {
      let code = page[offset++]
      if (code > 0x7f) {
        this.#offset = offset
        code = (code & 0x7f) | (this.#varint() << 7)
        offset = this.#offset
      }
      let frequency = 1
      if (code & 1) {
        this.#offset = offset
        frequency = this.#varint()
        offset = this.#offset
      }
      ordinal += code >>> 1
      const target = targets[ordinal]
      if (target >= 0) sink.add(target, frequency)
    }
  }

  /** Reads the postings of every term in the range, and returns the units of work. `seek` must come next. */
  readRange({ from, to, accepts }: TermRange, targets: Int32Array, sink: PostingSink): number {
    let work = 0
    this.seek(from)
    // Most ranges end at once. For a long one, finding its end is cheaper than comparing its terms.
    for (let count = 0; accepts || count < 8; count++) {
      if (this.done || this.term.compare(to) >= 0) return work
      if (!accepts || accepts(this.term)) this.readPostings(targets, sink)
      work += (accepts ? UNITS_PER_TESTED_TERM : 1) + this.postingsBytes / POSTINGS_BYTES_PER_UNIT
      this.next()
    }
    const end = new PageReader(this.#pages)
    end.seek(to)
    const endPage = end.done ? -1 : end.#pageIndex
    while (!this.done && (this.#pageIndex !== endPage || this.#postingsStart !== end.#postingsStart)) {
      this.readPostings(targets, sink)
      work += 1 + this.postingsBytes / POSTINGS_BYTES_PER_UNIT
      this.#skip()
    }
    return work
  }

  /** Like `next`, but leaves `term` stale. */
  #skip(): void {
    if (!this.#startEntry()) return
    this.#varint()
    this.#offset = this.#varint() + this.#offset
    this.#locatePostings()
  }

  #startEntry(): boolean {
    if (this.#postingsEnd === this.#entriesEnd) {
      if (this.#pageIndex + 1 === this.#pages.length) {
        this.done = true
        return false
      }
      this.#openPage(this.#pageIndex + 1)
    }
    this.#offset = this.#postingsEnd
    return true
  }

  #locatePostings(): void {
    const length = this.#varint()
    this.#postingsStart = this.#offset
    this.#postingsEnd = this.#offset + length
  }

  #openPage(index: number): void {
    this.#pageIndex = index
    this.#page = this.#pages[index]
    this.#entriesEnd = entriesEnd(this.#page)
    this.#postingsEnd = 0
  }

  #varint(): number {
    const value = varintAt(this.#page, this.#offset)
    this.#offset = after
    return value
  }
}
