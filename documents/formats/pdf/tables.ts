import { type Cell, isRightToLeft, type Line } from './lines.ts'

/** In units of the font's size. */
const ROW_PITCH_MAX = 3
const WRAP_PITCH_MAX = 1.4
/** More lines on their own are a column of prose. */
const CELL_LINES_MAX = 5

/** What stands before a list's entry or a numbered heading. */
const MARKER = /^(?:\(?(?:[\d.]+|\p{L}|[ivx]+)[.)]?|[^\p{L}\p{N}]+)$/u

export type Span = Pick<Cell, 'left' | 'right'>

export function overlap(a: Span, b: Span): boolean {
  return a.left < b.right && b.left < a.right
}

/** The strips of the page that the cells cover, from left to right. */
export function columnsOf(cells: Span[]): Span[] {
  const columns: Span[] = []
  for (const { left, right } of cells.toSorted((a, b) => a.left - b.left)) {
    const last = columns.at(-1)
    if (last && left < last.right) last.right = Math.max(last.right, right)
    else columns.push({ left, right })
  }
  return columns
}

/** The wide spaces of justified prose do not line up from one line to the next; those between columns do. */
function fittingCells(columns: Span[], cells: Cell[]): Cell[] {
  const crossed = (one: Span, others: Span[]): Span[] => others.filter((other) => overlap(one, other))
  return cells.filter((cell) => {
    const under = crossed(cell, columns)
    return under.length === 0 || (under.length === 1 && crossed(under[0], cells).length === 1)
  })
}

/** Whether `line` goes on with the row of `previous`: in the same cell, or at the top of the next. */
function continuesRow(previous: Line, line: Line): boolean {
  const pitch = (previous.y - line.y) / line.fontSize
  if (pitch < 0.5) return line.left > previous.right
  const last = previous.cells[previous.cells.length - 1]
  return line.cells.length === 1 && pitch < WRAP_PITCH_MAX && overlap(last, line) && /\p{L}/u.test(last.text)
}

/** How many lines from `start` on stand in columns. Fewer than two are no table. */
export function rowCountAt(lines: Line[], start: number): number {
  const isEntry = ({ cells }: Line): boolean => cells.length === 2 && MARKER.test(cells[0].text)
  const isFormula = /[=∈⊆→⇒⇔]/.test(lines[start].text)
  if (lines[start].cells.length < 2 || isEntry(lines[start]) || isFormula) return 0
  let columns = columnsOf(lines[start].cells)
  let [count, loneLines, bottom] = [0, 0, lines[start].y]
  for (let at = start + 1; at < lines.length; at++) {
    const [previous, line] = [lines[at - 1], lines[at]]
    const isNextCell = line.y >= previous.y && continuesRow(previous, line) && line.y < lines[start].y
    const fitting = fittingCells(columns, line.cells)
    // Further down, a cell may span columns.
    const fits = fitting.length === line.cells.length || (count > 0 && fitting.length * 2 > line.cells.length)
    if (!fits || !(isNextCell || line.y < previous.y) || bottom - line.y > ROW_PITCH_MAX * line.fontSize)
      break
    loneLines = line.cells.length > 1 || isNextCell ? 0 : loneLines + 1
    if (
      loneLines > CELL_LINES_MAX ||
      (loneLines > 0 && line.left < columns[0].right && line.right > columns[1].left)
    )
      break
    // A lone cell may be the text after the table, unless a row follows or it stands further in.
    if (loneLines === 0 || (count === at - start && line.left > columns[0].right)) count = at - start + 1
    bottom = Math.min(bottom, line.y)
    columns = columnsOf([...columns, ...fitting])
  }
  return count
}

/** The lines of each cell of each row. */
export function toRows(lines: Line[]): Line[][][] {
  const rows: Line[][][] = []
  for (const [at, line] of lines.entries()) {
    const cells = line.cells.map((cell) => [{ ...line, ...cell }])
    const row = at > 0 && continuesRow(lines[at - 1], line) ? rows[rows.length - 1] : undefined
    if (row === undefined) rows.push(cells)
    else if (line.left > lines[at - 1].right) row.push(...cells)
    else row[row.length - 1].push(line)
  }
  return rows
}

/** Puts each cell under its column, so that an empty cell shifts nothing. */
export function alignRows(rows: Cell[][]): string[][] {
  const widest = Math.max(...rows.map((row) => row.length))
  const whole = columnsOf(rows.flat())
  // A cell that spans columns would join them.
  const columns = whole.length >= widest ? whole : rows.filter((row) => row.length === widest)[0]
  const distance = (cell: Cell, { left, right }: Span): number =>
    Math.max(left - cell.left - 1, cell.left - right, 0)
  const grid = rows.map((row) => {
    if (row.length === columns.length) return row.map((cell) => cell.text)
    const texts = columns.map(() => '')
    for (const cell of row) {
      const distances = columns.map((column) => distance(cell, column))
      const at = distances.indexOf(Math.min(...distances))
      texts[at] = `${texts[at]} ${cell.text}`.trim()
    }
    return texts
  })
  // A name at the left of its column need not overlap the numbers at the right.
  for (let at = columns.length - 1; at > 0; at--) {
    const isSplit = grid[0][at] === '' && grid.every((row) => row[at] === '' || row[at - 1] === '')
    if (isSplit) for (const row of grid) row.splice(at - 1, 2, row[at - 1] + row[at])
  }
  return isRightToLeft(grid.join()) ? grid.map((row) => row.reverse()) : grid
}
