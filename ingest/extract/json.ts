import { TEXT_FORMATS } from '../../shared/chunking/chunk.ts'
import { messageOf } from '../../shared/errors.ts'
import type { JsonValue } from '../../shared/filter/filter.ts'
import { versionSchema } from '../../shared/wire/changes.ts'
import { isJsonObject } from '../../shared/wire/json-object.ts'
import { assignRoles } from './columns.ts'
import { type ColumnNames, type Extracted, type Extraction, unreadable } from './extracted.ts'
import type { FileText } from './file-text.ts'
import { extractRecord, type Fields, recordDocument, textOf } from './record.ts'

const DEPTH_MAX = 32
const SAMPLE_CHARS = 1024 * 1024

function isTooDeep(value: JsonValue, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false
  return depth >= DEPTH_MAX || Object.values(value).some((item) => isTooDeep(item, depth + 1))
}

/** V8 gives either a position, or the ten characters on each side of the fault. */
function faultLine(json: string, message: string): number | undefined {
  const position = /at position (\d+)/.exec(message)?.[1]
  const context = /, \.{3}"(.*)"(?:\.{3})? is not valid/s.exec(message)?.[1]
  if (!json.includes('\n') || (position ?? context) === undefined) return undefined
  const offset = position ? Number(position) : json.indexOf(context ?? '') + 10
  return json.slice(0, offset).split('\n').length
}

function parse(json: string): JsonValue {
  let value: JsonValue
  try {
    value = JSON.parse(json)
  } catch (error) {
    // Some of these messages quote the text around the fault, which does not belong in a log.
    const cause = messageOf(error).replace(/, (?:\.{3})?".*/s, '')
    const line = faultLine(json, messageOf(error))
    throw unreadable(`it is not valid JSON${line ? ` at line ${line}` : ''}: ${cause}`, error)
  }
  if (isTooDeep(value, 0)) throw unreadable(`it is nested more than ${DEPTH_MAX} deep`)
  return value
}

/** Left to become metadata, a malformed or capitalised list would send the document to every region. */
function takeRegions(fields: Fields, columns: ColumnNames): Pick<Extracted, 'regions'> {
  const isRegions = (name: string): boolean => name.trim().toLowerCase() === 'regions'
  const field = [...fields.keys()].find(isRegions)
  if (field === undefined || columns.metadata?.some(isRegions)) return {}
  const regions = fields.get(field) ?? null
  fields.delete(field)
  if (regions === null) return {}
  if (Array.isArray(regions) && regions.every((region) => typeof region === 'string')) return { regions }
  throw unreadable(
    `its "${field}" is not a list of names, such as ["eu"]; if it is only data, name it in --metadata-columns`,
  )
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

/** Reads one file's records. Once one has had a text field, a record without any is a mistake. */
function recordReader(columns: ColumnNames): (value: JsonValue) => Extracted {
  let textField: string | undefined
  return (value) => {
    if (typeof value === 'string' && value.trim() !== '') return { text: textOf(value) }
    if (!isJsonObject(value)) throw unreadable('it is not a JSON object')
    const fields: Fields = new Map(Object.entries(value))
    if (value.op === 'delete') throw unreadable('it is a delete; send changes to POST /v1/changes')
    if (value.op === 'upsert') fields.delete('op')
    const regions = takeRegions(fields, columns)
    const roles = assignRoles([...fields.keys()], columns)
    textField ??= roles.text[0]
    if (roles.text.length === 0 && textField !== undefined) roles.text = [textField]
    const wire = roles.text.length > 0 ? takeWireFields(fields) : {}
    const document = recordDocument(fields, roles, (field) => fields.get(field) ?? null)
    return { ...document, ...wire, ...regions, metadata: { ...document.metadata, ...wire.metadata } }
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
    yield extractRecord({ ordinal, label: `line ${lineNumber}` }, () => read(parse(json)))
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
  const members = Object.values(value)
  const lists = members.filter((member) => Array.isArray(member)).filter((list) => isJsonObject(list[0]))
  return lists.length === 1 && (members.length === 1 || hasTextField(lists[0][0], columns))
    ? lists[0]
    : undefined
}

async function* extractWhole(file: FileText, columns: ColumnNames): AsyncGenerator<Extraction> {
  const value = parse(await file.whole('write it as JSONL, one record a line'))
  const read = recordReader(columns)
  const records = recordsIn(value, columns)
  if (records === undefined)
    yield { document: hasTextField(value, columns) ? read(value) : { text: textOf(value) } }
  for (const [index, record] of records?.entries() ?? []) {
    yield extractRecord({ ordinal: index + 1, label: `record ${index + 1}` }, () => read(record))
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
