import type { Row } from '../tables/header.ts'
import { isTrue } from '../xml.ts'
import { type Cell, type CellReader, RunReader, streamXml, type XmlListener } from './xlsx-cells.ts'
import { columnOf, type SheetLayout } from './xlsx-layout.ts'

const COLUMNS_MAX = 16_384

export interface SheetRow extends Row {
  isHidden: boolean
  /** The first and last column of each cell that spans several. */
  spans: [number, number][]
}

/** One sheet's rows. It can be read more than once. */
export class Sheet {
  /** Known once a row has been read. */
  readonly hiddenColumns = new Set<number>()
  /** Whether a formula has been met that no program has calculated. */
  lacksResults = false
  readonly #xml: Buffer
  readonly #cells: CellReader
  readonly #layout: SheetLayout

  constructor(xml: Buffer, cells: CellReader, layout: SheetLayout) {
    this.#xml = xml
    this.#cells = cells
    this.#layout = layout
  }

  get isWhole(): boolean {
    return /worksheet(?:>| [^>]*\/>)\s*$/.test(
      this.#xml.toString('utf8', Math.max(this.#xml.length - 2048, 0)),
    )
  }

  *rows(): Generator<SheetRow> {
    const ready: SheetRow[] = []
    for (const _slice of streamXml(this.#xml, this.#listener(ready))) yield* ready.splice(0)
  }

  #listener(ready: SheetRow[]): XmlListener {
    const runs = new RunReader()
    const spanning = new Map<number, { cell: Cell; lastLine: number }>()
    let [line, column, isHidden] = [0, -1, false]
    let cells: Cell[] = []
    let attributesOfCell: Record<string, string | undefined> = {}
    let [value, inValue, isFormula] = ['', false, false]
    let notes: Required<Pick<SheetRow, 'spans' | 'links' | 'struck'>> = { spans: [], links: [], struck: [] }

    const finishCell = (): void => {
      const { t: type = 'n', s: style = '0' } = attributesOfCell
      const cell = this.#cells.read(type, Number(style), type === 'inlineStr' ? runs.take() : value)
      this.lacksResults ||= isFormula && value === '' && type !== 'str'
      if (!(column >= 0 && column < COLUMNS_MAX)) return
      if (cell.isStruck) notes.struck[column] = true
      if (cell.shown.trim() === '') return
      cells[column] = cell
      notes.links[column] = this.#layout.linkAt(line, column)
      const { lastLine = line, lastColumn = column } = this.#layout.mergeAt(line, column) ?? {}
      if (lastLine > line) spanning.set(column, { cell, lastLine })
      if (lastColumn > column) notes.spans.push([column, lastColumn])
    }
    const finishRow = (): void => {
      if (cells.length === 0) return
      // A cell that spans rows speaks for each.
      for (const [at, { cell, lastLine }] of spanning) {
        if (line > lastLine) spanning.delete(at)
        else cells[at] = cell
      }
      const shown = Array.from(cells, (cell) => cell?.shown.replace(/\r\n?/g, '\n').trim() ?? '')
      ready.push({
        cells: shown,
        values: Array.from(cells, (cell) => cell?.value),
        firstLine: line,
        line,
        isHidden,
        ...notes,
      })
    }
    return {
      open: (name, attributes) => {
        const { r: reference, hidden, outlineLevel, min, max } = attributes
        // What a filter or a folded group hides is one click away.
        const staysHidden = isTrue(hidden) && !Number(outlineLevel)
        if (name === 'c') {
          column = reference ? columnOf(reference) : column + 1
          ;[attributesOfCell, value, isFormula] = [attributes, '', false]
        } else if (name === 'row') {
          ;[line, column, cells] = [Number(reference ?? line + 1), -1, []]
          notes = { spans: [], links: [], struck: [] }
          isHidden = staysHidden && !this.#layout.isFiltered(line)
        } else if (name === 'col' && staysHidden) {
          for (let at = Math.max(Number(min), 1); at <= Math.min(Number(max), COLUMNS_MAX); at++)
            this.hiddenColumns.add(at - 1)
        } else if (name === 'v') inValue = true
        else if (name === 'f') isFormula = true
        else runs.open(name, attributes)
      },
      text: (text) => {
        if (inValue) value += text
        else runs.text(text)
      },
      close: (name) => {
        if (name === 'v') inValue = false
        else if (name === 'c') finishCell()
        else if (name === 'row') finishRow()
        else runs.close(name)
      },
    }
  }
}
