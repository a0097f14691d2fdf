import { needsQuotes } from '../../shared/wire/numbers.ts'

const QUOTE_OR_NUMBER = /\\.|"|-?\d[\d.eE+-]*/g
/** Most JSON has neither, and needs no closer look. */
const MANY_DIGITS_OR_EXPONENT = /\d{16}|\d[eE]\+?\d/

/**
 * The JSON with each number that parsing would round, such as a 64-bit id, turned into a string. lossless-json
 * takes 2.5 times as long as this and `JSON.parse`, and loses a key named `__proto__`.
 */
export function quoteLargeNumbers(json: string): string {
  if (!MANY_DIGITS_OR_EXPONENT.test(json)) return json
  let inString = false
  return json.replace(QUOTE_OR_NUMBER, (token) => {
    if (token === '"') inString = !inString
    return !inString && needsQuotes(token) ? `"${token}"` : token
  })
}

/** Without it, a filter with a number would miss the document for no reason that anyone could see. */
export const LARGE_NUMBER_WARNING =
  'a number beyond 2^53 is kept as a string, so that it stays exact; put it in quotes in filters too'

export function isDeeperThan(depthMax: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false
  return depthMax === 0 || Object.values(value).some((item) => isDeeperThan(depthMax - 1, item))
}
