import type { Span } from '../../wire/search.ts'
import { analyse } from './analyser.ts'
import { type Clause, parseKeywordQuery } from './keyword-query.ts'
import { detectLanguage, ENGLISH } from './languages.ts'

export interface HighlightOptions {
  /** Whether the query's last word may be unfinished. */
  prefix?: boolean
  synonyms?: readonly string[]
}

/** Where `text` has what keyword search would match for `query`: in order, and never overlapping. */
export function highlight(text: string, query: string, options: HighlightOptions = {}): Span[] {
  return highlighter(query, options)(text)
}

/** `highlight` for many texts, reading the query once. */
export function highlighter(query: string, options: HighlightOptions = {}): (text: string) => Span[] {
  const byLanguage = new Map<string, Clause[]>()
  return (text) => {
    const language = detectLanguage(text) ?? ENGLISH
    const clauses = byLanguage.get(language) ?? parseKeywordQuery(query, { ...options, language })
    byLanguage.set(language, clauses)
    const matches = (term: string | undefined): boolean =>
      term !== undefined &&
      clauses.some(
        ({ terms, prefixes }) => terms.includes(term) || prefixes?.some((prefix) => term.startsWith(prefix)),
      )
    const found = analyse(text, language).filter(
      ({ term, plain, kind }) =>
        (kind !== 'stop' || language === ENGLISH) && (matches(term) || matches(plain)),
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
