import type { JsonValue, Metadata } from '../../wire/filter.ts'
import { isJsonObject } from '../../wire/json-object.ts'
import { PATH_CHARS_MAX } from './condition.ts'

/**
 * Visits every value that a filter can reach, with its dotted path. An array's elements stand at the array's
 * own path, and `{"a.b": 1}` is at the same path as `{"a": {"b": 1}}`.
 */
export function forEachField(metadata: Metadata, visit: (path: string, value: JsonValue) => void): void {
  // A stack rather than recursion: 16 KiB of JSON can nest 8,000 deep.
  const pending = Object.entries(metadata)
  for (let field = pending.pop(); field !== undefined; field = pending.pop()) {
    const [path, value] = field
    if (path.length > PATH_CHARS_MAX || value === undefined) continue
    if (Array.isArray(value) && value.length > 0) {
      for (const element of value) pending.push([path, element])
      continue
    }
    visit(path, value)
    if (!isJsonObject(value)) continue
    for (const [key, member] of Object.entries(value)) pending.push([`${path}.${key}`, member])
  }
}
