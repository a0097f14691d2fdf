import { NearsideError } from '../../shared/errors.ts'
import type { JsonValue } from '../../shared/filter/filter.ts'
import { type Change, changeSchema } from '../../shared/wire/changes.ts'
import { isJsonObject, withoutNulls } from '../../shared/wire/json-object.ts'
import type { Limits } from '../../shared/wire/limits.ts'
import { parseWith } from '../../shared/wire/parse.ts'

// Filters and serializers recurse, so depth is bounded as well as size.
const METADATA_DEPTH_MAX = 32

function requireWithin(field: string, text: string, limits: Limits, limit: keyof Limits): void {
  const bytes = Buffer.byteLength(text)
  if (bytes <= limits[limit]) return
  const detail = `"${field}" is ${bytes} bytes, and ${limit} is ${limits[limit]}; make it smaller.`
  throw new NearsideError(field === 'id' ? 'limit_exceeded' : 'too_large', detail)
}

function checkMetadata(value: JsonValue, depth: number): void {
  if (typeof value === 'number' && !Number.isFinite(value)) {
    throw new NearsideError(
      'invalid_request',
      '"metadata" holds a number too large to keep; send it as a string.',
    )
  }
  if (typeof value !== 'object' || value === null) return
  if (depth > METADATA_DEPTH_MAX) {
    throw new NearsideError('limit_exceeded', `"metadata" is nested more than ${METADATA_DEPTH_MAX} deep.`)
  }
  for (const inner of Object.values(value)) checkMetadata(inner, depth + 1)
}

export function validateChange(raw: unknown, limits: Limits): Change {
  const change = parseWith(changeSchema, withoutNulls(raw))
  requireWithin('id', change.id, limits, 'idBytesMax')
  if (change.op === 'delete') return change
  requireWithin('text', change.text, limits, 'documentBytesMax')
  checkMetadata(change.metadata ?? {}, 1)
  requireWithin('metadata', JSON.stringify(change.metadata ?? {}), limits, 'metadataBytesMax')
  return change
}

/** The id to report for a change that may be malformed. */
export function idOf(raw: unknown): string | null {
  return isJsonObject(raw) && typeof raw.id === 'string' ? raw.id : null
}
