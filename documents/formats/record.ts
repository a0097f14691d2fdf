import { hasCode } from '../../shared/base/errors.ts'
import type { JsonValue } from '../../shared/wire/filter.ts'
import { isJsonObject } from '../../shared/wire/json-object.ts'
import type { Roles } from './columns.ts'
import { draftMark } from './drafts.ts'
import { type Extracted, type Extraction, type RecordPlace, unreadable } from './extracted.ts'

/** A row or a JSON object. A `Map`, since a column may be called `__proto__`. */
export type Fields = Map<string, JsonValue>

/** Where every field is part of the text, only the short ones are worth filtering on as well. */
const REPEATED_VALUE_CHARS_MAX = 200

function isBlank(value: JsonValue | undefined): value is null | undefined | '' {
  return value === undefined || value === null || value === ''
}

/** A value as lines of `name: value`, with the path to each nested one. */
function describe(value: JsonValue | undefined, path: string): string[] {
  if (isBlank(value)) return []
  const line = (text: string): string[] => [path === '' ? text : `${path}: ${text}`]
  if (typeof value !== 'object') return line(String(value))
  if (!Array.isArray(value)) {
    return Object.entries(value).flatMap(([key, item]) =>
      describe(item, path === '' ? key : `${path}.${key}`),
    )
  }
  if (path === '' || value.some((item) => typeof item === 'object'))
    return value.flatMap((item) => describe(item, path))
  return value.length === 0 ? [] : line(value.join(', '))
}

export function textOf(value: JsonValue | undefined): string {
  return describe(value, '').join('\n').replace(/\r\n?/g, '\n').trim()
}

function idOf(fields: Fields, field: string | undefined): string | undefined {
  if (field === undefined) return undefined
  const value = fields.get(field)
  const id = isJsonObject(value) ? value.$oid : value
  if (typeof id === 'string' && id !== '') return id
  if (Number.isSafeInteger(id)) return String(id)
  if (isBlank(value)) throw unreadable(`its "${field}" is empty`)
  throw unreadable(`its "${field}" is neither a string nor a whole number; put it in quotes`)
}

/** `typed` gives a field's value as metadata. */
export function recordDocument(fields: Fields, roles: Roles, typed: (field: string) => JsonValue): Extracted {
  const textIn = (field: string | undefined): string => (field === undefined ? '' : textOf(fields.get(field)))
  const others = [...fields.keys()].filter(
    (field) => field !== roles.id && field !== roles.url && fields.get(field) !== '',
  )
  const hasText = roles.text.length > 0
  const parts = hasText
    ? roles.text.map(textIn)
    : others.flatMap((field) => describe(fields.get(field), field))
  const text = parts.filter((part) => part !== '').join(hasText ? '\n\n' : '\n')
  const title = textIn(roles.title)
  if (text === '' && title === '')
    throw unreadable(hasText ? `its "${roles.text[0]}" is empty` : 'it has no text')

  const isMetadata = (field: string): boolean => {
    if (roles.metadata) return roles.metadata.includes(field)
    if (hasText) return field !== roles.title && !roles.text.includes(field)
    return JSON.stringify(fields.get(field)).length <= REPEATED_VALUE_CHARS_MAX
  }
  return {
    id: idOf(fields, roles.id),
    text,
    format: (['markdown', 'html'] as const).find((format) => format === roles.text[0]?.toLowerCase()),
    title,
    url: textIn(roles.url),
    metadata: Object.fromEntries(others.filter(isMetadata).map((field) => [field, typed(field)])),
    draftMark: draftMark(fields, 'record'),
    isRawData: !hasText,
  }
}

/** One bad record costs only itself. */
export function extractRecord(record: RecordPlace, read: () => Extracted): Extraction {
  try {
    return { document: read(), record }
  } catch (error) {
    if (hasCode(error, 'unreadable_file')) return { reason: error.message, record }
    throw error
  }
}
