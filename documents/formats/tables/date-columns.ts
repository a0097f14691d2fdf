import { type DateOrder, type DateReadings, dateIn, evidentOrder, holdsNoDates, readDate } from '../dates.ts'
import type { Row } from './header.ts'

const isDate = ({ dmy, mdy, ymd }: DateReadings): boolean => Boolean(dmy ?? mdy ?? ymd)

/** What a column's dates say about their order. */
class Clues {
  /** The orders that some cell calls for. */
  readonly orders: Set<DateOrder> = new Set()
  readonly #yearsIfFirst = new Set<string>()
  readonly #yearsIfLast = new Set<string>()
  #allFitYearFirst = true
  #someNeedYearFirst = false

  add(date: DateReadings): void {
    if (!isDate(date)) return
    const order = evidentOrder(date)
    if (order) this.orders.add(order)
    const yearLast = date.dmy ?? date.mdy
    if (date.ymd === undefined) this.#allFitYearFirst = false
    else if (yearLast === undefined) this.#someNeedYearFirst = true
    else {
      this.#yearsIfFirst.add(date.ymd.slice(0, 4))
      this.#yearsIfLast.add(yearLast.slice(0, 4))
    }
  }

  /** Most dates such as 15/03/24 fit both ways, but a column has fewer different years than days. */
  get yearMayComeFirst(): boolean {
    return (
      this.#allFitYearFirst && (this.#someNeedYearFirst || this.#yearsIfFirst.size < this.#yearsIfLast.size)
    )
  }
}

/** Finds the columns that hold dates, and the order of each. */
export class DateColumns {
  readonly #clues = new Map<number, Clues>()
  readonly #inDoubt = new Set<number>()
  readonly #named: DateOrder | undefined

  constructor(sample: Row[], names: string[], named: DateOrder | undefined) {
    this.#named = named
    for (const [column, name] of names.entries()) {
      if (holdsNoDates(name)) continue
      const cells = sample.map((row) => DateColumns.#textIn(row, column)).filter((cell) => /\d/.test(cell))
      const dates = cells.map(readDate).filter(isDate)
      // Among part numbers, one that looks like a date is none.
      if (dates.length * 2 < cells.length) continue
      this.#clues.set(column, new Clues())
      const mayComeLater = cells.length === 0 && sample.every(({ cells: all }) => !all[column])
      if (!named && (mayComeLater || dates.some(({ dmy, mdy, ymd }) => dmy !== mdy || ymd)))
        this.#inDoubt.add(column)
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
    for (const column of this.#inDoubt)
      this.#clues.get(column)?.add(readDate(DateColumns.#textIn(row, column)))
  }

  /** Undefined for what is no date, and null for one that could be either of two. */
  read(cell: string, column: number): string | null | undefined {
    const own = this.#clues.get(column)
    if (own === undefined) return undefined
    const date = readDate(cell)
    if (date.ymd && own.yearMayComeFirst) return null
    const certain = dateIn(date, this.#named)
    if (certain !== null) return certain
    // A column with no clue of its own follows the others.
    const orders =
      own.orders.size > 0
        ? own.orders
        : new Set([...this.#clues.values()].flatMap((each) => [...each.orders]))
    return dateIn(date, orders.size === 1 ? [...orders][0] : undefined)
  }
}
