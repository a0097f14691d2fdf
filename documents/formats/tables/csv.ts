import { pipeline, Readable } from 'node:stream'
import { CsvError, type Options, parse } from 'csv-parse'
import { type Extraction, type ExtractOptions, unreadable } from '../extracted.ts'
import { type FileText, HELD_CHARS_MAX } from '../file-text.ts'
import { type CsvRow, detectDialect } from './csv-dialect.ts'
import { findHeader, type Row } from './header.ts'
import { extractTable } from './table.ts'

const SAMPLE_CHARS = 256 * 1024

function toRow({ record, info: { lines } }: CsvRow): Row {
  const firstLine = lines - record.join('').split('\n').length + 1
  return { cells: record.map((cell) => cell.trim()), firstLine, line: lines }
}

/** Rows come in order up to a fault, which is then thrown. A plain stream error would discard those still buffered. */
async function* rowsOf(file: FileText, dialect: Options): AsyncGenerator<Row> {
  const parser = parse({ ...dialect, max_record_size: HELD_CHARS_MAX, skip_records_with_error: true })
  parser.on('skip', (error: CsvError) => parser.push(error))
  let lastLine = 0
  for await (const row of pipeline(Readable.from(file.stream()), parser, () => undefined)) {
    if (row instanceof CsvError) {
      const fault = row.code === 'CSV_QUOTE_NOT_CLOSED' ? 'opens a quote that is never closed' : 'is too long'
      throw unreadable(`the row after line ${lastLine} ${fault}, so the rest cannot be read`, row)
    }
    lastLine = row.info.lines
    yield toRow(row)
  }
}

export async function* extractCsv(
  file: FileText,
  usualDelimiter: string,
  options: ExtractOptions,
): AsyncGenerator<Extraction> {
  const start = detectDialect(await file.head(SAMPLE_CHARS), usualDelimiter, options)
  if (start === undefined) return
  const { dialect } = start
  const sample = start.rows.map(toRow)
  const rows = (): AsyncGenerator<Row> => rowsOf(file, dialect)
  const delimiter = String(dialect.delimiter)
  yield* extractTable({ header: findHeader(sample, options), sample, rows, delimiter }, options)
}
