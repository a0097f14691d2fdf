import { PageWriter } from './page-writer.ts'
import { REMOVED, Segment } from './segment.ts'
import { TermChars } from './term-chars.ts'

/** Sealing a full buffer takes a few milliseconds, and cannot be sliced. */
const BUFFER_BYTES_MAX = 768 * 1024
const BUFFER_MEMBERS_MAX = 1024

/** A map entry, a string header and an array with its spare room. */
const TERM_OVERHEAD_BYTES = 200
const OCCURRENCE_BYTES = 12

/** The newest members, in a form that is quick to add to. It is sealed into its segment before any read. */
export class WriteBuffer {
  readonly segment = new Segment(new Int32Array(BUFFER_MEMBERS_MAX))
  bytes = this.segment.bytes

  /** For each term, the member's ordinal at each occurrence. */
  readonly #occurrences = new Map<string, number[]>()
  #count = 0

  get isFull(): boolean {
    return this.bytes >= BUFFER_BYTES_MAX || this.#count === BUFFER_MEMBERS_MAX
  }

  /** Returns the new member's ordinal. */
  add(entry: number, terms: readonly string[]): number {
    const ordinal = this.#count++
    this.segment.roster[ordinal] = entry
    for (const term of terms) {
      const ordinals = this.#occurrences.get(term)
      if (ordinals) {
        ordinals.push(ordinal)
      } else {
        this.#occurrences.set(term, [ordinal])
        this.bytes += TERM_OVERHEAD_BYTES + 2 * term.length
      }
    }
    this.bytes += terms.length * OCCURRENCE_BYTES
    return ordinal
  }

  seal(): Segment {
    const { segment } = this
    segment.roster = segment.roster.slice(0, this.#count)
    const writer = new PageWriter()
    const chars = new TermChars()
    for (const term of [...this.#occurrences.keys()].sort()) {
      const ordinals = this.#occurrences.get(term) ?? []
      for (let start = 0, end = 1; start < ordinals.length; start = end++) {
        while (end < ordinals.length && ordinals[end] === ordinals[start]) end++
        if (segment.roster[ordinals[start]] !== REMOVED) writer.add(ordinals[start], end - start)
      }
      writer.endTerm(chars.spell(term))
      if (writer.isFull) segment.addPage(writer.takePage())
    }
    if (!writer.isEmpty) segment.addPage(writer.takePage())
    return segment
  }
}
