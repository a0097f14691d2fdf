import { hasCode } from '../../../shared/base/errors.ts'
import { collapseSpace } from '../../chunking/block.ts'
import { assignRoles, isKeyColumn } from '../columns.ts'
import { type Extraction, type ExtractOptions, unreadable } from '../extracted.ts'
import { MIB } from '../file-bytes.ts'
import { tableMarkdown } from '../markdown-text.ts'
import { findHeader, type Header, type Row, SAMPLE_ROWS } from '../tables/header.ts'
import { extractTable } from '../tables/table.ts'
import { attribute, descendants, relationId } from '../xml.ts'
import { Archive } from './archive.ts'
import { CellReader } from './xlsx-cells.ts'
import { SheetLayout } from './xlsx-layout.ts'
import { Sheet, type SheetRow } from './xlsx-rows.ts'
import { isForm, untilNextTable } from './xlsx-tables.ts'

/** About a million rows of six cells. */
const XML_BYTES_MAX = 256 * MIB
/** Each costs another reading of its sheet. */
const TABLES_PER_SHEET_MAX = 50
const RESULTS_WARNING =
  'its formulas have no saved results, so those cells are empty; open and save it in a spreadsheet program'
const HIDDEN_WARNING = 'its hidden sheets, rows and columns were left out; unhide those that should be found'

/** One of a sheet's tables. `onHidden` is told when something is left out. */
interface Part {
  name: string
  sheet: Sheet
  firstLine: number
  onHidden(): void
}

/** Columns in `kept` are read although they are hidden. */
function* shownRows(
  { sheet, firstLine, onHidden }: Part,
  kept: (column: number) => boolean,
): Generator<SheetRow> {
  for (const row of sheet.rows()) {
    if (row.line < firstLine) continue
    const isLeftOut = (cell: string, column: number): boolean =>
      cell !== '' && (row.isHidden || (sheet.hiddenColumns.has(column) && !kept(column)))
    if (row.cells.some(isLeftOut)) {
      onHidden()
      row.cells = row.cells.map((cell, column) => (isLeftOut(cell, column) ? '' : cell))
    }
    if (!row.isHidden) yield row
  }
}

function firstOf(rows: Iterable<Row>): Row[] {
  const sample: Row[] = []
  for (const row of rows) if (sample.push(row) === SAMPLE_ROWS) break
  return sample
}

/** A hidden id still names its row, and hidden regions still confine it. */
function keyColumns({ names }: Header, { columns = {} }: ExtractOptions): Set<number> {
  const { id, url } = assignRoles(names, columns)
  const keys = [id, url, 'regions']
  return new Set(names.flatMap((name, column) => (keys.includes(name) ? column : [])))
}

function isBareHeader({ cells }: Row, { columns = {} }: ExtractOptions): boolean {
  return cells.some((cell) => isKeyColumn(cell, columns)) && !/\d/.test(cells.join(''))
}

/** A note, a form or a summary is no table of records, and is read as one document. */
function wholeSheet(name: string, rows: Row[], ...warnings: string[]): Extraction {
  const cells = rows.map((row) => row.cells.map(collapseSpace))
  const text = tableMarkdown(cells)
  const record = { ordinal: 1, label: `sheet "${name}"`, sheet: name }
  return { record, document: { text, format: 'markdown', title: name, warnings, isRawData: true } }
}

/** "Closed", merged across three days, speaks for each. One that starts the row is a heading. */
function spread(row: SheetRow, width: number): Row {
  for (const [first, last] of row.spans)
    for (let at = first + 1; first > 0 && at <= Math.min(last, width - 1); at++) {
      row.cells[at] = row.cells[first]
      if (row.values) row.values[at] = row.values[first]
    }
  return row
}

/** Returns the line on which another table starts, if one does. */
async function* extractPart(
  part: Part,
  options: ExtractOptions,
): AsyncGenerator<Extraction, number | undefined> {
  const { name, sheet } = part
  const start = firstOf(shownRows(part, () => true))
  const shown = (kept: Set<number>): Generator<SheetRow> => shownRows(part, (column) => kept.has(column))
  const confines = start.some(({ cells }) => cells.some((cell) => cell.toLowerCase() === 'regions'))
  if (start.length === 1 && isBareHeader(start[0], options)) return
  let header: Header
  try {
    if (start.length === 0) return
    const isNamed = start[0].cells.some((cell) => isKeyColumn(cell, options.columns ?? {}))
    const mayBeForm = !confines && !isNamed && options.headerLine === undefined && start.length < SAMPLE_ROWS
    if (start.length === 1 || (mayBeForm && isForm(start)))
      return yield wholeSheet(name, [...shown(new Set())])
    header = findHeader(start, options)
  } catch (error) {
    if (!hasCode(error, 'unreadable_file') || start.length === SAMPLE_ROWS || confines) throw error
    return yield wholeSheet(
      name,
      [...shown(new Set())],
      `it was read as one document, since ${error.message}`,
    )
  }
  // Unlike a line of CSV, a row has no length, so a cell may stand beyond the last name.
  const width = Math.max(...start.map(({ cells }) => cells.length))
  while (header.names.length < width) header.names.push(`column ${header.names.length + 1}`)
  const kept = keyColumns(header, options)
  const isHeader = (row: Row): boolean =>
    header.row.cells.every((cell, at) => !row.cells[at] || row.cells[at] === cell) &&
    row.cells.filter(Boolean).length > 1
  let nextLine: number | undefined
  function* ownRows(): Generator<Row> {
    for (const row of shown(kept))
      if (sheet.hiddenColumns.size === 0 || !isHeader(row)) yield spread(row, width)
  }
  const rows = (): Generator<Row> => untilNextTable(ownRows(), header.row, (line) => (nextLine = line))
  yield* extractTable({ header, sample: firstOf(rows()), rows, sheet: name }, options)
  return nextLine
}

/** A second table's rows are named as if their sheet were "Stock (2)". */
async function* extractSheet(first: Part, options: ExtractOptions): AsyncGenerator<Extraction> {
  let firstLine = yield* extractPart(first, options)
  for (let count = 2; firstLine; count++) {
    if (count > TABLES_PER_SHEET_MAX)
      throw unreadable(`it has more than ${TABLES_PER_SHEET_MAX} tables; split it`)
    const part = { ...first, name: `${first.name} (${count})`, firstLine }
    firstLine = yield* extractPart(part, { ...options, headerLine: undefined })
  }
}

/** One document per row of every sheet that shows. A sheet that cannot be read costs only itself. */
export async function* extractXlsx(bytes: Uint8Array, options: ExtractOptions): AsyncGenerator<Extraction> {
  const archive = new Archive(bytes, 'a workbook', XML_BYTES_MAX)
  const workbook = archive.related('', 'officeDocument') ?? 'xl/workbook.xml'
  const relations = archive.relations(workbook)
  const listed = descendants(archive.xml(workbook), 'sheet')
  if (listed.length === 0) throw archive.broken('it has no sheets')
  const cells = new CellReader(archive, workbook)
  const visible = listed.filter((each) => (attribute(each, 'state') ?? 'visible') === 'visible')
  let hasHidden = visible.length < listed.length
  const onHidden = (): void => {
    hasHidden = true
  }
  for (const each of visible) {
    const name = attribute(each, 'name') ?? ''
    const { type = 'worksheet', part = name } = relations.get(relationId(each)) ?? {}
    if (type !== 'worksheet') continue
    const sheet = new Sheet(archive.bytes(part), cells, new SheetLayout(archive, part))
    if (!sheet.isWhole) throw archive.broken(`the sheet "${name}" is cut short`)
    try {
      for await (const extraction of extractSheet({ name, sheet, firstLine: 0, onHidden }, options)) {
        if ('document' in extraction) {
          extraction.document.metadata = { sheet: name, ...extraction.document.metadata }
          if (sheet.lacksResults) extraction.document.warnings?.push(RESULTS_WARNING)
          if (hasHidden) extraction.document.warnings?.push(HIDDEN_WARNING)
        }
        yield extraction
      }
    } catch (error) {
      if (!hasCode(error, 'unreadable_file')) throw error
      yield { reason: error.message, record: { ordinal: 1, label: `sheet "${name}"`, sheet: name } }
    }
  }
}
