import type { JsonValue } from '../../../shared/wire/filter.ts'
import { needsQuotes } from '../../../shared/wire/numbers.ts'

type DecimalMark = '.' | ','

/** What a double holds exactly. */
const DIGITS_MAX = 15
const QUOTED_CHARS_MAX = 40

// An exponent needs its sign, or the part number 12E5 would be a number.
const NOTATIONS: Record<DecimalMark, RegExp> = {
  '.': /^-?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:[, '’]\d{3})+)(?:\.\d+)?(?:[eE][-+]\d{1,2})?$/,
  ',': /^-?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:[. '’]\d{3})+)(?:,\d+)?(?:[eE][-+]\d{1,2})?$/,
}
const CODE = /^0\d+$/
const SIGN = /[A-Z]{0,2}\p{Sc}|%$/u

function numberIn(cell: string, mark: DecimalMark): number | undefined {
  // Normalising would make 102 of 10².
  if (/\p{No}/u.test(cell)) return undefined
  const plain = cell.normalize('NFKC').replace('−', '-')
  if (!NOTATIONS[mark].test(plain) || plain.replace(/\D/g, '').length > DIGITS_MAX) return undefined
  const spelling = plain.replace(mark === '.' ? /[, '’]/g : /[. '’]/g, '').replace(',', '.')
  return needsQuotes(spelling) ? undefined : Number(spelling)
}

/** The numbers that a cell may be: two if no `mark` settles what 1.200 means. */
function readings(cell: string, mark?: DecimalMark): number[] {
  const marks: DecimalMark[] = mark ? [mark] : ['.', ',']
  return [...new Set(marks.flatMap((each) => numberIn(cell, each) ?? []))]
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

/** The cell without its currency or percent sign: `-$12` and an accountant's `($12)` are both `-12`. */
function unsigned(cell: string): string {
  if (!SIGN.test(cell)) return cell
  return cell
    .replace(SIGN, '')
    .trim()
    .replace(/^\(\s*(.*?)\s*\)$/, '-$1')
}

interface Column {
  mark: DecimalMark | undefined
  /** The sign that its amounts share. */
  sign: string | undefined
  holdsCodes: boolean
  holdsNumbers: boolean
}

/** Turns cells into the values that filters compare. How a column writes numbers is learnt from its first rows. */
export class CellValues {
  readonly #names: string[]
  readonly #columns: Column[]

  constructor(rows: string[][], names: string[], delimiter: string | undefined) {
    const fileMark = evidentMark(rows.flat().map(unsigned)) ?? (delimiter === ',' ? '.' : undefined)
    this.#names = names
    this.#columns = names.map((_, column) => {
      const cells = rows.map((row) => row[column]).filter(Boolean)
      const numbers = cells.filter((cell) => readings(unsigned(cell)).length > 0)
      const signs = new Set(numbers.flatMap((cell) => SIGN.exec(cell)?.[0] ?? []))
      const holdsNumbers = numbers.length * 2 > cells.length
      return {
        mark: evidentMark(cells.map(unsigned)) ?? fileMark,
        // Dollars cannot be compared with euros.
        sign: holdsNumbers && signs.size === 1 ? [...signs][0] : undefined,
        // Beside the postcode 02134, 90210 is no number either.
        holdsCodes: cells.some((cell) => CODE.test(cell)),
        holdsNumbers,
      }
    })
  }

  /** `warn` hears of a cell that stays text where a number may have been meant. */
  valueOf(cell: string, column: number, warn: (warning: string) => void): JsonValue {
    if (/^(?:true|false)$/i.test(cell)) return cell.toLowerCase() === 'true'
    const { mark, sign, holdsCodes, holdsNumbers } = this.#columns[column]
    if (holdsCodes) return cell
    const hasSign = sign !== undefined && SIGN.exec(cell)?.[0] === sign
    const numbers = readings(hasSign ? unsigned(cell) : cell, mark)
    // As in a workbook, 12.5% is 0.125.
    if (numbers.length === 1)
      return hasSign && sign === '%' ? Number((numbers[0] / 100).toPrecision(DIGITS_MAX)) : numbers[0]
    const where = `${cell.slice(0, QUOTED_CHARS_MAX)} in "${this.#names[column]}"`
    if (numbers.length > 1) warn(`${where} may mark decimals or thousands, so filters see such cells as text`)
    else if (holdsNumbers)
      warn(`${where} cannot be compared with the column's numbers, so filters see such cells as text`)
    return cell
  }
}
