import { type DateOrder, evidentOrder, holdsNoDates, isAmbiguous, readDate } from '../dates.ts'
import type { Row } from './header.ts'

/** Finds the columns that hold dates, and whether each has the day or the month first. */
export class DateColumns {
  /** The orders that each column's cells call for. */
  readonly #orders = new Map<number, Set<DateOrder>>()
  readonly #inDoubt = new Set<number>()
  readonly #named: DateOrder | undefined

  constructor(sample: Row[], names: string[], named: DateOrder | undefined) {
    this.#named = named
    for (const [column, name] of names.entries()) {
      if (holdsNoDates(name)) continue
      const cells = sample.map((row) => DateColumns.#textIn(row, column)).filter((cell) => /\d/.test(cell))
      const dates = cells.map(readDate).filter(({ dmy, mdy }) => dmy ?? mdy)
      // Among part numbers, one that looks like a date is none.
      if (dates.length * 2 < cells.length) continue
      this.#orders.set(column, new Set())
      const mayComeLater = cells.length === 0 && sample.every(({ cells: all }) => !all[column])
      if (!named && (mayComeLater || dates.some((date) => date.dmy !== date.mdy))) this.#inDoubt.add(column)
    }
  }

  static #textIn({ cells, values }: Row, column: number): string {
    return values?.[column] === undefined ? (cells[column] ?? '') : ''
  }

  /** Whether every row should be shown to `learn` first: in a sorted file, the 13th may be far down. */
  get needsEveryRow(): boolean {
    return this.#inDoubt.size > 0
  }

  learn(row: Row): void {
    for (const column of this.#inDoubt) {
      const order = evidentOrder(readDate(DateColumns.#textIn(row, column)))
      if (order) this.#orders.get(column)?.add(order)
    }
  }

  /** Undefined for what is no date, and null for one that could be either of two. */
  read(cell: string, column: number): string | null | undefined {
    const orders = this.#orders.get(column)
    if (orders === undefined) return undefined
    const date = readDate(cell)
    if (!isAmbiguous(date)) return date.dmy ?? date.mdy
    // A column with no clue of its own follows the others.
    const clues = orders.size > 0 ? orders : new Set([...this.#orders.values()].flatMap((each) => [...each]))
    const order = this.#named ?? (clues.size === 1 ? [...clues][0] : undefined)
    return order ? date[order] : null
  }
}
