const MARKER = /^\[(?:\^|sources? ?)?(\d+(?: ?[,;–-] ?\d+)*)\]/i
const UNFINISHED_MARKER = /^\[(?:(?:\^|sources? ?)?[\d,;– -]*|s(?:o(?:u(?:r(?:c)?)?)?)?)$/i
const OPEN_BRACKET_AT_END = /\[[\d,;– -]*$/
const FENCE = /^(?:`{3,}|~{3,})/
const INLINE_CODE = /^(``?)[^`\n]+\1/
/** The most text held back while waiting to see whether a marker or inline code closes. */
const HELD_CHARS_MAX = 200

/** Decides what a bracket of numbers, such as `[2]` or `[1, 3]`, becomes. `before` is the text just before it. */
export type MarkerRewrite = (marker: string, numbers: string, before: string) => string

/** Still the same list or subscript to a reader, but no longer a citation. */
const defused = (marker: string): string => `[ ${marker.slice(1, -1)} ]`

/** Rewrites the brackets of numbers in Markdown as it streams by, wherever it is split. Code is left alone. */
export class MarkerFilter {
  readonly #rewrite: MarkerRewrite
  #held = ''
  #sentTail = ''
  #fence: string | null = null

  constructor(rewrite: MarkerRewrite) {
    this.#rewrite = rewrite
  }

  push(text: string): string {
    this.#held += text
    return this.#release(false)
  }

  flush(): string {
    return this.#release(true)
  }

  #release(atEnd: boolean): string {
    let released = ''
    while (this.#held !== '') {
      const piece = this.#nextPiece(atEnd)
      if (piece === null) break
      this.#held = this.#held.slice(piece.length)
      this.#sentTail = (this.#sentTail + piece.text).slice(-HELD_CHARS_MAX)
      released += piece.text
    }
    return released
  }

  /** How much of the held text can be decided, and what it becomes; null if more must arrive first. */
  #nextPiece(atEnd: boolean): { length: number; text: string } | null {
    const held = this.#held
    const verbatim = (length: number) => ({ length, text: held.slice(0, length) })
    const mayGrow = !atEnd && held.length < HELD_CHARS_MAX
    if (mayGrow && /^(?:`+|~+| )$/.test(held)) return null

    const fence = FENCE.exec(held)?.[0]
    if (fence !== undefined && /(?:^|\n)[ \t>]*$/.test(this.#sentTail)) {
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
    const space = held.startsWith(' [') ? ' ' : ''
    const bracket = held.slice(space.length)
    if (this.#fence === null && bracket.startsWith('[')) {
      const marker = MARKER.exec(bracket)
      if (marker !== null) {
        const before = this.#sentTail + space
        // Dropping the inner marker of `[[9]7]` would make a new one.
        const nested = OPEN_BRACKET_AT_END.test(before)
        const text = this.#rewrite(marker[0], marker[1], before) || (nested ? defused(marker[0]) : '')
        return { length: space.length + marker[0].length, text: text && space + text }
      }
      if (!atEnd && UNFINISHED_MARKER.test(bracket)) {
        return mayGrow ? null : { length: space.length + 1, text: `${space}[ ` }
      }
      return verbatim(space.length + 1)
    }
    const next = held.slice(1).search(/[`~]| ?\[| $/)
    return verbatim(next === -1 ? held.length : next + 1)
  }
}

function rewriteAll(text: string, rewrite: MarkerRewrite): string {
  const filter = new MarkerFilter(rewrite)
  return filter.push(text) + filter.flush()
}

/** The numbers of `1, 3-5` that name one of `sourceCount` sources, and whether all of them did. */
function citedNumbers(list: string, sourceCount: number): { cited: number[]; allValid: boolean } {
  const cited = new Set<number>()
  let allValid = true
  for (const range of list.split(/[,;]/)) {
    const [first, last = first] = range.split(/[–-]/).map(Number)
    allValid &&= first >= 1 && first <= last && last <= sourceCount
    for (let n = Math.max(first, 1); n <= Math.min(last, sourceCount); n += 1) cited.add(n)
  }
  return { cited: [...cited], allValid }
}

/** Makes every `[n]` that an LLM writes point to one of the sources, whose texts are given in order. */
export function citationFilter(sourceTexts: readonly string[]): MarkerFilter {
  return new MarkerFilter((marker, numbers) => {
    const { cited, allValid } = citedNumbers(numbers, sourceTexts.length)
    const quoted = sourceTexts.some((text) => text.includes(marker))
    // A value copied from a source, such as the range [0, 1], is content and must not be lost.
    if (quoted && (!allValid || cited.length > 1)) return defused(marker)
    return cited.map((n) => `[${n}]`).join('')
  })
}

/** A document's own footnote marks and subscripts, made safe to quote beside real citations. */
export function withoutOwnMarkers(text: string): string {
  return rewriteAll(text, (marker, _numbers, before) =>
    marker.startsWith('[^') || /[.,;!?"”]$/.test(before) ? '' : defused(marker),
  )
}

/** An earlier answer without its citations, whose numbers meant other sources. */
export function withoutCitations(text: string): string {
  return rewriteAll(text, () => '')
}
