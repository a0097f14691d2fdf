import { FileBytes } from '../../documents/formats/file-bytes.ts'
import { FileText } from '../../documents/formats/file-text.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { requireReadable } from '../../shared/base/format-version.ts'
import {
  type BackupOrigin,
  EXPORT_FORMAT,
  type ExportLine,
  exportLineSchema,
  type ImportRequest,
  type Missing,
} from '../../shared/wire/backup.ts'
import { parseWith } from '../../shared/wire/parse.ts'

export interface BackupSummary {
  tenants: ImportRequest['tenants']
  documents: number
  deletes: number
  /** What was damaged when it was taken, and so is not in it. */
  missing: Missing[]
  origin?: BackupOrigin
}

/** Which kinds of line may come before each. */
const FOLLOWS: Record<ExportLine['type'], Array<ExportLine['type'] | null>> = {
  'nearside-export': [null],
  tenant: ['nearside-export', 'tenant', 'change'],
  change: ['tenant', 'change'],
  missing: ['nearside-export', 'tenant', 'change'],
  end: ['nearside-export', 'tenant', 'change'],
}

function parseLine(text: string, previous: ExportLine['type'] | null): ExportLine {
  const line = parseWith(exportLineSchema, JSON.parse(text))
  if (FOLLOWS[line.type].includes(previous)) return line
  throw new NearsideError('corrupt_data', `A "${line.type}" line cannot come here.`)
}

export async function* fileLines(path: string): AsyncGenerator<string> {
  yield* new FileText(new FileBytes(path), 'utf-8').lines()
}

/** Throws if the backup is cut or altered, at the latest after its last line. `name` is for messages. */
export async function* readBackup(lines: AsyncIterable<string>, name: string): AsyncGenerator<ExportLine> {
  const damaged = (fault: string): NearsideError =>
    new NearsideError('corrupt_data', `${name} is not a whole backup: ${fault}`)
  let previous: ExportLine['type'] | null = null
  let lineNumber = 0
  let changes = 0
  for await (const text of lines) {
    lineNumber += 1
    if (text.trim() === '') continue
    let line: ExportLine
    try {
      line = parseLine(text, previous)
    } catch (error) {
      throw damaged(
        previous === null ? '`nearside export` did not write it.' : `line ${lineNumber}: ${messageOf(error)}`,
      )
    }
    if (line.type === 'nearside-export') requireReadable('backup', line.format, EXPORT_FORMAT)
    if (line.type === 'change') changes += 1
    if (line.type === 'end' && line.changes !== changes)
      throw damaged(`it holds ${changes} of ${line.changes} changes.`)
    if (line.type !== 'missing') previous = line.type
    yield line
  }
  if (previous !== 'end') throw damaged('it is cut short.')
}

/** Reads the whole backup, so that a damaged one is refused before anything is done with it. */
export async function checkBackup(lines: AsyncIterable<string>, name: string): Promise<BackupSummary> {
  const summary: BackupSummary = { tenants: [], documents: 0, deletes: 0, missing: [] }
  let regions: string[] = []
  for await (const line of readBackup(lines, name)) {
    if (line.type === 'tenant') {
      regions = []
      summary.tenants.push({ tenant: line.tenant, settings: line.settings, regions })
    } else if (line.type === 'change' && line.change.op === 'upsert') {
      summary.documents += 1
      regions.push(...(line.change.regions ?? []).filter((region) => !regions.includes(region)))
    } else if (line.type === 'change') {
      summary.deletes += 1
    } else if (line.type === 'missing') {
      summary.missing.push({ tenant: line.tenant, id: line.id, detail: line.detail })
    } else if (line.type === 'end') {
      summary.origin = line.origin
    }
  }
  return summary
}
