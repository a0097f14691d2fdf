import { type Info, type Options, parse } from 'csv-parse/sync'
import { isKeyColumn } from './columns.ts'
import { type ExtractOptions, unreadable } from './extracted.ts'

const DELIMITERS = [',', ';', '\t', '|']
const SAMPLE_ROWS = 200
const PREAMBLE_ROWS_MAX = 20

export interface CsvRow {
  record: string[]
  info: Info
}

export interface CsvLayout {
  dialect: Options
  /** The line that the header ends on. */
  headerLine: number
  header: string[]
  firstRows: string[][]
}

interface Parse {
  dialect: Options
  rows: CsvRow[]
  width: number
  /** The share of rows that have `width` cells; 0 for a single column, which every delimiter yields. */
  regularity: number
}

function commonestLargest(counts: number[]): number {
  const frequency = (count: number): number => counts.filter((other) => other === count).length
  return counts.toSorted((a, b) => frequency(b) - frequency(a) || b - a)[0] ?? 0
}

/** `a, "b, c"`: a space before a quote is common, and `ltrim` would eat the tabs of empty cells. */
function readSample(sample: string, delimiter: string, quote: '"' | false): Parse {
  const dialect: Options = {
    delimiter,
    quote,
    record_delimiter: '\n',
    ltrim: delimiter !== '\t',
    relax_quotes: true,
    relax_column_count: true,
    skip_empty_lines: true,
    info: true,
  }
  // The sample may end inside a quoted cell.
  const parsed = parse(sample, {
    ...dialect,
    to: SAMPLE_ROWS,
    skip_records_with_error: true,
  }) as unknown as CsvRow[]
  const rows = parsed.filter(({ record }) => record.some((cell) => cell.trim() !== ''))
  const widths = rows.map(({ record }) => record.length).filter((width) => width > 1)
  const width = commonestLargest(widths)
  const regularity = widths.filter((other) => other === width).length / Math.max(rows.length, 1)
  return { dialect, rows, width, regularity }
}

/** Papa Parse's guess and csv-parse's `delimiter_auto` both split a single column, and miss `|` under a title. */
function readBest(sample: string, usual: string, options: ExtractOptions): Parse {
  const named = options.delimiter ?? /^"?sep=(.)"?\n/i.exec(sample)?.[1]
  const delimiters = named === undefined ? new Set([usual, ...DELIMITERS]) : [named]
  const parses = [...delimiters].map((delimiter) => readSample(sample, delimiter, '"'))
  // Many programs write tab-separated files with no quoting at all. There, a stray quote swallows rows.
  const quoted = parses.find(({ dialect }) => dialect.delimiter === '\t')
  if (quoted) {
    const unquoted = readSample(sample, '\t', false)
    const losesRows = quoted.rows.length < unquoted.rows.length || quoted.rows.some(spansLines)
    if (losesRows && unquoted.regularity >= quoted.regularity) parses[parses.indexOf(quoted)] = unquoted
    else parses.push(unquoted)
  }
  const score = ({ rows, regularity, width }: Parse): number => {
    const hasKey = rows.some(
      ({ record }) => record.length > 1 && record.some((cell) => isKeyColumn(cell, {})),
    )
    return Number(hasKey) + regularity + Math.min(width, 10) / 1000
  }
  const [best] = parses.toSorted((a, b) => score(b) - score(a))
  const isOneColumn = named === undefined && !best.rows.slice(0, PREAMBLE_ROWS_MAX).some(isSplit)
  const opensWithText = best.rows[0]?.record.length === 1 && isKeyColumn(best.rows[0].record[0], {})
  // In a single column, a comma is only a comma.
  return isOneColumn || opensWithText || score(best) < 0.3 ? readSample(sample, '\0', '"') : best
}

function spansLines({ record }: CsvRow): boolean {
  return record.some((cell) => cell.includes('\n'))
}

function isSplit({ record }: CsvRow): boolean {
  return record.length > 1
}

function isNumber(cell: string): boolean {
  return /^[-+]?[\d.,]*\d%?$/.test(cell.trim()) && !/^(?:19|20)\d\d$/.test(cell.trim())
}

/** Titles and notes above the header are narrower than the table. */
function findHeader(rows: CsvRow[], options: ExtractOptions): CsvRow | undefined {
  const { headerLine, columns = {} } = options
  if (headerLine !== undefined) return rows.find(({ info }) => info.lines >= headerLine)

  const extent = ({ record }: CsvRow): number => record.findLastIndex((cell) => cell.trim() !== '') + 1
  const filled = ({ record }: CsvRow): string[] => record.filter((cell) => cell.trim() !== '')
  const extents = rows.map(extent)
  const tableExtent = commonestLargest(
    extents.some((cells) => cells > 1) ? extents.filter((cells) => cells > 1) : [1],
  )
  const candidates = rows
    .slice(0, PREAMBLE_ROWS_MAX)
    .filter((row) => filled(row).length >= Math.min(tableExtent, 2))
  const namesKey = (row: CsvRow): boolean =>
    row.record.some((cell) => isKeyColumn(cell, columns)) && !row.record.some(isNumber)
  const isWide = (row: CsvRow): boolean => extent(row) >= tableExtent && filled(row).length >= tableExtent / 2
  const keyed = candidates.find(namesKey)
  const wide = candidates.find(isWide)
  // Under a header that is wider than any note, one cell that says "text" is data. Two such cells are a header.
  const keys = new Set(keyed?.record.filter((cell) => isKeyColumn(cell, columns)))
  const keyedIsData = keyed && wide && wide.info.lines < keyed.info.lines && tableExtent > 2 && keys.size < 2
  const header = keyedIsData ? wide : (keyed ?? wide)
  const number = header?.record.find(isNumber)
  if (number === undefined) return header
  throw unreadable(
    `line ${header?.info.lines} should name the columns, but holds the number ${number.trim()}; ` +
      'add a header, or point to it with --header-line',
  )
}

/** Finds the delimiter and the header from the start of a file. Undefined if it holds no rows. */
export function detectLayout(
  sample: string,
  usualDelimiter: string,
  options: ExtractOptions,
): CsvLayout | undefined {
  const { dialect, rows } = readBest(sample, usualDelimiter, options)
  if (!/[^\s,;|"]/.test(sample)) return undefined
  const header = findHeader(rows, options)
  if (header === undefined)
    throw unreadable('no header was found in its first lines; point to it with --header-line')
  const firstRows = rows.slice(rows.indexOf(header) + 1).map(({ record }) => record)
  return { dialect, headerLine: header.info.lines, header: header.record, firstRows }
}
