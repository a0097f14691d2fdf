/** The terms from `from` up to, but without, `to`, in the order of JavaScript's `<`. */
export interface TermRange {
  from: string
  to: string
  /** Narrows the range term by term, which is several times slower than reading it whole. */
  accepts?: (term: string) => boolean
}

export function singleTerm(term: string): TermRange {
  return { from: term, to: `${term}\0` }
}

/** `prefix` must hold a character other than U+FFFF. */
export function prefixRange(prefix: string): TermRange {
  let last = prefix.length - 1
  while (prefix.charCodeAt(last) === 0xffff) last--
  return { from: prefix, to: prefix.slice(0, last) + String.fromCharCode(prefix.charCodeAt(last) + 1) }
}
