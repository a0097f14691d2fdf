import type { Span } from '../wire/search.ts'

function gapMark(passage: string, before: Span, after: Span): string {
  const endsLine = /^[ \t]*[\r\n]/.test(passage.slice(before.end, after.start))
  const startsLine = /\n[ \t]*$/.test(passage.slice(before.end, after.start))
  // A mark between two rows would end the table.
  if (endsLine && startsLine && passage[before.end - 1] === '|' && passage[after.start] === '|') return '\n'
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
