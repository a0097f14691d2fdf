/**
 * Past 2^53 a double skips whole numbers, so two 64-bit ids become one. The value is judged rather than its
 * spelling, since a client or a library may have rounded it before we see it.
 */
export function mayBeRounded(value: number): boolean {
  return Math.abs(value) > Number.MAX_SAFE_INTEGER
}

/** Follows the number's place in a message. */
export const ROUNDED_NUMBER_COMPLAINT =
  `is a number beyond ±${Number.MAX_SAFE_INTEGER}, which cannot be kept exactly: ` +
  'write it as a string, in quotes, both in documents and in filters'
