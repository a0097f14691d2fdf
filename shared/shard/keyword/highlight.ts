import type { Span } from '../../wire/search.ts'
import { analyse } from './analyser.ts'
import { parseKeywordQuery } from './keyword-query.ts'

export interface HighlightOptions {
  /** Whether the query's last word may be unfinished. */
  prefix?: boolean
}

/** Where `text` has what keyword search would match for `query`: in order, and never overlapping. */
export function highlight(text: string, query: string, options: HighlightOptions = {}): Span[] {
  return highlighter(query, options)(text)
}

/** `highlight` for many texts, reading the query once. */
export function highlighter(query: string, options: HighlightOptions = {}): (text: string) => Span[] {
  const clauses = parseKeywordQuery(query, options)
  const terms = new Set(clauses.flatMap((clause) => clause.terms))
  const prefixes = clauses.flatMap((clause) => clause.prefix ?? [])
  return (text) => {
    const found = analyse(text).filter(
      ({ term }) => terms.has(term) || prefixes.some((prefix) => term.startsWith(prefix)),
    )
    const spans: Span[] = []
    for (const { start, end } of found.sort((a, b) => a.start - b.start)) {
      const last = spans.at(-1)
      if (last && start <= last.end) last.end = Math.max(last.end, end)
      else spans.push({ start, end })
    }
    return spans
  }
}
