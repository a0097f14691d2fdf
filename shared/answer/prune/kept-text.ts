import type { Span } from '../../wire/search.ts'

/** The spans that the fragments at the ascending places `kept` cover, neighbours joined. */
export function keptSpans(fragments: readonly Span[], kept: readonly number[]): Span[] {
  const spans: Span[] = []
  for (const [place, at] of kept.entries()) {
    const { start, end } = fragments[at]
    if (kept[place - 1] === at - 1) spans[spans.length - 1].end = end
    else spans.push({ start, end })
  }
  return spans
}

function gapMark(passage: string, before: Span, after: Span): string {
  const endsLine = /^[ \t]*[\r\n]/.test(passage.slice(before.end, after.start))
  const startsLine = /\n[ \t]*$/.test(passage.slice(before.end, after.start))
  // A mark between two rows would end the table.
  if (endsLine && startsLine && passage[before.end - 1] === '|' && passage[after.start] === '|') return '\n'
  if (/\n\s*\n/.test(passage.slice(before.end, after.start)) && endsLine && startsLine) return '\n\n…\n\n'
  return endsLine || startsLine ? '\n…\n' : ' … '
}

/** The kept parts of a passage, with an ellipsis wherever something was dropped between them. */
export function keptText(passage: string, kept: readonly Span[]): string {
  return kept
    .map(
      (span, at) =>
        (at > 0 ? gapMark(passage, kept[at - 1], span) : '') + passage.slice(span.start, span.end),
    )
    .join('')
}
