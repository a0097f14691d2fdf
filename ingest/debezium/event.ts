/** Reads Debezium's envelope, with or without its schema, and the flat row that `ExtractNewRecordState` makes of it. */
import { NearsideError } from '../../shared/base/errors.ts'
import type { JsonValue } from '../../shared/wire/filter.ts'
import { isJsonObject } from '../../shared/wire/json-object.ts'

export type Columns = Record<string, JsonValue>

export interface RowEvent {
  /** `r` is a row read by a snapshot, and `t` a truncate. An unwrapped row that does not say is `u`. */
  op: 'c' | 'u' | 'd' | 'r' | 't'
  /** After a delete, only the primary key can be trusted: other columns may hold made-up defaults. */
  columns: Columns
  table: string | null
  /** The change's place in the database's log. */
  position: bigint | null
  /** Set for the delete that a Kafka tombstone stands for. */
  isTombstone?: true
}

type SourceField = (name: string) => string

const scalarOf = (value: JsonValue | undefined): string =>
  typeof value === 'object' ? '' : String(value ?? '')

const integerOf = (digits = ''): bigint | null => (/^\d{1,30}$/.test(digits) ? BigInt(digits) : null)

function positionOf(field: SourceField): bigint | null {
  // MySQL and MariaDB: a numbered file, an offset in it, and a row of the event there.
  const [file, offset] = [integerOf(field('file').match(/\.(\d{1,9})$/)?.[1]), integerOf(field('pos'))]
  if (file !== null && offset !== null)
    return (file << 80n) + (offset << 32n) + (integerOf(field('row')) ?? 0n)
  return integerOf(field('lsn'))
}

function rowEvent(op: JsonValue, columns: JsonValue | undefined, field: SourceField): RowEvent | null {
  if (op === 'm') return null
  const name = [field('db'), field('schema'), field('table')].filter(Boolean)
  const where = { table: field('table') ? name.join('.') : null, position: positionOf(field) }
  if (op === 't') return { op, columns: {}, ...where }
  if (op !== 'c' && op !== 'u' && op !== 'd' && op !== 'r') {
    throw new NearsideError(
      'invalid_request',
      `The operation ${JSON.stringify(op).slice(0, 20)} is not one of Debezium's.`,
    )
  }
  if (!isJsonObject(columns)) {
    throw new NearsideError(
      'invalid_request',
      `The event's "${op === 'd' ? 'before' : 'after'}" is not a row of columns.`,
    )
  }
  return { op, columns, ...where }
}

/** Heartbeats, transaction markers and schema changes. */
function isBookkeeping(body: Columns): boolean {
  const hasAll = (...keys: string[]): boolean => keys.every((key) => key in body)
  return (
    Object.keys(body).join() === 'ts_ms' ||
    hasAll('status', 'event_count', 'data_collections') ||
    hasAll('ddl', 'source')
  )
}

function payloadOf(json: unknown): unknown {
  return isJsonObject(json) && Object.keys(json).sort().join() === 'payload,schema' ? json.payload : json
}

/** `key` is a Kafka record's, which holds the row's primary key. */
export function readTombstone(key: unknown): RowEvent {
  const columns = payloadOf(key)
  if (!isJsonObject(columns))
    throw new NearsideError('invalid_request', "A tombstone's key is not a JSON object.")
  return { op: 'd', columns, table: null, position: null, isTombstone: true }
}

/** Null for whatever is about no row, such as a tombstone without its key. */
export function readEvent(json: unknown): RowEvent | null {
  const body = payloadOf(json)
  if (body === null) return null
  if (!isJsonObject(body)) throw new NearsideError('invalid_request', 'The event is not a JSON object.')
  if (isBookkeeping(body)) return null
  if ('op' in body && ('after' in body || 'before' in body || isJsonObject(body.source))) {
    const source = isJsonObject(body.source) ? body.source : {}
    return rowEvent(body.op, body.op === 'd' ? body.before : body.after, (name) => scalarOf(source[name]))
  }
  const op = scalarOf(body.__deleted) === 'true' ? 'd' : (body.__op ?? 'u')
  return rowEvent(op, body, (name) => scalarOf(body[`__${name}`] ?? body[`__source_${name}`]))
}
