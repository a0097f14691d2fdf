import { FileBytes } from '../../ingest/extract/file-bytes.ts'
import { FileText } from '../../ingest/extract/file-text.ts'
import { messageOf, NearsideError } from '../../shared/errors.ts'
import { requireReadable } from '../../shared/replication/envelope.ts'
import { EXPORT_FORMAT, type ExportLine, exportLineSchema } from '../../shared/wire/admin.ts'
import { parseWith } from '../../shared/wire/parse.ts'

export interface BackupSummary {
  tenants: string[]
  documents: number
  deletes: number
}

/** Which kinds of line may come before each. */
const FOLLOWS: Record<ExportLine['type'], Array<ExportLine['type'] | null>> = {
  'nearside-export': [null],
  tenant: ['nearside-export', 'tenant', 'change'],
  change: ['tenant', 'change'],
  end: ['nearside-export', 'tenant', 'change'],
}

function parseLine(text: string, previous: ExportLine['type'] | null): ExportLine {
  const line = parseWith(exportLineSchema, JSON.parse(text))
  if (FOLLOWS[line.type].includes(previous)) return line
  throw new NearsideError('corrupt_data', `A "${line.type}" line cannot come here.`)
}

/** Throws unless the backup is whole, at the latest after its last line. `name` is for messages. */
export async function* readBackup(path: string, name = path): AsyncGenerator<ExportLine> {
  const damaged = (fault: string): NearsideError =>
    new NearsideError('corrupt_data', `${name} is not a whole backup: ${fault}`)
  let previous: ExportLine['type'] | null = null
  let lineNumber = 0
  let changes = 0
  for await (const text of (await FileText.open(new FileBytes(path), undefined)).lines()) {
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
    previous = line.type
    yield line
  }
  if (previous !== 'end') throw damaged('it is cut short.')
}

/** Reads the whole backup, so that a damaged one is refused before anything is done with it. */
export async function checkBackup(path: string, name = path): Promise<BackupSummary> {
  const summary: BackupSummary = { tenants: [], documents: 0, deletes: 0 }
  for await (const line of readBackup(path, name)) {
    if (line.type === 'tenant') summary.tenants.push(line.tenant)
    if (line.type === 'change') summary[line.change.op === 'upsert' ? 'documents' : 'deletes'] += 1
  }
  return summary
}
