import type { JsonValue } from '../../../shared/wire/filter.ts'
import { assignRoles, type Roles } from '../columns.ts'
import { ambiguousDateWarning } from '../dates.ts'
import {
  type ColumnNames,
  type Extracted,
  type Extraction,
  type ExtractOptions,
  unreadable,
} from '../extracted.ts'
import { extractRecord, recordDocument } from '../record.ts'
import { takeRegions } from '../regions.ts'
import { CellValues } from './cell-values.ts'
import { DateColumns } from './date-columns.ts'
import { columnName, type Header, type Row } from './header.ts'
import { lostFormatWarnings } from './lost-formats.ts'

const LABEL_CHARS_MAX = 120

/** A row without either is empty, or a rule drawn across the table. */
const LETTER_OR_DIGIT = /[\p{L}\p{N}\p{So}]/u

/** A CSV file, which has a `delimiter`, or a workbook's `sheet`. */
export interface Table {
  header: Header
  sample: Row[]
  /** From the top, each time. */
  rows(): AsyncIterable<Row> | Iterable<Row>
  delimiter?: string
  sheet?: string
}

interface Columns {
  names: string[]
  named: ColumnNames
  roles: Roles
  values: CellValues
  dates: DateColumns
  lostFormats: string[]
  /** The warning about a column's first doubtful cell, which stands for its later ones too. */
  doubts: Map<string, string>
}

/** The parser leaves the opening quote on a cell whose closing quote is not followed by a delimiter. */
function hasSwallowedRows(cells: string[], delimiter: string, width: number): boolean {
  const isSwollen = (cell: string): boolean =>
    /^"[^"\n]*\n/.test(cell) && cell.split('\n')[1].split(delimiter).length === width
  return width > 1 && cells.some(isSwollen)
}

function rowDocument(
  row: Row,
  { names, named, roles, values, dates, lostFormats, doubts }: Columns,
  { delimiter }: Table,
): Extracted {
  const { cells } = row
  if (cells.slice(names.length).some((cell) => cell !== '')) {
    const remedy = delimiter
      ? `put quotes around a cell that holds ${JSON.stringify(delimiter)}`
      : 'name every column'
    throw unreadable(`it has ${cells.length} cells but the header has ${names.length}; ${remedy}`)
  }
  const fields = new Map(names.map((name, index) => [name, cells[index] ?? '']))
  if (fields.get('regions') === '' && row.struck?.[names.indexOf('regions')])
    throw unreadable('its "regions" is struck out; empty the cell to lift the limit, or name the regions')
  const link = roles.url && row.links?.[names.indexOf(roles.url)]
  if (roles.url && link) fields.set(roles.url, link)
  // A row cannot leave a column out, so an empty cell is how it sets no limit.
  if (fields.get('regions') === '') fields.delete('regions')
  const regions = takeRegions(fields, named)
  const warnings = [...lostFormats]
  const typed = (name: string): JsonValue => {
    const column = names.indexOf(name)
    const cell = cells[column] ?? ''
    const known = row.values?.[column] ?? dates.read(cell, column)
    const warn = (warning: string): void => {
      const first = doubts.get(name) ?? warning
      doubts.set(name, first)
      warnings.push(first)
    }
    if (known === null) warn(ambiguousDateWarning(cell, name))
    return known ?? values.valueOf(cell, column, warn)
  }
  const document = { ...recordDocument(fields, roles, typed), regions, warnings }
  if (delimiter && hasSwallowedRows(cells, delimiter, names.length))
    warnings.push('a stray quote may have joined several rows into one')
  if (document.title || roles.text.length > 0) return document
  // A row of figures is known by its first label.
  const isLabel = (cell: string): boolean => /\p{L}/u.test(cell) && cell.length <= LABEL_CHARS_MAX
  return { ...document, title: cells.find((cell) => cell !== document.id && isLabel(cell)) }
}

/** One document per row. */
export async function* extractTable(table: Table, options: ExtractOptions): AsyncGenerator<Extraction> {
  const { header, sheet } = table
  const { names } = header
  const headerCells = header.row.cells.map(columnName)
  const isData = ({ cells, line }: Row): boolean =>
    line > header.row.line &&
    LETTER_OR_DIGIT.test(cells.join('')) &&
    !headerCells.every((name, index) => name === columnName(cells[index] ?? ''))

  const sample = table.sample.filter(isData)
  const dates = new DateColumns(sample, names, options.dateOrder)
  try {
    if (dates.needsEveryRow) for await (const row of table.rows()) dates.learn(row)
  } catch {
    // The second reading meets the same fault, after the rows that come before it.
  }
  const { columns: named = {} } = options
  const values = new CellValues(
    sample.map(({ cells }) => cells),
    names,
    table.delimiter,
  )
  const roles = assignRoles(names, named)
  const lostFormats = lostFormatWarnings(sample, names, roles)
  const columns: Columns = { names, named, roles, values, dates, lostFormats, doubts: new Map() }
  let ordinal = 0
  for await (const row of table.rows()) {
    if (!isData(row)) continue
    ordinal += 1
    const label = sheet === undefined ? `line ${row.firstLine}` : `sheet "${sheet}", row ${row.line}`
    yield extractRecord({ ordinal, label, sheet }, () => rowDocument(row, columns, table))
  }
}
