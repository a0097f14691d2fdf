/** Unlike a CSV file, a sheet may hold a form, or several tables. */

import type { Row } from '../tables/header.ts'

const filledCount = ({ cells }: Row): number => cells.filter(Boolean).length

/** A label and its value on each row. A table's second column would hold one kind of value, under a plain name. */
export function isForm(rows: Row[]): boolean {
  const pairs = rows.filter((row) => filledCount(row) > 1)
  if (pairs.length === 0 || pairs.some((row) => filledCount(row) > 2)) return false
  if (pairs.every(({ cells }) => cells.find(Boolean)?.endsWith(':'))) return true
  const labelsAreText = pairs.every(({ cells, values }) => values?.[cells.findIndex(Boolean)] === undefined)
  const kinds = pairs.slice(1).map(({ cells, values }) => typeof values?.[cells.length - 1])
  const textCount = kinds.filter((kind) => kind === 'undefined').length
  return labelsAreText && textCount < kinds.length && textCount * 2 >= kinds.length
}

/** All names and no two alike, where the rows above and below have numbers or dates. */
function isHeaderBetween(above: Row, row: Row, below: Row): boolean {
  const names = row.cells.filter(Boolean)
  const isNameFor = ({ values = [] }: Row): boolean =>
    values.some((value, at) => value !== undefined && row.cells[at])
  return (
    names.length > 1 &&
    new Set(names).size === names.length &&
    !row.values?.some((value) => value !== undefined) &&
    isNameFor(above) &&
    isNameFor(below)
  )
}

/** The rows up to the next table, which follows an empty row and perhaps a title. `onNext` gets its first line. */
export function* untilNextTable(
  rows: Iterable<Row>,
  header: Row,
  onNext: (line: number) => void,
): Generator<Row> {
  let above: Row | undefined
  let held: Row[] = []
  for (const row of rows) {
    if (held.length === 0 && (above === undefined || row.line === above.line + 1)) {
      above = row
      yield row
      continue
    }
    held.push(row)
    const [names, data] = held.filter((each) => filledCount(each) > 1)
    if (data === undefined) continue
    const isOwn = names.cells.join() === header.cells.join()
    if (above && !isOwn && names.line > header.line && isHeaderBetween(above, names, data))
      return onNext(held[0].line)
    yield* held
    ;[above, held] = [row, []]
  }
  yield* held
}
