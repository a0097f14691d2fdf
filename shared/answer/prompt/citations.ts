/**
 * `[1]` may be a citation, a list or a subscript. So the LLM is asked for `[S1]`, which becomes `[1]` here, and
 * its plain brackets are passed on as they are.
 */
import type { Citation } from '../../wire/answer.ts'
import { type Marker, MarkerFilter } from './marker-filter.ts'

/** A larger number, such as a year, names no source. */
const SOURCE_NUMBER_MAX = 100
const PLAIN = /^\[\^?\d/
const SINGLE = /^\[\d+\]$/
/** What a subscript follows: a name, or an earlier subscript. */
const SUBSCRIPTED = /(?:[\w)]|(?<=[\w)])(?:\[[^\]\s]*\])+)$/
const ANNOUNCES_VALUE =
  /(?:[=:([{]|\b(?:is|are|was|be|as|to|of|or|like|use|returns?|prints?|gives?|yields?|equals?|list|array|shape|values?|default)) ?$/i
const ENDS_CLAUSE = /^(?:$|\n|[.,;!?](?:\s|$)|[。，！？]| ?\[)/

/** What the prompt calls a source, and so what the LLM cites it by. */
export const sourceMark = (n: number): string => `[S${n}]`

/** The numbers of `S1, S3-5`. Null if one could name no source. */
function numbersIn({ text }: Marker): number[] | null {
  const numbers = new Set<number>()
  for (const range of text.split(/[:†]/)[0].split(/[,;]/)) {
    const [first, last = first] = (range.match(/\d+/g) ?? []).map(Number)
    if (first < 1 || first > last || last > SOURCE_NUMBER_MAX) return null
    for (let n = first; n <= last; n += 1) numbers.add(n)
  }
  return [...numbers]
}

/** Checks the citations of an LLM's answer as it streams by, and changes nothing else. */
export class CitationFilter extends MarkerFilter {
  /** Those that were passed on so far. */
  readonly citations: Citation[] = []
  readonly #sourceCount: number
  readonly #given: string
  #usesMarks = false

  /** `given` is what the LLM may be quoting: the sources' text and the question. */
  constructor(sourceCount: number, given: string) {
    super((marker) => this.#check(marker))
    this.#sourceCount = sourceCount
    this.#given = given
  }

  #check(marker: Marker): string {
    const numbers = numbersIn(marker)
    const isLink = marker.after.startsWith('(')
    if (numbers === null || isLink) return marker.text
    if (PLAIN.test(marker.text)) return this.#checkPlain(marker, numbers)
    if (this.#given.includes(marker.text) && !ENDS_CLAUSE.test(marker.after)) return marker.text
    this.#usesMarks = true
    let text = ''
    for (const n of numbers.filter((one) => one <= this.#sourceCount)) {
      const start = marker.offset + text.length
      text += `[${n}]`
      this.citations.push({ n, start, end: marker.offset + text.length })
    }
    return text
  }

  /** Some LLMs write `[1]` whatever they are asked. That counts where it cannot be a value or a subscript. */
  #checkPlain({ text, before, after, offset }: Marker, numbers: number[]): string {
    const followsCitation = this.citations.at(-1)?.end === offset
    const name = followsCitation ? '' : (/[\w\])]*$/.exec(before)?.[0] ?? '')
    if (this.#usesMarks || ANNOUNCES_VALUE.test(before) || text.includes('^')) return text
    const isSubscript = name.includes(']') || after.startsWith('[') || this.#given.includes(`${name}[`)
    if (name !== '' && (isSubscript || !ENDS_CLAUSE.test(after))) return text
    const isQuoted = this.#given.includes(text)
    if (numbers.every((n) => n <= this.#sourceCount) && (SINGLE.test(text) || !isQuoted)) {
      this.citations.push(...numbers.map((n) => ({ n, start: offset, end: offset + text.length })))
      return text
    }
    return SINGLE.test(text) && name === '' && !isQuoted && ENDS_CLAUSE.test(after) ? '' : text
  }
}

/** A document's own footnote marks, made safe to quote beside real citations. */
export function withoutOwnMarkers(quotation: string): string {
  return new MarkerFilter(({ text, before }) => {
    if (/^\[\^?\d+\]$/.test(text) && /[.,;!?"”]$/.test(before)) return ''
    if (/^\[\^\d+\]$/.test(text) && /\p{L}$/u.test(before)) return ''
    // Still the same to a reader, but no longer a citation.
    return SINGLE.test(text) && !SUBSCRIPTED.test(before) ? `[ ${text.slice(1, -1)} ]` : text
  }).flush(quotation)
}

/** An earlier answer without its citations, whose numbers meant other sources. */
export function withoutCitations(answer: string): string {
  let droppedAt = -1
  return new MarkerFilter(({ text, before, offset }) => {
    const isValue = offset !== droppedAt && (SUBSCRIPTED.test(before) || ANNOUNCES_VALUE.test(before))
    if (isValue || !SINGLE.test(text)) return text
    droppedAt = offset - (before.endsWith(' ') ? 1 : 0)
    return ''
  }).flush(answer)
}
