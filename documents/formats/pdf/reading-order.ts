/** Most programs draw a page in the order that it is read. That order is kept, except where the layout contradicts it. */

import { type Cell, isRightToLeft, type Line, withCells } from './lines.ts'
import { columnsOf, overlap, rowCountAt, type Span } from './tables.ts'

/** In units of the font's size. */
const BLOCK_PITCH_MAX = 1.8
const PROSE_CHARS_MIN = 20
/** Ordering takes the square of their number, and a page with more is a figure. */
const BLOCKS_MAX = 400

/** Lines that follow each other down the page. */
interface Block extends Span {
  lines: Line[]
  top: number
  bottom: number
}

/** Its lines fill the column, and its sentences run on from one to the next. A table's cells do neither. */
function isProse(lines: Cell[]): boolean {
  const width = Math.max(...lines.map(({ left, right }) => right - left))
  const runsOn = ({ text, left, right }: Cell, at: number): boolean =>
    text.length >= PROSE_CHARS_MIN &&
    right - left > 0.7 * width &&
    !/^[\p{Lu}\d]/u.test(lines[at + 1]?.text ?? 'A')
  // Entries that all begin in lower case are a list.
  const hasSentences = lines.some(({ text }) => /[.!?。؟](?: |$)/.test(text))
  return lines.length >= 2 && hasSentences && lines.filter(runsOn).length >= (lines.length - 1) * 0.4
}

/** Columns of prose that were drawn across the page, a line of each at a time, come one after the other. */
function partColumns(lines: Line[]): Line[] {
  const parted: Line[] = []
  for (let at = 0; at < lines.length; ) {
    const rows = lines.slice(at, at + Math.max(rowCountAt(lines, at), 1))
    at += rows.length
    const columns = columnsOf(rows.flatMap(({ cells }) => cells)).map((column) =>
      rows.flatMap((row) =>
        row.cells.filter((cell) => overlap(cell, column)).map((cell) => withCells(row, [cell])),
      ),
    )
    if (rows.length < 3 || !columns.every(isProse)) parted.push(...rows)
    else parted.push(...(isRightToLeft(rows[0].text) ? columns.reverse() : columns).flat())
  }
  return parted
}

function blockOf(lines: Line[]): Block {
  const [left, right] = [
    Math.min(...lines.map((line) => line.left)),
    Math.max(...lines.map((line) => line.right)),
  ]
  return { lines, left, right, top: lines[0].y, bottom: lines[lines.length - 1].y }
}

function toBlocks(lines: Line[]): Block[] {
  const groups: Line[][] = []
  for (let at = 0; at < lines.length; ) {
    const [previous, line] = [lines[at - 1], lines[at]]
    const pitch = previous ? (previous.y - line.y) / line.fontSize : 0
    if (pitch <= 0 || pitch > BLOCK_PITCH_MAX || !overlap(previous, line)) groups.push([])
    const count = Math.max(rowCountAt(lines, at), 1)
    groups.at(-1)?.push(...lines.slice(at, at + count))
    at += count
  }
  return groups.map(blockOf)
}

/** A table that was drawn a column at a time gets its rows back. */
function joinColumns(blocks: Block[]): Block[] {
  const joined: Block[] = []
  for (const block of blocks) {
    const last = joined.at(-1)
    const rowOf = (line: Line): Line | undefined => last?.lines.find(({ y }) => Math.abs(y - line.y) < 1)
    const isShort = (lines: Line[]): boolean =>
      lines.every(({ cells }) => cells.every(({ text }) => text.length < PROSE_CHARS_MIN))
    const isColumn =
      last &&
      block.lines.length > 2 &&
      block.left > last.right &&
      isShort(block.lines) &&
      !isProse(last.lines)
    if (isColumn && block.lines.every(rowOf)) {
      const beside = (row: Line): Cell[] => block.lines.find((line) => rowOf(line) === row)?.cells ?? []
      joined[joined.length - 1] = blockOf(
        last.lines.map((row) => withCells(row, [...row.cells, ...beside(row)])),
      )
    } else joined.push(block)
  }
  return joined
}

export function inReadingOrder(drawn: Line[]): Line[] {
  const blocks = toBlocks(partColumns(drawn))
  if (blocks.length > BLOCKS_MAX) return drawn
  const isBackwards = isRightToLeft(drawn.map(({ text }) => text).join(''))
  const prose = new Set(blocks.filter(({ lines }) => isProse(lines)))
  const comesBefore = (a: Block, b: Block): boolean => {
    if (overlap(a, b)) return a.bottom > b.top
    const areSideBySide = prose.has(a) && prose.has(b) && a.top > b.bottom && b.top > a.bottom
    return areSideBySide && a.left < b.left !== isBackwards
  }
  const waiting = new Set(joinColumns(blocks))
  const ordered: Line[] = []
  function place(block: Block): void {
    if (!waiting.delete(block)) return
    for (const other of waiting) if (comesBefore(other, block)) place(other)
    ordered.push(...block.lines)
  }
  for (const block of waiting) place(block)
  return ordered
}
