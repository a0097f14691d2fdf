/** Puts a document's chunks back together as Markdown. */
import type { Span } from '../wire/search.ts'

export interface Joinable {
  text: string
  headings?: readonly string[]
}

/** Where a chunk's own text stands in the joined text. */
export interface JoinedChunk extends Span {
  /** Where the headings that open it start, or `start` if there are none. */
  headingStart: number
  /** How much of its beginning was left out: the fence or table header that it repeats. */
  skipped: number
}

/** A block is cut only if it fills most of a chunk, so two shorter ones were written apart. */
const CUT_BLOCK_CHARS_MIN = 360
const OPENING_FENCE = /^(`{3,}|~{3,})[^\n]*\n/
const TABLE_HEADER = /^\|[^\n]*\n[|:-]+\n/
const ITEM_OR_ROW = /^ *(?:-|\d+\.|\|) /

export function sameHeadings({ headings: some = [] }: Joinable, { headings: other = [] }: Joinable): boolean {
  return some.length === other.length && some.every((heading, at) => heading === other[at])
}

/** The closing fence of `before` and the opening line of `after`, if one code block was cut between them. */
export function cutCode(before: Joinable, after: Joinable): { closing: string; opening: string } | undefined {
  const [opening, fence] = OPENING_FENCE.exec(after.text) ?? []
  const closing = `\n${fence}`
  if (opening === undefined || !before.text.endsWith(closing) || !sameHeadings(before, after))
    return undefined
  const body = `\n${before.text.slice(0, -closing.length)}`
  const openedAt = body.lastIndexOf(closing)
  const chars = body.length - openedAt + after.text.indexOf(closing)
  return body.startsWith(opening, openedAt + 1) && chars >= CUT_BLOCK_CHARS_MIN
    ? { closing, opening }
    : undefined
}

function repeatedHeader(before: Joinable, after: Joinable): string | undefined {
  const header = TABLE_HEADER.exec(after.text)?.[0]
  const lastBlock = before.text.slice(before.text.lastIndexOf('\n\n') + 1).trimStart()
  return header !== undefined && lastBlock.startsWith(header) ? header : undefined
}

function headingLines({ headings = [] }: Joinable, { headings: above = [] }: Joinable): string {
  const changedAt = headings.findIndex((heading, at) => heading !== above[at])
  if (changedAt === -1) return ''
  return headings
    .map((heading, at) => (at < changedAt ? '' : `${'#'.repeat(Math.min(6, at + 1))} ${heading}\n\n`))
    .join('')
}

/** Headings are written where they change from `headingsBefore`. Cut code blocks and tables are one again. */
export function joinChunks(
  chunks: readonly Joinable[],
  headingsBefore: readonly string[] = [],
): { text: string; places: JoinedChunk[] } {
  const parts: string[] = []
  const places: JoinedChunk[] = []
  let length = 0
  for (const [at, chunk] of chunks.entries()) {
    const before = chunks[at - 1] ?? { text: '', headings: headingsBefore }
    const heading = headingLines(chunk, before)
    const repeated =
      heading === '' ? (cutCode(before, chunk)?.opening ?? repeatedHeader(before, chunk)) : undefined
    const lastLine = before.text.slice(before.text.lastIndexOf('\n') + 1)
    const continuesList =
      heading === '' &&
      !TABLE_HEADER.test(chunk.text) &&
      [lastLine, chunk.text].every((line) => ITEM_OR_ROW.test(line))
    const gap = at === 0 ? '' : repeated !== undefined || continuesList ? '\n' : '\n\n'
    const closing = (chunks[at + 1] && cutCode(chunk, chunks[at + 1])?.closing) ?? ''
    const skipped = repeated?.length ?? 0
    const own = chunk.text.slice(skipped, chunk.text.length - closing.length)
    const headingStart = length + gap.length
    const start = headingStart + heading.length
    length = start + own.length
    parts.push(gap, heading, own)
    places.push({ headingStart, start, end: length, skipped })
  }
  return { text: parts.join(''), places }
}
