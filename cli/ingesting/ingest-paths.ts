import { type ListedFile, type Listing, listSources } from '../../ingest/sources/listing.ts'
import { type SourceDocument, type SourceOptions, SourceReader } from '../../ingest/sources/read-sources.ts'
import { inScope, type SourceScope } from '../../ingest/sources/source-name.ts'
import type { NearsideClient } from '../../shared/client/client.ts'
import { hasCode } from '../../shared/errors.ts'
import type { Change, ChangeResult } from '../../shared/wire/changes.ts'
import { BatchWriter } from './batch-writer.ts'
import { IngestReport } from './ingest-report.ts'
import { TextProgress } from './text-progress.ts'

/** Without `sync`, the list of stored documents only serves a warning, which is not worth a long wait. */
const DOCUMENTS_CHECKED_MAX = 2000

export interface IngestOptions extends SourceOptions {
  paths: readonly string[]
  /** With an `ingestUrl`. A dry run without `sync` needs none. */
  client: NearsideClient
  /** Also deletes the documents that these paths gave before and no longer do. */
  sync?: boolean
  /** Lets a sync take over an id that another source holds. */
  replace?: boolean
  /** Gets each change instead of the server. */
  dryRun?: (change: Change) => void
  /** Shows a bar on standard error. */
  progress?: boolean
}

/** What one run leaves for the next, so that watching costs only the files that change. */
export interface IngestMemory {
  sourceById?: Map<string, string | undefined>
  settledFiles: Map<string, { stamp: string; ids: string[] }>
}

class IngestRun {
  readonly #report = new IngestReport()
  readonly #options: IngestOptions
  readonly #listing: Listing
  readonly #stored: Map<string, string | undefined>
  readonly #settled: IngestMemory['settledFiles']
  readonly #reader: SourceReader
  readonly #writer: BatchWriter
  readonly #progress: TextProgress
  /** What could not be read, and whose documents therefore stay. */
  readonly #unread = new Map<string, SourceScope>()

  constructor(options: IngestOptions, listing: Listing, memory: Required<IngestMemory>) {
    this.#options = options
    this.#listing = listing
    this.#stored = memory.sourceById
    this.#settled = memory.settledFiles
    this.#reader = new SourceReader(options)
    this.#writer = new BatchWriter(options.client, options.signal)
    this.#progress = new TextProgress(listing.files)
  }

  async run(): Promise<IngestReport> {
    if (this.#options.progress) this.#progress.show()
    try {
      await this.#sendFiles()
    } finally {
      this.#progress.stop()
    }
    // Deletes go last, so that a renamed file is never missing from search and an interrupted run deletes nothing.
    if (this.#options.sync) await this.#deleteRemoved()
    return this.#report
  }

  async #sendFiles(): Promise<void> {
    for (const notice of this.#listing.notices) {
      this.#report.note(notice)
      if (notice.kind === 'refused') this.#unread.set(notice.scope.source, notice.scope)
    }
    const settledBefore = new Map(this.#settled)
    this.#settled.clear()
    for (const file of this.#listing.files) {
      const before = settledBefore.get(file.path)
      this.#report.files += 1
      if (before?.stamp === file.stamp && this.#reader.reclaim(file, before.ids)) {
        this.#settled.set(file.path, before)
        this.#report.documents += before.ids.length
        this.#report.unchanged += before.ids.length
        this.#progress.read(file, file.sizeBytes, 0)
      } else {
        await this.#sendFile(file)
      }
    }
    this.#report.writeToken = await this.#writer.finish()
  }

  async #sendFile(file: ListedFile): Promise<void> {
    const ids: string[] = []
    this.#settled.set(file.path, { stamp: file.stamp, ids })
    let bytesCounted = 0
    for await (const event of this.#reader.read(file)) {
      if (event.kind === 'document') {
        this.#progress.read(file, event.bytesRead - bytesCounted, event.upsert.text.length)
        bytesCounted = event.bytesRead
        ids.push(event.upsert.id)
        if (event.warning) this.#report.warn(event, event.warning)
        await this.#sendDocument(event)
      } else if (event.kind === 'refused') {
        this.#unread.set(event.scope.source, event.scope)
        this.#refuse(event, event.reason)
      } else {
        this.#report.note(event)
      }
    }
    this.#progress.read(file, file.sizeBytes - bytesCounted, 0)
  }

  async #sendDocument(document: SourceDocument): Promise<void> {
    const { id, source, text } = document.upsert
    const holder = this.#stored.get(id)
    const isForeign = this.#stored.has(id) && holder !== source && !this.#owns(holder)
    if (isForeign && this.#options.sync && !this.#options.replace) {
      const remedy = 'keep both with --id-prefix, or take it over with --replace'
      this.#refuse(document, `the id "${id}" belongs to ${holder ?? 'another source'}; ${remedy}`)
      this.#progress.settle(text.length, false)
      return
    }
    this.#report.documents += 1
    await this.#write(document.upsert, ({ status, error }) => {
      this.#progress.settle(text.length, status === 'applied')
      if (status === 'rejected' || status === 'accepted')
        return this.#refuse(document, error?.detail ?? status)
      this.#report[status] += 1
      if (status === 'stale') return
      if (isForeign && !this.#options.replace) this.#report.replaced.push(id)
      if (this.#options.sync) this.#stored.set(id, source)
    })
  }

  async #deleteRemoved(): Promise<void> {
    const unreadFolders = [...this.#unread.values()].filter((scope) => scope.isFolder)
    for (const [id, source = ''] of this.#stored) {
      const isUnread = this.#unread.has(source) || unreadFolders.some((scope) => inScope(source, scope))
      if (this.#reader.has(id) || !this.#owns(source) || isUnread) continue
      if (!(await this.#isStillHeldBy(source, id))) continue
      await this.#write({ op: 'delete', id }, ({ status, error }) => {
        if (status === 'rejected') return this.#refuse({ path: id }, error?.detail ?? status)
        this.#report.deleted += 1
        this.#stored.delete(id)
      })
    }
    this.#report.writeToken = (await this.#writer.finish()) ?? this.#report.writeToken
  }

  /** The list may be days old in a watch, and another source may have written the id since. */
  async #isStillHeldBy(source: string, id: string): Promise<boolean> {
    const { client, signal } = this.#options
    try {
      const current = await client.getDocument(id, { signal })
      this.#stored.set(id, current.source)
      return current.source === source
    } catch (error) {
      if (!hasCode(error, 'not_found', 'invalid_request')) throw error
      this.#stored.delete(id)
      return false
    }
  }

  async #write(change: Change, onResult: (result: ChangeResult) => void): Promise<void> {
    if (this.#options.dryRun) this.#options.dryRun(change)
    else await this.#writer.add(change, onResult)
  }

  #owns(source: string | undefined): boolean {
    return this.#listing.scopes.some((scope) => inScope(source, scope))
  }

  #refuse({ path, place }: { path: string; place?: string }, reason: string): void {
    this.#settled.delete(path)
    this.#report.note({ kind: 'refused', path, place, reason })
  }
}

async function storedSources({
  client,
  sync,
  dryRun,
  signal,
}: IngestOptions): Promise<Map<string, string | undefined>> {
  const sourceById = new Map<string, string | undefined>()
  if (dryRun && !sync) return sourceById
  for await (const { id, source } of client.listDocuments({ signal })) {
    sourceById.set(id, source)
    if (!sync && sourceById.size >= DOCUMENTS_CHECKED_MAX) break
  }
  return sourceById
}

/**
 * Writes the documents in files and folders, and resolves when ingest has applied them. A file that cannot be read
 * is in the report; only a failure of the whole, such as a missing path or an unreachable server, is thrown.
 */
export async function ingestPaths(
  options: IngestOptions,
  memory: IngestMemory = { settledFiles: new Map() },
): Promise<IngestReport> {
  const listing = await listSources(options.paths, options)
  memory.sourceById ??= await storedSources(options)
  const run = new IngestRun(options, listing, { ...memory, sourceById: memory.sourceById })
  try {
    return await run.run()
  } catch (error) {
    // Some of what was read may never have arrived.
    memory.settledFiles.clear()
    memory.sourceById = undefined
    throw error
  }
}
