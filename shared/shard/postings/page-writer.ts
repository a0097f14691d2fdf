/**
 * A page holds a run of sorted terms, each with its postings, and can be read without any other:
 *
 *     page    = entry… restartOffset:u16… restartCount:u16
 *     entry   = sharedChars suffixBytes suffixChar… postingsBytes posting…
 *     posting = (gap × 2 + (frequency > 1)) [frequency]
 *
 * Numbers are varints, or little-endian where a width is given. Characters are UTF-16 code units, so terms sort
 * as JavaScript strings do. A term omits what it shares with the one before, except at a restart. Gaps are between
 * ordinals, the first counted from 0.
 */

import { TermChars } from './term-chars.ts'

/** A page ends with the entry that takes it past this size, so every entry starts at a 16-bit offset. */
const PAGE_BYTES = 16 * 1024

/** A longer interval makes the dictionary smaller, and a lookup decode more terms. */
const RESTART_INTERVAL = 16

class ByteSink {
  bytes = new Uint8Array(256)
  length = 0

  varint(value: number): void {
    this.#reserve(5)
    let rest = value
    for (; rest > 0x7f; rest >>>= 7) this.bytes[this.length++] = rest | 0x80
    this.bytes[this.length++] = rest
  }

  uint16(value: number): void {
    this.#reserve(2)
    this.bytes[this.length++] = value
    this.bytes[this.length++] = value >>> 8
  }

  /** Moves the other's bytes here, after their count. */
  drain(other: ByteSink): void {
    this.varint(other.length)
    this.#reserve(other.length)
    for (let index = 0; index < other.length; index++) this.bytes[this.length++] = other.bytes[index]
    other.length = 0
  }

  #reserve(count: number): void {
    if (this.length + count <= this.bytes.length) return
    const larger = new Uint8Array(2 * (this.length + count))
    larger.set(this.bytes)
    this.bytes = larger
  }
}

/** Takes a term's postings in rising order, then the term; and terms in rising order. */
export class PageWriter {
  readonly #page = new ByteSink()
  readonly #suffix = new ByteSink()
  readonly #postings = new ByteSink()
  #restarts: number[] = []
  #entries = 0
  readonly #lastTerm = new TermChars()
  #lastOrdinal = 0

  get isFull(): boolean {
    return this.#page.length >= PAGE_BYTES
  }

  get isEmpty(): boolean {
    return this.#entries === 0
  }

  /** Adds a posting to the coming term. */
  add(ordinal: number, frequency: number): void {
    this.#postings.varint((ordinal - this.#lastOrdinal) * 2 + (frequency > 1 ? 1 : 0))
    if (frequency > 1) this.#postings.varint(frequency)
    this.#lastOrdinal = ordinal
  }

  /** A term with no postings is left out. */
  endTerm(term: TermChars): void {
    if (this.#postings.length === 0) return
    const restarts = this.#entries++ % RESTART_INTERVAL === 0
    if (restarts) this.#restarts.push(this.#page.length)
    const shared = restarts ? 0 : term.sharedLength(this.#lastTerm)
    for (let index = shared; index < term.length; index++) {
      this.#suffix.varint(term.codes[index])
      this.#lastTerm.codes[index] = term.codes[index]
    }
    this.#lastTerm.length = term.length
    this.#page.varint(shared)
    this.#page.drain(this.#suffix)
    this.#page.drain(this.#postings)
    this.#lastOrdinal = 0
  }

  takePage(): Uint8Array {
    for (const offset of this.#restarts) this.#page.uint16(offset)
    this.#page.uint16(this.#restarts.length)
    const page = this.#page.bytes.slice(0, this.#page.length)
    this.#page.length = 0
    this.#restarts = []
    this.#entries = 0
    return page
  }
}
