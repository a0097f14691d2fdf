import type { Filter } from '../../wire/filter.ts'
import { type FilterLimits, parseFilter } from './condition.ts'

/** Throws `invalid_filter` or `limit_exceeded`, naming the place in the filter. */
export function validateFilter(filter: Filter, limits: FilterLimits): void {
  parseFilter(filter, limits)
}

/**
 * Matches what both filters match. They stay separate operands, so no key of one can replace a key of the other.
 * Validate each first: the limits apply to what a caller sent, not to the sum.
 */
export function allOf(a?: Filter, b?: Filter): Filter | undefined {
  return a && b ? { $and: [a, b] } : (a ?? b)
}
