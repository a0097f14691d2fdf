/**
 * Past 2^53 a double skips whole numbers, so two 64-bit ids become one. The value is judged rather than its
 * spelling, since a client or a library may have rounded it before we see it.
 */
export function mayBeRounded(value: number): boolean {
  return Math.abs(value) > Number.MAX_SAFE_INTEGER
}

/**
 * A measurement such as 6.02e23: too large for a 64-bit id, and with no more digits than a double keeps. It may be
 * stored and compared by size. It is never tested for equality, since a still wider id may have been rounded to it.
 */
export function isMagnitude(value: number): boolean {
  return Number.isFinite(value) && Math.abs(value) > 2 ** 64 && Number(value.toPrecision(15)) === value
}

/** Whether a number, as a file writes it, must be kept as a string to stay exact. */
export function needsQuotes(spelling: string, value = Number(spelling)): boolean {
  return mayBeRounded(value) && !(/^[-+]?\d(?:\.\d{1,14})?e/i.test(spelling) && isMagnitude(value))
}

/** Follows the number's place in a message. */
export const ROUNDED_NUMBER_COMPLAINT =
  `is a number beyond ±${Number.MAX_SAFE_INTEGER}, which cannot be kept exactly: ` +
  'write it as a string, in quotes, both in documents and in filters'
