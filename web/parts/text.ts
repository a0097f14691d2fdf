import type { Candidate, Span } from '../../shared/wire/search.ts'

/** The whole of `text`, in order, cut where the spans start and end. */
export function markedPieces(text: string, spans: readonly Span[]): { text: string; isMarked: boolean }[] {
  const pieces = []
  let at = 0
  for (const span of [...spans].sort((a, b) => a.start - b.start)) {
    const start = Math.max(at, span.start)
    const end = Math.max(start, span.end)
    pieces.push(
      { text: text.slice(at, start), isMarked: false },
      { text: text.slice(start, end), isMarked: true },
    )
    at = end
  }
  return [...pieces, { text: text.slice(at), isMarked: false }].filter((piece) => piece.text !== '')
}

/** A document's `url` is its writer's own, and may be anything. A relative one needs the `base` of its site. */
export function webLink(url: string | undefined, base?: string): string | undefined {
  try {
    const link = new URL(url ?? '', url ? base : undefined)
    return /^https?:$/.test(link.protocol) ? link.href : undefined
  } catch {
    return undefined
  }
}

/** The headings above a passage, less the one that only repeats the title, and its page. */
export function placeOf(
  { title, headings, page }: Pick<Candidate, 'title' | 'headings' | 'page'>,
  pageLabel = 'page {page}',
): string {
  const own = headings.filter(
    (heading, at) =>
      heading !== title &&
      !(at === 0 && title?.startsWith(`${heading} `) && /^ [|–—·-] /.test(title.slice(heading.length))),
  )
  return [...own, ...(page ? [pageLabel.replace('{page}', String(page))] : [])].join(' › ')
}
