import { z } from 'zod'
import type { JsonValue } from './filter.ts'

export function isJsonObject(value: unknown): value is Record<string, JsonValue> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/**
 * An object from `JSON.parse`, passed through untouched. A copy would drop a key named
 * `__proto__`, and a filter that loses a key matches more than it should.
 */
export const jsonObjectSchema = z
  .unknown()
  .refine(isJsonObject, 'must be a JSON object')
  .meta({ type: 'object', additionalProperties: true })

/** A null here is more likely a failed lookup than a choice, and leaving it out would leak. */
const NEVER_NULL = ['filter', 'regions']

/** Many languages write an absent field as null. */
export function withoutNulls(json: unknown): unknown {
  if (!isJsonObject(json) || !Object.values(json).includes(null)) return json
  return Object.fromEntries(
    Object.entries(json).filter(([key, value]) => value !== null || NEVER_NULL.includes(key)),
  )
}

/** `overrides` laid over `settings`. Objects are merged; anything else, a list included, is replaced. */
export function overlay(settings: unknown, overrides: unknown): unknown {
  if (!isJsonObject(settings) || !isJsonObject(overrides)) return overrides ?? settings
  const names = new Set([...Object.keys(settings), ...Object.keys(overrides)])
  return Object.fromEntries([...names].map((name) => [name, overlay(settings[name], overrides[name])]))
}
