export interface ListLevel {
  start: number
  /** In Word's names: `decimal`, `lowerLetter`, `upperRoman`. */
  format: string
  /** Such as `%1.%2` or `(%3)`. */
  pattern: string
  /** Whether the outer levels' numbers are shown in digits, whatever their own format. */
  isLegal?: boolean
}

const ROMAN = Object.entries({
  m: 1000,
  cm: 900,
  d: 500,
  cd: 400,
  c: 100,
  xc: 90,
  l: 50,
  xl: 40,
  x: 10,
  ix: 9,
  v: 5,
  iv: 4,
  i: 1,
})
/** Letters and Roman numerals grow with the number. */
const SPELT_NUMBER_MAX = 4000

function roman(number: number): string {
  const [letters, value] = ROMAN.find(([, each]) => each <= number) ?? []
  return value === undefined ? '' : letters + roman(number - value)
}

export function spellNumber(number: number, format: string): string {
  if (format === 'none') return ''
  if (format === 'decimalZero') return String(number).padStart(2, '0')
  const [, letterCase, kind] = /^(lower|upper)(Letter|Roman)$/.exec(format) ?? []
  if (kind === undefined || !(number >= 1 && number <= SPELT_NUMBER_MAX)) return String(number)
  const text =
    kind === 'Roman'
      ? roman(number)
      : String.fromCharCode(97 + ((number - 1) % 26)).repeat(Math.ceil(number / 26))
  return letterCase === 'upper' ? text.toUpperCase() : text
}

/** Counts the items of one list, whose numbers a word processor does not store. */
export class ListCounter {
  #numbers: (number | undefined)[] = []

  /** The label of the next item at `depth`. With `restartAt`, that is its number. */
  next(levels: (ListLevel | undefined)[], depth: number, restartAt?: number): string {
    const startOf = (at: number): number => levels[at]?.start ?? 1
    const own = restartAt ?? (this.#numbers[depth] ?? startOf(depth) - 1) + 1
    this.#numbers = [...Array.from({ length: depth }, (_, at) => this.#numbers[at] ?? startOf(at)), own]
    return (levels[depth]?.pattern ?? '').replace(/%(\d)/g, (_, digit: string) => {
      const at = Number(digit) - 1
      const format = levels[depth]?.isLegal ? 'decimal' : (levels[at]?.format ?? 'decimal')
      return spellNumber(this.#numbers[at] ?? startOf(at), format)
    })
  }
}
