import type { JsonValue } from '../../../shared/wire/filter.ts'
import { needsQuotes } from '../../../shared/wire/numbers.ts'

type DecimalMark = '.' | ','

/** What a double holds exactly. */
const DIGITS_MAX = 15

// An exponent needs its sign, or the part number 12E5 would be a number.
const NOTATIONS: Record<DecimalMark, RegExp> = {
  '.': /^-?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:[, '’]\d{3})+)(?:\.\d+)?(?:[eE][-+]\d{1,2})?$/,
  ',': /^-?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:[. '’]\d{3})+)(?:,\d+)?(?:[eE][-+]\d{1,2})?$/,
}
const CODE = /^0\d+$/

function numberIn(cell: string, mark: DecimalMark): number | undefined {
  // Normalising would make 102 of 10².
  if (/\p{No}/u.test(cell)) return undefined
  const plain = cell.normalize('NFKC').replace('−', '-')
  if (!NOTATIONS[mark].test(plain) || plain.replace(/\D/g, '').length > DIGITS_MAX) return undefined
  const spelling = plain.replace(mark === '.' ? /[, '’]/g : /[. '’]/g, '').replace(',', '.')
  return needsQuotes(spelling) ? undefined : Number(spelling)
}

/** The mark that alone explains some cell, as the comma does 12,5. Undefined if neither does, or both. */
function evidentMark(cells: string[]): DecimalMark | undefined {
  const explains = (mark: DecimalMark, other: DecimalMark): boolean =>
    cells.some(
      (cell) =>
        cell.split(mark).length === 2 &&
        numberIn(cell, mark) !== undefined &&
        numberIn(cell, other) === undefined,
    )
  const [point, comma] = [explains('.', ','), explains(',', '.')]
  if (point === comma) return undefined
  return point ? '.' : ','
}

/** Turns cells into the values that filters compare. How a column writes numbers is learnt from its first rows. */
export class CellValues {
  /** The first cell that stayed text because it could be either of two numbers. */
  ambiguous: { column: number; cell: string } | undefined
  readonly #columns: { mark: DecimalMark | undefined; holdsCodes: boolean }[]

  constructor(rows: string[][], columnCount: number, delimiter: string | undefined) {
    const fileMark = evidentMark(rows.flat()) ?? (delimiter === ',' ? '.' : undefined)
    this.#columns = Array.from({ length: columnCount }, (_, column) => {
      const cells = rows.map((row) => row[column] ?? '')
      // Beside the postcode 02134, 90210 is no number either.
      return { mark: evidentMark(cells) ?? fileMark, holdsCodes: cells.some((cell) => CODE.test(cell)) }
    })
  }

  valueOf(cell: string, column: number): JsonValue {
    if (/^(?:true|false)$/i.test(cell)) return cell.toLowerCase() === 'true'
    const { mark, holdsCodes } = this.#columns[column]
    if (holdsCodes) return cell
    if (mark) return numberIn(cell, mark) ?? cell
    const [point, comma] = [numberIn(cell, '.'), numberIn(cell, ',')]
    if (point === undefined || comma === undefined || point === comma) return point ?? comma ?? cell
    this.ambiguous ??= { column, cell }
    return cell
  }
}
