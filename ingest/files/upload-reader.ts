import { setImmediate as pause } from 'node:timers/promises'
import pLimit, { type LimitFunction } from 'p-limit'
import { type Extracted, type RecordPlace, unreadable } from '../../documents/formats/extracted.ts'
import { FileBytes, MIB } from '../../documents/formats/file-bytes.ts'
import { ReaderPool } from '../../documents/isolation/reader-pool.ts'
import { recordSuffix, toUpsert } from '../../documents/sources/document-fields.ts'
import { hasCode, NearsideError } from '../../shared/base/errors.ts'
import type { ChangeResult, Upsert } from '../../shared/wire/changes.ts'
import type { Limits } from '../../shared/wire/limits.ts'
import { validateChange } from '../changes/validate.ts'
import { uploadSource } from '../stores/heads.ts'
import type { Upload } from './upload.ts'

const READING_LIMITS = { timeMsMax: 60_000, memoryBytesMax: 1024 * MIB }
const READERS_MAX = 4
/** What a file's documents may take together, since all are held until the last has been read. */
const DOCUMENTS_CHARS_MAX = 64 * MIB
const RECORDS_MAX = 200_000
const WARNINGS_MAX = 10

/** A file's documents, and what kept some of its rows from being one. */
export interface ReadFile {
  upserts: Upsert[]
  refused: ChangeResult[]
  warnings: string[]
  /** Whether it is a table, whose documents have ids of their own. */
  hasRows: boolean
}

/** The readers name the flags of `nearside ingest`, which are parameters here. */
function inQueryTerms(reason: string): string {
  return reason.replace(
    /(?<= )--([a-z]+)(?:-([a-z])([a-z]+))?/g,
    (_, first, initial = '', rest = '') => `?${first}${initial.toUpperCase()}${rest}=`,
  )
}

function upsertOf(
  document: Extracted,
  record: RecordPlace | undefined,
  { id, fields }: Upload,
  limits: Limits,
): Upsert {
  const { metadata, regions, version = document.version } = fields
  const isFile = record === undefined
  const origin = {
    id: isFile ? id : id + recordSuffix(document.id, record),
    source: uploadSource(id),
    relativePath: id,
    isFile,
  }
  const title = isFile ? (fields.title ?? document.title) : document.title || fields.title
  const { url: _path, ...upsert } = toUpsert({ ...document, title, version }, origin, {
    metadata,
    regions,
    limits,
  })
  const url = (isFile ? (fields.url ?? document.url) : document.url || fields.url) || undefined
  validateChange({ ...upsert, url }, limits)
  return { ...upsert, url }
}

/** Reads uploads off the event loop. A tenant has one reader at a time, so a bad file holds up only its own. */
export class UploadReader {
  readonly #pool = new ReaderPool(READING_LIMITS)
  readonly #readers = pLimit(READERS_MAX)
  readonly #turns = new Map<string, LimitFunction>()

  /** `use` runs in the tenant's turn too, which bounds the documents in memory. */
  async inTurn<Result>(tenant: string, use: () => Promise<Result>): Promise<Result> {
    const turn = this.#turns.get(tenant) ?? pLimit(1)
    this.#turns.set(tenant, turn)
    return turn(async () => {
      try {
        return await use()
      } finally {
        if (turn.pendingCount === 0) this.#turns.delete(tenant)
      }
    })
  }

  async read(upload: Upload, bytes: Uint8Array, limits: Limits, signal: AbortSignal): Promise<ReadFile> {
    try {
      return await this.#readers(() => this.#read(upload, bytes, limits, signal))
    } catch (error) {
      if (signal.aborted) throw new NearsideError('cancelled', 'The caller has gone.')
      if (!hasCode(error, 'unreadable_file')) throw error
      throw new NearsideError(
        'unreadable_file',
        `The file was not stored: ${inQueryTerms(error.message).replace(/\.$/, '')}.`,
      )
    }
  }

  close(): void {
    this.#pool.close()
  }

  async #read(upload: Upload, bytes: Uint8Array, limits: Limits, signal: AbortSignal): Promise<ReadFile> {
    const upserts = new Map<string, Upsert>()
    const refused: ChangeResult[] = []
    const warnings = new Set<string>()
    let [chars, hasRows] = [0, false]
    for await (const extraction of this.#pool.extract(new FileBytes(upload.id, bytes), upload.format, {
      ...upload.options,
      signal,
    })) {
      const { record } = extraction
      hasRows ||= record !== undefined
      try {
        if ('reason' in extraction) throw unreadable(extraction.reason)
        const { document } = extraction
        if (document.text.trim() === '' && !document.title) continue
        const upsert = upsertOf(document, record, upload, limits)
        if (upserts.has(upsert.id))
          throw unreadable(`its id "${document.id}" is already that of an earlier record`)
        upserts.set(upsert.id, upsert)
        chars += JSON.stringify(upsert).length
        for (const warning of document.warnings ?? [])
          if (warnings.size < WARNINGS_MAX) warnings.add(inQueryTerms(warning))
      } catch (error) {
        if (record === undefined || !(error instanceof NearsideError)) throw error
        const detail = `${record.label}: ${inQueryTerms(error.message)}`.slice(0, 500)
        refused.push({ id: null, status: 'rejected', error: { code: error.code, detail } })
      }
      const count = upserts.size + refused.length
      if (chars > DOCUMENTS_CHARS_MAX || count > RECORDS_MAX) {
        const detail = `The file has more than ${RECORDS_MAX} rows, or ${DOCUMENTS_CHARS_MAX / MIB} MiB of text and metadata; split it.`
        throw new NearsideError('too_large', detail)
      }
      if (count % 100 === 0) await pause()
    }
    if (upserts.size === 0)
      throw unreadable(refused[0]?.error?.detail ?? 'it is empty; to remove a file, use DELETE')
    return { upserts: [...upserts.values()], refused, warnings: [...warnings], hasRows }
  }
}
