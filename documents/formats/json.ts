import { messageOf } from '../../shared/base/errors.ts'
import { versionSchema } from '../../shared/wire/changes.ts'
import { TEXT_FORMATS } from '../../shared/wire/chunk.ts'
import type { JsonValue } from '../../shared/wire/filter.ts'
import { isJsonObject } from '../../shared/wire/json-object.ts'
import { assignRoles } from './columns.ts'
import { holdsNoDates, readDate } from './dates.ts'
import { draftMark } from './drafts.ts'
import { type ColumnNames, type Extracted, type Extraction, unreadable } from './extracted.ts'
import type { FileText } from './file-text.ts'
import { isDeeperThan, LARGE_NUMBER_WARNING, quoteLargeNumbers } from './json-values.ts'
import { extractRecord, type Fields, recordDocument, textOf } from './record.ts'
import { narrowRegions, regionsWithin, takeRegions } from './regions.ts'

const DEPTH_MAX = 32
const SAMPLE_CHARS = 1024 * 1024

/** V8 gives either a position, or the ten characters on each side of the fault. */
function faultLine(json: string, message: string): number | undefined {
  const position = /at position (\d+)/.exec(message)?.[1]
  const context = /, \.{3}"(.*)"(?:\.{3})? is not valid/s.exec(message)?.[1]
  if (!json.includes('\n') || (position ?? context) === undefined) return undefined
  const offset = position ? Number(position) : json.indexOf(context ?? '') + 10
  return json.slice(0, offset).split('\n').length
}

function parse(json: string): { value: JsonValue; warnings: string[] } {
  let value: JsonValue
  try {
    value = JSON.parse(json)
  } catch (error) {
    // Some of these messages quote the text around the fault, which does not belong in a log.
    const cause = messageOf(error).replace(/, (?:\.{3})?".*/s, '')
    const line = faultLine(json, messageOf(error))
    throw unreadable(`it is not valid JSON${line ? ` at line ${line}` : ''}: ${cause}`, error)
  }
  if (isDeeperThan(DEPTH_MAX, value)) throw unreadable(`it is nested more than ${DEPTH_MAX} deep`)
  const exact = quoteLargeNumbers(json)
  return exact === json
    ? { value, warnings: [] }
    : { value: JSON.parse(exact), warnings: [LARGE_NUMBER_WARNING] }
}

/** Takes out the fields that mean here what they mean in `POST /v1/changes`. */
function takeWireFields(fields: Fields): Partial<Extracted> {
  const metadata = fields.get('metadata')
  const wire = {
    metadata: isJsonObject(metadata) ? metadata : undefined,
    format: TEXT_FORMATS.find((format) => format === fields.get('format')),
    version: versionSchema.safeParse(fields.get('version')).data,
  }
  const present = Object.entries(wire).filter(([, value]) => value !== undefined)
  for (const [name] of present) fields.delete(name)
  return Object.fromEntries(present)
}

/** JSON's values are stored as they are given, and filters compare only ISO dates rightly. */
function localDateWarnings(metadata: Record<string, JsonValue>): string[] {
  return Object.entries(metadata).flatMap(([name, value]) => {
    if (typeof value !== 'string' || holdsNoDates(name) || /^\d{4}-\d\d-\d\d/.test(value)) return []
    const { dmy, mdy } = readDate(value)
    return (dmy ?? mdy)
      ? `filters see the dates in "${name}" as text; to compare them, write them as 2024-01-31`
      : []
  })
}

/** Reads one file's records. Once one has had a text field, a record without any is a mistake. */
function recordReader(columns: ColumnNames): (value: JsonValue, warnings: string[]) => Extracted {
  let textField: string | undefined
  return (value, warnings) => {
    if (typeof value === 'string' && value.trim() !== '') return { text: textOf(value), isRawData: true }
    if (!isJsonObject(value)) throw unreadable('it is not a JSON object')
    const fields: Fields = new Map(Object.entries(value))
    if (value.op === 'delete') throw unreadable('it is a delete; send changes to POST /v1/changes')
    if (value.op === 'upsert') fields.delete('op')
    const ownRegions = takeRegions(fields, columns)
    const roles = assignRoles([...fields.keys()], columns)
    textField ??= roles.text[0]
    if (roles.text.length === 0 && textField !== undefined) roles.text = [textField]
    const wire = roles.text.length > 0 ? takeWireFields(fields) : {}
    const document = recordDocument(fields, roles, (field) => fields.get(field) ?? null)
    const metadata = { ...document.metadata, ...wire.metadata }
    return {
      ...document,
      ...wire,
      metadata,
      warnings: [...warnings, ...localDateWarnings(metadata)],
      regions: document.isRawData ? regionsWithin(value, columns) : ownRegions,
      draftMark: document.draftMark ?? draftMark(new Map(Object.entries(wire.metadata ?? {})), 'record'),
    }
  }
}

async function* extractLines(file: FileText, columns: ColumnNames): AsyncGenerator<Extraction> {
  const read = recordReader(columns)
  let lineNumber = 0
  let ordinal = 0
  for await (const line of file.lines()) {
    lineNumber += 1
    // Files that were joined with `cat` have a byte-order mark mid-way, which `trim` takes for space.
    const json = line.trim()
    if (json === '') continue
    ordinal += 1
    yield extractRecord({ ordinal, label: `line ${lineNumber}` }, () => {
      const { value, warnings } = parse(json)
      return read(value, warnings)
    })
  }
}

function hasTextField(value: JsonValue, columns: ColumnNames): boolean {
  if (!isJsonObject(value)) return false
  const fields = Object.keys(value)
  return [...assignRoles(fields, {}).text, ...(columns.text ?? [])].some(
    (field) => typeof value[field] === 'string',
  )
}

/** An array, or the one array of documents in an envelope such as `{"documents": […], "total": 2}`. */
function recordsIn(value: JsonValue, columns: ColumnNames): JsonValue[] | undefined {
  if (Array.isArray(value)) return value
  if (!isJsonObject(value) || hasTextField(value, columns)) return undefined
  const members = new Map(Object.entries(value))
  takeRegions(members, columns)
  const lists = [...members.values()]
    .filter((member) => Array.isArray(member))
    .filter((list) => isJsonObject(list[0]))
  return lists.length === 1 && (members.size === 1 || hasTextField(lists[0][0], columns))
    ? lists[0]
    : undefined
}

async function* extractWhole(file: FileText, columns: ColumnNames): AsyncGenerator<Extraction> {
  const { value, warnings } = parse(await file.whole('write it as JSONL, one record a line'))
  const read = recordReader(columns)
  if (hasTextField(value, columns)) {
    yield { document: read(value, warnings) }
    return
  }
  const records = recordsIn(value, columns)
  // What stands around the records speaks for all of them.
  const envelope = Object.entries(isJsonObject(value) ? value : {}).filter(([, member]) => member !== records)
  const regions = regionsWithin(Object.fromEntries(envelope), columns)
  const mark = draftMark(new Map(envelope), 'record')
  if (records === undefined)
    yield { document: { text: textOf(value), regions, draftMark: mark, isRawData: true } }
  for (const [index, record] of records?.entries() ?? []) {
    yield extractRecord({ ordinal: index + 1, label: `record ${index + 1}` }, () => {
      const document = read(record, warnings)
      const narrowed = narrowRegions(document.regions, regions, "the file's")
      return { ...document, regions: narrowed, draftMark: document.draftMark ?? mark }
    })
  }
}

/** Either kind is often saved under the other's extension, so the first lines have the last word. */
export async function* extractJson(
  file: FileText,
  expected: 'json' | 'jsonl',
  columns: ColumnNames,
): AsyncGenerator<Extraction> {
  const sample = (await file.head(SAMPLE_CHARS)).trimStart()
  if (sample === '') return
  const isLines =
    expected === 'jsonl' ? !/^(?:\[|\{[ \t]*\n)/.test(sample) : /^\{[^\n]*\}[ \t]*\n\s*\{/.test(sample)
  yield* isLines ? extractLines(file, columns) : extractWhole(file, columns)
}
