import type { Content } from './block.ts'
import type { Attributes } from './html-events.ts'

const SPAN_MAX = 64

/** Merged cells are repeated so that each row reads alone. This much per cell written keeps that linear. */
const REPEATED_CHARS_PER_CELL = 64

function span(attribute: string | undefined): number {
  return Math.min(Math.max(Number.parseInt(attribute ?? '', 10) || 1, 1), SPAN_MAX)
}

/** Lays a table's cells out on a grid, so that a value stays under its own header. */
export class TableGrid {
  readonly #rows: string[][] = []
  readonly #spanning = new Map<number, { text: string; lastRow: number }>()
  #repeatCharsLeft = 16 * REPEATED_CHARS_PER_CELL

  startRow(): void {
    this.#rows.push([])
  }

  addCell(text: string, attributes: Attributes): void {
    if (this.#rows.length === 0) this.startRow()
    const rowIndex = this.#rows.length - 1
    const row = this.#rows[rowIndex]
    this.#repeatCharsLeft += REPEATED_CHARS_PER_CELL
    for (let above = this.#spanning.get(row.length); above; above = this.#spanning.get(row.length)) {
      if (above.lastRow < rowIndex || this.#repeatCharsLeft <= 0) break
      const repeated = above.text.length < this.#repeatCharsLeft ? above.text : ''
      this.#repeatCharsLeft -= repeated.length + 16
      row.push(repeated)
    }
    const lastRow = rowIndex + span(attributes.rowspan) - 1
    for (let part = 0; part < span(attributes.colspan); part++) {
      const cell = part === 0 ? text : ''
      if (lastRow > rowIndex) this.#spanning.set(row.length, { text: cell, lastRow })
      row.push(cell)
    }
  }

  /** A table of one row or one column only arranges the page, so its cells become paragraphs. */
  toBlocks(): Content[] {
    const rows = this.#rows.filter((row) => row.some((cell) => cell !== ''))
    if (rows.length > 1 && rows.some((row) => row.length > 1)) return [{ kind: 'table', rows }]
    return rows.flat().map((text) => ({ kind: 'paragraph', text }))
  }
}
