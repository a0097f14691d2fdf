import { type Info, type Options, parse } from 'csv-parse/sync'
import { isKeyColumn } from '../columns.ts'
import type { ExtractOptions } from '../extracted.ts'
import { commonestLargest, PREAMBLE_ROWS_MAX, SAMPLE_ROWS } from './header.ts'

const DELIMITERS = [',', ';', '\t', '|']

export interface CsvRow {
  record: string[]
  info: Info
}

interface Parse {
  dialect: Options
  rows: CsvRow[]
  width: number
  /** The share of rows that have `width` cells; 0 for a single column, which every delimiter yields. */
  regularity: number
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

/** How a file that begins with `sample` is written. Undefined if it holds no rows. */
export function detectDialect(
  sample: string,
  usualDelimiter: string,
  options: ExtractOptions,
): Pick<Parse, 'dialect' | 'rows'> | undefined {
  return /[^\s,;|"]/.test(sample) ? readBest(sample, usualDelimiter, options) : undefined
}
