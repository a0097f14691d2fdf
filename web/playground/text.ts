import type { Citation } from '../../shared/wire/answer.ts'
import type { Span } from '../../shared/wire/search.ts'

/** Code comes first, so that a subscript in it is not taken for a citation. */
const CODE_OR_CITATION = /```[\s\S]*?(?:```|$)|`([^`\n]+)`|\[(\d+(?:, ?\d+)*)\]/g

export type AnswerPiece = { text: string; isCode?: boolean } | { citation: number }

/** `citations` come with the whole answer, and tell a source's number from a value or a subscript. */
export function answerPieces(
  answer: string,
  sourceNumbers: ReadonlySet<number>,
  citations?: readonly Citation[],
): AnswerPiece[] {
  const pieces: AnswerPiece[] = []
  let at = 0
  for (const { 0: whole, 1: inlineCode, 2: list, index } of answer.matchAll(CODE_OR_CITATION)) {
    const numbers = list?.split(',').map(Number)
    if (numbers?.some((number) => !sourceNumbers.has(number))) continue
    if (numbers && citations?.every(({ start }) => start !== index)) continue
    pieces.push({ text: answer.slice(at, index) })
    if (numbers) pieces.push(...numbers.map((citation) => ({ citation })))
    else pieces.push({ text: inlineCode ?? whole, isCode: true })
    at = index + whole.length
  }
  return [...pieces, { text: answer.slice(at) }]
}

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

/** A document's `url` is its writer's own. A relative one would lead to this edge, which has no such page. */
export function webLink(url: string | undefined): string | undefined {
  return url !== undefined && /^https?:\/\//i.test(url) && URL.canParse(url) ? new URL(url).href : undefined
}

export function duration(ms: number): string {
  if (ms >= 1000) return `${(ms / 1000).toFixed(2)} s`
  return ms < 1 ? '<1 ms' : `${Math.round(ms)} ms`
}
