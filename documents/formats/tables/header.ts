import type { JsonValue } from '../../../shared/wire/filter.ts'
import { collapseSpace } from '../../chunking/block.ts'
import { isKeyColumn } from '../columns.ts'
import { type ExtractOptions, unreadable } from '../extracted.ts'

export const SAMPLE_ROWS = 200
export const PREAMBLE_ROWS_MAX = 20

export interface Row {
  /** As a reader sees them, trimmed. */
  cells: string[]
  /** What the cells hold, where the file says so. */
  values?: (JsonValue | undefined)[]
  /** By column, in a workbook: where a cell links to, and whether it is blank only because it is struck out. */
  links?: (string | undefined)[]
  struck?: boolean[]
  /** The lines that it starts and ends on. */
  firstLine: number
  line: number
}

export interface Header {
  row: Row
  names: string[]
}

export function commonestLargest(counts: number[]): number {
  const frequency = (count: number): number => counts.filter((other) => other === count).length
  return counts.toSorted((a, b) => frequency(b) - frequency(a) || b - a)[0] ?? 0
}

export function columnName(cell: string): string {
  return collapseSpace(cell).normalize('NFC').toLowerCase()
}

function isNumber(cell: string): boolean {
  return /^[-+]?[\d.,]*\d%?$/.test(cell) && !/^(?:19|20)\d\d$/.test(cell)
}

const extent = ({ cells }: Row): number => cells.findLastIndex((cell) => cell !== '') + 1
const filled = ({ cells }: Row): string[] => cells.filter((cell) => cell !== '')

/** Such a row has gaps, where a name spans several columns, and stands over a row of names that has none. */
function namesGroups(row: Row, [below, data]: Row[]): boolean {
  if (data === undefined || filled(below).length < extent(below) || below.cells.some(isNumber)) return false
  const hasGap = below.cells.some((cell, at) => at > 0 && cell !== '' && !row.cells[at])
  return hasGap && data.cells.some(isNumber)
}

/** Titles and notes above the header are narrower than the table. */
function headerRow(rows: Row[], { columns = {} }: ExtractOptions): Row | undefined {
  const extents = rows.map(extent)
  const tableExtent = commonestLargest(
    extents.some((cells) => cells > 1) ? extents.filter((cells) => cells > 1) : [1],
  )
  const candidates = rows
    .slice(0, PREAMBLE_ROWS_MAX)
    .filter((row) => filled(row).length >= Math.min(tableExtent, 2))
  const namesKey = ({ cells }: Row): boolean =>
    cells.some((cell) => isKeyColumn(cell, columns)) && !cells.some(isNumber)
  const isWide = (row: Row): boolean => extent(row) >= tableExtent && filled(row).length >= tableExtent / 2
  const keyed = candidates.find(namesKey)
  const wide = candidates.find(isWide)
  // Under a header that is wider than any note, one cell that says "text" is data. Two such cells are a header.
  const keys = new Set(keyed?.cells.filter((cell) => isKeyColumn(cell, columns)))
  const keyedIsData = keyed && wide && wide.line < keyed.line && tableExtent > 2 && keys.size < 2
  const header = keyedIsData ? wide : (keyed ?? wide)
  const after = header ? rows.slice(rows.indexOf(header) + 1) : []
  return header && namesGroups(header, after) ? after[0] : header
}

/** Q1 under 2023 and Q1 under 2024 are told apart by their groups. */
function namesOf({ cells }: Row, above: Row | undefined): string[] {
  const plain = cells.map((cell, index) => columnName(cell) || `column ${index + 1}`)
  const counts = new Map<string, number>()
  for (const name of plain) counts.set(name, (counts.get(name) ?? 0) + 1)
  let group = ''
  const seen = new Set<string>()
  return plain.map((own, index) => {
    group = above?.cells[index] || group
    const name = counts.get(own) === 1 ? own : columnName(`${group} ${own}`)
    if (seen.has(name)) throw unreadable(`the column "${own}" appears twice in its header; rename one`)
    seen.add(name)
    return name
  })
}

/** `rows` are a table's first, without empty ones. */
export function findHeader(rows: Row[], options: ExtractOptions): Header {
  const { headerLine } = options
  const row =
    headerLine === undefined ? headerRow(rows, options) : rows.find(({ line }) => line >= headerLine)
  if (row === undefined)
    throw unreadable('no header was found in its first lines; point to it with --header-line')
  const number = headerLine === undefined && row.cells.find(isNumber)
  if (number) {
    throw unreadable(
      `line ${row.line} should name the columns, but holds the number ${number}; ` +
        'add a header, or point to it with --header-line',
    )
  }
  return { row, names: namesOf(row, rows[rows.indexOf(row) - 1]) }
}
