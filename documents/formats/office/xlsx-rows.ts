import type { Row } from '../tables/header.ts'
import { isTrue } from '../xml.ts'
import { type Cell, type CellReader, RunReader, streamXml, type XmlListener } from './xlsx-cells.ts'

const COLUMNS_MAX = 16_384
const MERGE = /<(?:\w+:)?mergeCell [^>]{0,40}?ref="([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)"/g

export interface SheetRow extends Row {
  isHidden: boolean
}

function columnOf(reference: string): number {
  let column = 0
  for (let at = 0; reference.charCodeAt(at) >= 65; at++) column = column * 26 + reference.charCodeAt(at) - 64
  return column - 1
}

/** One sheet's rows. It can be read more than once. */
export class Sheet {
  /** Known once a row has been read. */
  readonly hiddenColumns = new Set<number>()
  readonly #xml: Buffer
  readonly #cells: CellReader
  /** The last row of each merged cell, by its first row and column. */
  readonly #merges = new Map<string, number>()
  readonly #isFiltered: boolean

  constructor(xml: Buffer, cells: CellReader, hasFilteredTable: boolean) {
    this.#xml = xml
    this.#cells = cells
    // These come after the rows.
    const tail = xml.toString('utf8', Math.max(xml.lastIndexOf('sheetData'), 0))
    for (const [, column, first, last] of tail.matchAll(MERGE))
      this.#merges.set(`${first} ${columnOf(column)}`, Number(last))
    this.#isFiltered = hasFilteredTable || tail.includes('filterColumn')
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
    let [value, inValue] = ['', false]

    const finishCell = (): void => {
      const { t: type = 'n', s: style = '0' } = attributesOfCell
      const cell = this.#cells.read(type, Number(style), type === 'inlineStr' ? runs.take() : value)
      if (cell.shown.trim() === '' || !(column >= 0 && column < COLUMNS_MAX)) return
      cells[column] = cell
      const lastLine = this.#merges.size > 0 && this.#merges.get(`${line} ${column}`)
      if (lastLine) spanning.set(column, { cell, lastLine })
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
      })
    }
    return {
      open: (name, attributes) => {
        const { r: reference, hidden, outlineLevel, min, max } = attributes
        // What a filter or a folded group hides is one click away.
        const staysHidden = isTrue(hidden) && !Number(outlineLevel)
        if (name === 'c') {
          column = reference ? columnOf(reference) : column + 1
          ;[attributesOfCell, value] = [attributes, '']
        } else if (name === 'row') {
          ;[line, column, cells] = [Number(reference ?? line + 1), -1, []]
          isHidden = staysHidden && !this.#isFiltered
        } else if (name === 'col' && staysHidden) {
          for (let at = Math.max(Number(min), 1); at <= Math.min(Number(max), COLUMNS_MAX); at++)
            this.hiddenColumns.add(at - 1)
        } else if (name === 'v') inValue = true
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
