/** Dates are strings in ISO 8601, which sort as time does. A day must also take in the times on it. */

import type { Comparison, FieldTest, Scalar } from './condition.ts'

const DAY = /^\d{4}-\d\d-\d\d$/
const MIDNIGHT = /^(\d{4}-\d\d-\d\d)T00:00(?::00(?:\.0+)?)?Z?$/
/** Sorts after the `T` or the space that a time follows. */
const AFTER_TIMES = 'U'

/** The tests for the times on each of `values` that is a day. */
export function timesOn(path: string, values: Scalar[]): FieldTest[] {
  const days = values.filter((value) => typeof value === 'string' && DAY.test(value))
  return days.flatMap((day) =>
    ['T', ' '].map((mark): FieldTest => ({ kind: 'prefix', path, prefix: day + mark })),
  )
}

export function boundOf(operator: Comparison, bound: string | number): string | number {
  if (typeof bound !== 'string') return bound
  if (operator === '$lte' || operator === '$gt') return DAY.test(bound) ? bound + AFTER_TIMES : bound
  return MIDNIGHT.exec(bound)?.[1] ?? bound
}
