const NUMBERS = /(?:S|sources? ?|\^)?\d+(?: ?[,;–-] ?S?\d+)*/.source
const MARKER = new RegExp(`^(?:\\[${NUMBERS}\\]|[【［]${NUMBERS}(?:[:†][^】\\n]{0,40})?[】］])`, 'i')
const UNFINISHED_MARKER = /^(?:\[(?:\^|s(?:o(?:u(?:r(?:c(?:es?)?)?)?)?)?)?[\ds,;– -]*|[【［][^】］\n]*)$/i
const FENCE = /^(?:`{3,}|~{3,})/
const INLINE_CODE = /^(``?)[^`\n]+\1/
/** The most text held back while waiting to see whether a marker or inline code closes. */
const HELD_CHARS_MAX = 200

/** A bracket of numbers outside code, such as `[2]`, `[S1, S3]` or `【2】`. */
export interface Marker {
  text: string
  /** The text just before it, as it was sent on. */
  before: string
  /** The two characters after it, or fewer where the text ends. */
  after: string
  /** Where its replacement will stand in the filter's output. */
  offset: number
}

/** Rewrites the brackets of numbers in Markdown as it streams by, wherever it is split. Code is left alone. */
export class MarkerFilter {
  readonly #rewrite: (marker: Marker) => string
  #held = ''
  #sentTail = ''
  #sentChars = 0
  #fence: string | null = null

  constructor(rewrite: (marker: Marker) => string) {
    this.#rewrite = rewrite
  }

  push(text: string): string {
    this.#held += text
    return this.#release(false)
  }

  /** Takes the last of the text, and gives up all that was held back. */
  flush(text = ''): string {
    this.#held += text
    return this.#release(true)
  }

  #release(atEnd: boolean): string {
    let released = ''
    while (this.#held !== '') {
      const part = this.#nextPart(atEnd)
      if (part === null) break
      this.#held = this.#held.slice(part.length)
      this.#sentTail = (this.#sentTail + part.text).slice(-HELD_CHARS_MAX)
      this.#sentChars += part.text.length
      released += part.text
    }
    return released
  }

  /** How much of the held text can be decided, and what it becomes; null if more must arrive first. */
  #nextPart(atEnd: boolean): { length: number; text: string } | null {
    const held = this.#held
    const verbatim = (length: number) => ({ length, text: held.slice(0, length) })
    const mayGrow = !atEnd && held.length < HELD_CHARS_MAX
    if (mayGrow && /^(?:`+|~+| )$/.test(held)) return null

    const fence = FENCE.exec(held)?.[0]
    if (fence !== undefined && /(?:^|\n)[ \t>]*(?:(?:\d+[.)]|[-*]) +)?$/.test(this.#sentTail)) {
      if (this.#fence === null) this.#fence = fence
      else if (fence.startsWith(this.#fence)) this.#fence = null
      return verbatim(fence.length)
    }
    if (this.#fence === null && held.startsWith('`')) {
      const code = INLINE_CODE.exec(held.slice(0, HELD_CHARS_MAX))?.[0]
      if (code !== undefined) return verbatim(code.length)
      if (mayGrow && !held.includes('\n')) return null
    }
    // The space before a marker goes with it, so that dropping one leaves no gap before the full stop.
    const space = /^ [[【［]/.test(held) ? ' ' : ''
    const bracket = held.slice(space.length, HELD_CHARS_MAX)
    if (this.#fence === null && /^[[【［]/.test(bracket)) {
      const marker = MARKER.exec(bracket)?.[0]
      if (marker === undefined)
        return mayGrow && UNFINISHED_MARKER.test(bracket) ? null : verbatim(space.length + 1)
      const length = space.length + marker.length
      const after = held.slice(length, length + 2)
      if (!atEnd && after.length < 2) return null
      const offset = this.#sentChars + space.length
      const text = this.#rewrite({ text: marker, before: this.#sentTail + space, after, offset })
      return { length, text: text && space + text }
    }
    const next = held.slice(1).search(/[`~]| ?[[【［]| $/)
    return verbatim(next === -1 ? held.length : next + 1)
  }
}
