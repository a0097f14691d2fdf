import { NearsideError } from '../../shared/base/errors.ts'
import { type Change, changeSchema, restoredChangeSchema } from '../../shared/wire/changes.ts'
import type { JsonValue } from '../../shared/wire/filter.ts'
import { isJsonObject, withoutNulls } from '../../shared/wire/json-object.ts'
import type { Limits } from '../../shared/wire/limits.ts'
import { isMagnitude, mayBeRounded, ROUNDED_NUMBER_COMPLAINT } from '../../shared/wire/numbers.ts'
import { parseWith } from '../../shared/wire/parse.ts'

// Filters and serializers recurse, so depth is bounded as well as size.
const METADATA_DEPTH_MAX = 32

function requireWithin(field: string, text: string, limits: Limits, limit: keyof Limits): void {
  const bytes = Buffer.byteLength(text)
  if (bytes <= limits[limit]) return
  const detail = `"${field}" is ${bytes} bytes, and ${limit} is ${limits[limit]}; make it smaller.`
  throw new NearsideError(field === 'id' ? 'limit_exceeded' : 'too_large', detail)
}

function checkMetadata(value: JsonValue, path: string[], restore: boolean): void {
  // A backup may hold a number that was rounded when it was first written.
  if (
    typeof value === 'number' &&
    mayBeRounded(value) &&
    !(restore ? Number.isFinite(value) : isMagnitude(value))
  ) {
    throw new NearsideError(
      'invalid_request',
      `"${path.join('.').slice(0, 200)}" ${ROUNDED_NUMBER_COMPLAINT}.`,
    )
  }
  if (typeof value !== 'object' || value === null) return
  if (path.length > METADATA_DEPTH_MAX) {
    throw new NearsideError('limit_exceeded', `"metadata" is nested more than ${METADATA_DEPTH_MAX} deep.`)
  }
  for (const [key, inner] of Object.entries(value)) {
    path.push(key)
    checkMetadata(inner, path, restore)
    path.pop()
  }
}

export function validateChange(
  raw: unknown,
  limits: Limits,
  { restore = false }: { restore?: boolean } = {},
): Change {
  const change = parseWith(restore ? restoredChangeSchema : changeSchema, withoutNulls(raw))
  requireWithin('id', change.id, limits, 'idBytesMax')
  if (change.op === 'delete') return change
  requireWithin('text', change.text, limits, 'documentBytesMax')
  checkMetadata(change.metadata ?? {}, ['metadata'], restore)
  requireWithin('metadata', JSON.stringify(change.metadata ?? {}), limits, 'metadataBytesMax')
  return change
}

/** The id to report for a change that may be malformed. */
export function idOf(raw: unknown): string | null {
  return isJsonObject(raw) && typeof raw.id === 'string' ? raw.id : null
}
