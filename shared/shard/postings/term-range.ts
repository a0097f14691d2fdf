import { TermChars } from './term-chars.ts'

/** The terms from `from` up to, but without, `to`. */
export interface TermRange {
  from: TermChars
  to: TermChars
  /** Narrows the range term by term, which is several times slower than reading it whole. */
  accepts?: (term: TermChars) => boolean
}

export function termRange(from: string, to: string): TermRange {
  return { from: new TermChars().spell(from), to: new TermChars().spell(to) }
}

export function singleTerm(term: string): TermRange {
  return termRange(term, `${term}\0`)
}

/** `prefix` must hold a character other than U+FFFF. */
export function prefixRange(prefix: string): TermRange {
  let last = prefix.length - 1
  while (prefix.charCodeAt(last) === 0xffff) last--
  return termRange(prefix, prefix.slice(0, last) + String.fromCharCode(prefix.charCodeAt(last) + 1))
}
