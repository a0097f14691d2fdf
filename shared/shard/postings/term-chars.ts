/** A term as UTF-16 code units in a reused array. Building a string for each term read would cost several times more. */
export class TermChars {
  /** Valid below `length`. */
  readonly codes: number[] = []
  length = 0

  /** Replaces the contents, and returns this. */
  spell(term: string): this {
    for (let index = 0; index < term.length; index++) this.codes[index] = term.charCodeAt(index)
    this.length = term.length
    return this
  }

  toString(): string {
    let term = ''
    for (let index = 0; index < this.length; index++) term += String.fromCharCode(this.codes[index])
    return term
  }

  sharedLength(other: TermChars): number {
    const limit = Math.min(this.length, other.length)
    let shared = 0
    while (shared < limit && this.codes[shared] === other.codes[shared]) shared++
    return shared
  }

  /** Negative if this sorts first, as strings do. */
  compare(other: TermChars): number {
    const shared = this.sharedLength(other)
    if (shared === this.length || shared === other.length) return this.length - other.length
    return this.codes[shared] - other.codes[shared]
  }
}
