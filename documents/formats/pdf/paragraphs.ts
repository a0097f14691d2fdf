import { commonest, type Line } from './lines.ts'
import { inReadingOrder } from './reading-order.ts'
import { rowCountAt, toRows } from './tables.ts'

/** `level` is set for a heading that the PDF's tags name. A table has the lines of each cell of each row. */
export type Paragraph = { lines: Line[]; level?: number } | { rows: Line[][][] }

/** In units of the font's size. */
const LINE_PITCH_TOLERANCE = 0.25

const NUMBERED = /^(?:\d{1,2}[.)]|\(?[a-z]\)) /
export const BULLET = /^[•◦▪‣●■\uf0b7\uf0a7]\s*/

/** The usual distance between lines of body text, in units of its size. */
export function linePitchOf(pages: Line[][], bodySize: number): number {
  const pitches = pages.flatMap((lines) =>
    lines.slice(1).map((line, index) => (lines[index].y - line.y) / bodySize),
  )
  return commonest(pitches.filter((pitch) => pitch > 0.8).map((pitch) => [Number(pitch.toFixed(1)), 1])) ?? 1
}

/** For a page without tags. */
export function inferParagraphs(drawn: Line[], linePitch: number): Paragraph[] {
  const lines = inReadingOrder(drawn)
  const paragraphs: Paragraph[] = []
  for (let at = 0; at < lines.length; ) {
    const [previous, line, open] = [lines[at - 1], lines[at], paragraphs.at(-1)]
    const rows = lines.slice(at, at + rowCountAt(lines, at))
    at += Math.max(rows.length, 1)
    const pitch = ((previous?.y ?? 0) - line.y) / line.fontSize
    // A jump up the page is the next column, which may go on in mid-sentence.
    const isNextLine = pitch < -1 ? /^\p{Ll}/u.test(line.text) : pitch <= linePitch + LINE_PITCH_TOLERANCE
    const isItem =
      BULLET.test(line.text) ||
      (open && 'lines' in open && [open.lines[0], line].every(({ text }) => NUMBERED.test(text)))
    const goesOn = isNextLine && previous?.fontSize === line.fontSize && !isItem
    if (rows.length > 0) paragraphs.push({ rows: toRows(rows) })
    else if (goesOn && open && 'lines' in open) open.lines.push(line)
    else paragraphs.push({ lines: [line] })
  }
  return paragraphs
}
