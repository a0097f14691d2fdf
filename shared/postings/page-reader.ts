import type { TermRange } from './term-range.ts'

export interface PostingSink {
  add(slot: number, frequency: number): void
}

function uint16At(page: Uint8Array, offset: number): number {
  return page[offset] | (page[offset + 1] << 8)
}

function restartCount(page: Uint8Array): number {
  return uint16At(page, page.length - 2)
}

function entriesEnd(page: Uint8Array): number {
  return page.length - 2 - 2 * restartCount(page)
}

function restartOffset(page: Uint8Array, restart: number): number {
  return uint16At(page, entriesEnd(page) + 2 * restart)
}

/** The last of `count` indexes that passes, or 0 if none does. Those that pass come first. */
function lastPassing(count: number, passes: (index: number) => boolean): number {
  let low = 0
  for (let high = count - 1; low < high; ) {
    const middle = (low + high + 1) >>> 1
    if (passes(middle)) low = middle
    else high = middle - 1
  }
  return low
}

/** A cursor over the entries of one segment's pages, which `page-writer.ts` describes. */
export class PageReader {
  /** The current entry's term, or null past the last. */
  term: string | null = null

  readonly #pages: readonly Uint8Array[]
  #pageIndex = 0
  #page: Uint8Array
  #entriesEnd = 0
  #offset = 0
  #postingsStart = 0
  #postingsEnd = 0

  /** There must be at least one page. Call `seek` first. */
  constructor(pages: readonly Uint8Array[]) {
    this.#pages = pages
    this.#page = pages[0]
  }

  get postingsBytes(): number {
    return this.#postingsEnd - this.#postingsStart
  }

  /** Moves to the first term that is not before `target`. */
  seek(target: string): void {
    const pages = this.#pages
    this.#openPage(lastPassing(pages.length, (index) => this.#restartsBy(pages[index], 0, target)))
    const page = this.#page
    const restart = lastPassing(restartCount(page), (index) =>
      this.#restartsBy(page, restartOffset(page, index), target),
    )
    this.#postingsEnd = restartOffset(page, restart)
    this.term = ''
    do this.next()
    while (this.term !== null && this.term < target)
  }

  next(): void {
    if (!this.#startEntry()) return
    let term = (this.term ?? '').slice(0, this.#varint())
    const suffixEnd = this.#varint() + this.#offset
    while (this.#offset < suffixEnd) term += String.fromCharCode(this.#varint())
    this.term = term
    this.#locatePostings()
  }

  /** Gives the sink the current term's postings, each as `targets[ordinal]`, unless that is negative. */
  readPostings(targets: Int32Array, sink: PostingSink): void {
    const page = this.#page
    const end = this.#postingsEnd
    // The hottest loop of a search, so the usual one-byte varint is read from locals.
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

  /** Reads the postings of every term in the range. Afterwards, only `seek` may be called. */
  readRange({ from, to, accepts }: TermRange, targets: Int32Array, sink: PostingSink): void {
    this.seek(from)
    // Most ranges end at once. For a long one, finding its end is cheaper than spelling out its terms.
    for (let count = 0; accepts || count < 8; count++) {
      if (this.term === null || this.term >= to) return
      if (!accepts || accepts(this.term)) this.readPostings(targets, sink)
      this.next()
    }
    const end = new PageReader(this.#pages)
    end.seek(to)
    while (this.term !== null) {
      const atEnd = this.#pageIndex === end.#pageIndex && this.#postingsStart === end.#postingsStart
      if (atEnd && end.term !== null) return
      this.readPostings(targets, sink)
      this.#skip()
    }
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
        this.term = null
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

  /** Whether the term of the restart at `offset` is at or before `target`. */
  #restartsBy(page: Uint8Array, offset: number, target: string): boolean {
    this.#page = page
    this.#offset = offset + 1
    const end = this.#varint() + this.#offset
    for (let index = 0; this.#offset < end; index++) {
      if (index === target.length) return false
      const difference = this.#varint() - target.charCodeAt(index)
      if (difference !== 0) return difference < 0
    }
    return true
  }

  #varint(): number {
    let byte = this.#page[this.#offset++]
    let value = byte & 0x7f
    for (let shift = 7; byte > 0x7f; shift += 7) {
      byte = this.#page[this.#offset++]
      value |= (byte & 0x7f) << shift
    }
    return value
  }
}
