import { pipeline, Readable } from 'node:stream'
import { CsvError, type Options, parse } from 'csv-parse'
import type { JsonValue } from '../../shared/wire/filter.ts'
import { collapseSpace } from '../chunking/block.ts'
import { assignRoles, type Roles } from './columns.ts'
import { type CsvRow, detectLayout } from './csv-layout.ts'
import { CellValues } from './csv-values.ts'
import {
  type ColumnNames,
  type Extracted,
  type Extraction,
  type ExtractOptions,
  unreadable,
} from './extracted.ts'
import { type FileText, HELD_CHARS_MAX } from './file-text.ts'
import { extractRecord, recordDocument } from './record.ts'
import { takeRegions } from './regions.ts'

const SAMPLE_CHARS = 256 * 1024
const LABEL_CHARS_MAX = 120

/** A row without either is empty, or a rule drawn across the table. */
const LETTER_OR_DIGIT = /[\p{L}\p{N}\p{So}]/u

interface Table {
  names: string[]
  columns: ColumnNames
  roles: Roles
  delimiter: string
  values: CellValues
}

function columnName(cell: string): string {
  return collapseSpace(cell).normalize('NFC').toLowerCase()
}

function columnNames(header: string[]): string[] {
  const names = header.map((cell, index) => columnName(cell) || `column ${index + 1}`)
  const seen = new Set<string>()
  for (const name of names) {
    if (seen.has(name)) throw unreadable(`the column "${name}" appears twice in its header; rename one`)
    seen.add(name)
  }
  return names
}

function rowDocument(cells: string[], { names, columns, roles, delimiter, values }: Table): Extracted {
  if (cells.slice(names.length).some((cell) => cell !== '')) {
    const remedy = `put quotes around a cell that holds ${JSON.stringify(delimiter)}`
    throw unreadable(`it has ${cells.length} cells but the header has ${names.length}; ${remedy}`)
  }
  const fields = new Map(names.map((name, index) => [name, cells[index] ?? '']))
  // A row cannot leave a column out, so an empty cell is how it sets no limit.
  if (fields.get('regions') === '') fields.delete('regions')
  const regions = takeRegions(fields, columns)
  const typed = (name: string): JsonValue => values.valueOf(fields.get(name) ?? '', names.indexOf(name))
  const document = { ...recordDocument(fields, roles, typed), regions }
  if (values.ambiguous) {
    const { column, cell } = values.ambiguous
    document.warning = `${cell} in "${names[column]}" may mark decimals or thousands, so filters see such cells as text`
  }
  // The parser leaves the opening quote on a cell whose closing quote is not followed by a delimiter.
  const swollen = cells.find(
    (cell) => /^"[^"\n]*\n/.test(cell) && cell.split('\n')[1].split(delimiter).length === names.length,
  )
  if (swollen && names.length > 1) document.warning = 'a stray quote may have joined several rows into one'
  if (document.title || roles.text.length > 0) return document
  // A row of figures is known by its first label.
  const isLabel = (cell: string): boolean => /\p{L}/u.test(cell) && cell.length <= LABEL_CHARS_MAX
  return { ...document, title: cells.find((cell) => cell !== document.id && isLabel(cell)) }
}

/** Rows come in order up to a fault, which is then thrown. A plain stream error would discard those still buffered. */
async function* rowsOf(file: FileText, dialect: Options): AsyncGenerator<CsvRow> {
  const parser = parse({ ...dialect, max_record_size: HELD_CHARS_MAX, skip_records_with_error: true })
  parser.on('skip', (error: CsvError) => parser.push(error))
  let lastLine = 0
  for await (const row of pipeline(Readable.from(file.stream()), parser, () => undefined)) {
    if (row instanceof CsvError) {
      const fault = row.code === 'CSV_QUOTE_NOT_CLOSED' ? 'opens a quote that is never closed' : 'is too long'
      throw unreadable(`the row after line ${lastLine} ${fault}, so the rest cannot be read`, row)
    }
    lastLine = row.info.lines
    yield row
  }
}

/** One document per row. */
export async function* extractCsv(
  file: FileText,
  usualDelimiter: string,
  options: ExtractOptions,
): AsyncGenerator<Extraction> {
  const layout = detectLayout(await file.head(SAMPLE_CHARS), usualDelimiter, options)
  if (layout === undefined) return
  const names = columnNames(layout.header)
  const { columns = {} } = options
  const roles = assignRoles(names, columns)
  const headerNames = layout.header.map(columnName)
  const delimiter = String(layout.dialect.delimiter)
  const values = new CellValues(layout.firstRows, names.length, delimiter)
  const table = { names, columns, roles, delimiter, values }
  let ordinal = 0
  for await (const { record, info } of rowsOf(file, layout.dialect)) {
    const cells = record.map((cell) => cell.trim())
    const repeatsHeader = headerNames.every((name, index) => name === columnName(cells[index] ?? ''))
    if (info.lines <= layout.headerLine || repeatsHeader || !LETTER_OR_DIGIT.test(cells.join(''))) continue
    ordinal += 1
    const label = `line ${info.lines - record.join('').split('\n').length + 1}`
    yield extractRecord({ ordinal, label }, () => rowDocument(cells, table))
  }
}
