import type { Span } from '../../wire/search.ts'

/** About two lines of a results page. */
const SNIPPET_CHARS = 160
const LEAD_CHARS = 30

/** A chunk's text without the Markdown that holds its code, lists and tables. */
function plainText(text: string): string {
  return text
    .replace(/^[ \t]*(?:`{3,}|~{3,}).*$|^[ \t]*\|[-:| \t]+\|[ \t]*$/gm, '')
    .replace(
      /^[ \t]*\|(.*)\|[ \t]*$/gm,
      (_, row: string) => `${row.replace(/ ?(?<!\\)\| ?/g, ' · ').replaceAll('\\|', '|')};`,
    )
    .replace(/^[ \t]*(?:[-*+]|\d+[.)]|>+|#{1,6}) /gm, '')
    .replace(/(`+)([^`\n]+)\1/g, '$2')
    .replace(/\s+/g, ' ')
    .replaceAll(' ;', ';')
    .trim()
}

/** The stretch of a chunk with the most different matches, cut between words. */
export function snippetOf(
  chunk: string,
  spansIn: (text: string) => Span[],
): { text: string; highlights: Span[] } {
  const plain = plainText(chunk)
  const spans = spansIn(plain)
  const wordsFrom = ({ start }: Span): number => {
    const within = spans.filter(
      (span) => span.start >= start && span.end <= start + SNIPPET_CHARS - LEAD_CHARS,
    )
    return new Set(within.map((span) => plain.slice(span.start, span.end).toLowerCase())).size
  }
  const first =
    spans.reduce((best, span) => (wordsFrom(span) > wordsFrom(best) ? span : best), spans[0])?.start ?? 0
  const from = Math.max(0, Math.min(first - LEAD_CHARS, plain.length - SNIPPET_CHARS))
  const afterSpace = plain.indexOf(' ', from) + 1
  const start = from > 0 && afterSpace > 0 && afterSpace <= first ? afterSpace : from
  const lastSpace = plain.lastIndexOf(' ', start + SNIPPET_CHARS)
  const isCut = start + SNIPPET_CHARS < plain.length
  const end = isCut && lastSpace > start + SNIPPET_CHARS / 2 ? lastSpace : start + SNIPPET_CHARS
  const opening = start > 0 ? '…' : ''
  const shift = opening.length - start
  return {
    text: `${opening}${plain.slice(start, end)}${isCut ? '…' : ''}`.toWellFormed(),
    highlights: spans
      .filter((span) => span.start >= start && span.end <= end)
      .map((span) => ({ start: span.start + shift, end: span.end + shift })),
  }
}
