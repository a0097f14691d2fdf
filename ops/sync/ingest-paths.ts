import { LanguageTally } from '../../documents/language-tally.ts'
import {
  type ListedFile,
  type Listing,
  listSources,
  type NamedScope,
} from '../../documents/sources/listing.ts'
import {
  type SourceDocument,
  type SourceOptions,
  SourceReader,
} from '../../documents/sources/read-sources.ts'
import { inScope, type SourceScope, sourceName } from '../../documents/sources/source-name.ts'
import { findPreset, multilingualAdvice } from '../../node/models/presets.ts'
import { hasCode } from '../../shared/base/errors.ts'
import type { NearsideClient } from '../../shared/client/client.ts'
import type { Change, ChangeResult, Upsert } from '../../shared/wire/changes.ts'
import type { SourcePage } from '../../shared/wire/sources.ts'
import { BatchWriter } from './batch-writer.ts'
import { IngestReport } from './ingest-report.ts'
import { massDeletes } from './mass-delete.ts'
import { RememberedRegions, type StoredEntry } from './remembered-regions.ts'
import { TextProgress } from './text-progress.ts'

/** The root of the documents that `nearside dev` starts with. A user's own files may take their ids. */
export const EXAMPLES_SOURCE = 'nearside-examples'

export interface IngestOptions extends SourceOptions {
  paths: readonly string[]
  /** With an `ingestUrl`. A dry run without `sync` needs none. */
  client: NearsideClient
  /** Also deletes the documents that these paths gave before and no longer do. */
  sync?: boolean
  /** Lets a sync delete most of a path's documents. */
  allowMassDelete?: boolean
  /** Takes over an id that another source holds. */
  replace?: boolean
  /** Gets each change instead of the server. */
  dryRun?: (change: Change) => void
  /** Shows a bar on standard error. */
  progress?: boolean
}

/** What one run leaves for the next, so that watching costs only the files that change. */
export interface IngestMemory {
  stored?: Map<string, StoredEntry>
  settledFiles: Map<string, { stamp: string; ids: string[] }>
}

interface RunState extends Required<IngestMemory> {
  regions: RememberedRegions
  /** What to say if the documents are not in English. */
  languageAdvice: string | undefined
  /** In a watch, `stored` may be days old. */
  isStoredOld: boolean
}

class IngestRun {
  readonly #report = new IngestReport()
  readonly #options: IngestOptions
  readonly #listing: Listing
  readonly #stored: Map<string, StoredEntry>
  readonly #isStoredOld: boolean
  readonly #regions: RememberedRegions
  readonly #settled: IngestMemory['settledFiles']
  readonly #reader: SourceReader
  readonly #writer: BatchWriter
  readonly #progress: TextProgress
  /** What could not be read, and whose documents therefore stay. */
  readonly #unread = new Map<string, SourceScope>()
  readonly #gone: Set<string>
  readonly #languages = new LanguageTally()
  readonly #languageAdvice: string | undefined
  readonly #emptyFiles: NamedScope[] = []

  constructor(options: IngestOptions, listing: Listing, state: RunState) {
    this.#options = options
    this.#listing = listing
    this.#gone = new Set(listing.gone)
    this.#stored = state.stored
    this.#isStoredOld = state.isStoredOld
    this.#regions = state.regions
    this.#languageAdvice = state.isStoredOld ? undefined : state.languageAdvice
    this.#settled = state.settledFiles
    this.#reader = new SourceReader(options)
    this.#writer = new BatchWriter(options.client, options.signal)
    this.#progress = new TextProgress(listing.files)
  }

  async run(): Promise<IngestReport> {
    const ownedBefore = this.#owned().map(([, source]) => source)
    if (this.#options.progress) this.#progress.show()
    try {
      await this.#sendFiles()
    } finally {
      this.#progress.stop()
    }
    // Deletes go last, so that a renamed file is never missing from search and an interrupted run deletes nothing.
    if (this.#options.sync) await this.#deleteRemoved(ownedBefore)
    if (this.#languages.isMostlyNotEnglish) this.#report.advice = this.#languageAdvice
    return this.#report
  }

  async #sendFiles(): Promise<void> {
    // A watch says it once.
    if (!this.#isStoredOld) this.#report.confined.push(...this.#regions.confined)
    const { notices, suspended } = this.#listing
    const storedSources = new Set(this.#owned().map(([, source]) => source))
    const outages = suspended.filter(({ source }) => storedSources.has(source)).map(({ notice }) => notice)
    for (const notice of [...notices, ...outages]) {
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
      if (this.#settled.get(file.path)?.ids.length === 0) this.#emptyFiles.push({ ...file, isFolder: false })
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
        this.#languages.add(event.upsert)
        for (const warning of event.warnings ?? []) this.#report.warn(event, warning)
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
    const { id, source = '', text } = document.upsert
    const refuse = (reason: string): void => {
      // The document may be stored under another id, which a sync must then keep.
      this.#unread.set(source, { source, isFolder: false })
      this.#refuse(document, reason)
    }
    // Asking again for every row of a large table would take too long.
    const isKnownRow = document.place !== undefined && this.#stored.get(id)?.source === source
    if (this.#isStoredOld && !isKnownRow) await this.#readAgain(id)
    const holder = this.#stored.get(id)
    const isForeign = holder !== undefined && !this.#mayTake(holder.source)
    const upsert =
      isForeign && !this.#options.replace
        ? `the id "${id}" belongs to ${holder.source ?? 'another source'}; ` +
          'keep both with --id-prefix, or take it over with --replace'
        : this.#confined(document.upsert, holder)
    if (typeof upsert === 'string') {
      this.#progress.settle(text.length, false)
      return refuse(upsert)
    }
    this.#report.documents += 1
    const remember = (): unknown =>
      this.#stored.set(id, { source, regions: upsert.regions ?? holder?.regions })
    if (this.#options.dryRun) remember()
    await this.#write(upsert, ({ status, error }) => {
      this.#progress.settle(text.length, status === 'applied')
      if (status === 'rejected' || status === 'accepted') return refuse(error?.detail ?? status)
      this.#report[status] += 1
      if (status === 'stale') return
      if (isForeign) this.#report.replaced.push(id)
      remember()
    })
  }

  /** Or the reason that it has nowhere to go. */
  #confined(upsert: Upsert, holder: StoredEntry | undefined): Upsert | string {
    try {
      return this.#regions.confine(upsert, holder?.regions)
    } catch (error) {
      if (hasCode(error, 'unreadable_file')) return error.message
      throw error
    }
  }

  async #deleteRemoved(before: string[]): Promise<void> {
    if (!this.#options.allowMassDelete) {
      const isRemoved = this.#removalTest()
      const after = this.#owned().flatMap(([id, source]) => (isRemoved(id, source) ? [] : source))
      const empty = [...this.#listing.emptyFolders, ...this.#emptyFiles]
      for (const { scope, reason } of massDeletes(this.#listing.scopes, empty, { before, after })) {
        this.#unread.set(scope.source, scope)
        this.#gone.clear()
        this.#refuse(scope, reason)
      }
    }
    const isRemoved = this.#removalTest()
    for (const [id, source] of this.#owned()) {
      // Another source may have written the id since it was listed.
      if (!isRemoved(id, source) || (await this.#readAgain(id))?.source !== source) continue
      await this.#write({ op: 'delete', id }, ({ status, error }) => {
        if (status === 'rejected') return this.#refuse({ path: id }, error?.detail ?? status)
        this.#report.deleted += 1
        this.#stored.delete(id)
      })
    }
    this.#report.writeToken = (await this.#writer.finish()) ?? this.#report.writeToken
  }

  #removalTest(): (id: string, source: string) => boolean {
    const unreadFolders = [...this.#unread.values()].filter((scope) => scope.isFolder)
    const isUnread = (source: string): boolean =>
      this.#unread.has(source) || unreadFolders.some((scope) => inScope(source, scope))
    return (id, source) => !this.#reader.has(id) && (this.#gone.has(source) || !isUnread(source))
  }

  /** The ids and sources of the stored documents that a sync is responsible for. */
  #owned(): [string, string][] {
    if (!this.#options.sync) return []
    return [...this.#stored].flatMap(([id, { source = '' }]) => (this.#owns(source) ? [[id, source]] : []))
  }

  async #readAgain(id: string): Promise<StoredEntry | undefined> {
    const { client, signal } = this.#options
    try {
      const { source, regions } = await client.getDocument(id, { signal })
      this.#stored.set(id, { source, regions })
    } catch (error) {
      if (!hasCode(error, 'not_found', 'invalid_request')) throw error
      this.#stored.delete(id)
    }
    return this.#stored.get(id)
  }

  async #write(change: Change, onResult: (result: ChangeResult) => void): Promise<void> {
    if (this.#options.dryRun) this.#options.dryRun(change)
    else await this.#writer.add(change, onResult)
  }

  #owns(source: string | undefined): boolean {
    return this.#listing.scopes.some((scope) => inScope(source, scope))
  }

  #mayTake(holder: string | undefined): boolean {
    return this.#owns(holder) || inScope(holder, { source: sourceName(EXAMPLES_SOURCE, ''), isFolder: true })
  }

  #refuse({ path, place }: { path: string; place?: string }, reason: string): void {
    this.#settled.delete(path)
    this.#report.note({ kind: 'refused', path, place, reason })
  }
}

function hasServer({ dryRun, sync }: IngestOptions): boolean {
  return dryRun === undefined || sync === true
}

async function listStored(options: IngestOptions): Promise<Map<string, StoredEntry>> {
  const stored = new Map<string, StoredEntry>()
  if (!hasServer(options)) return stored
  for await (const { id, source, regions } of options.client.listDocuments({ signal: options.signal }))
    stored.set(id, { source, regions })
  return stored
}

async function askAboutTenant(
  options: IngestOptions,
  listing: Listing,
  stored: Map<string, StoredEntry>,
): Promise<Pick<RunState, 'regions' | 'languageAdvice'>> {
  const { client, signal, dryRun } = options
  const known: Omit<SourcePage, 'cursor'> = hasServer(options)
    ? await client.listSources({ signal })
    : { sources: [], tenantRegions: [] }
  const regions = new RememberedRegions(known, listing, stored, options)
  if (!dryRun) for (const record of regions.unsaved) await client.putSource(record, { signal })
  const { tenant = '', tenantModel = '' } = known
  return { regions, languageAdvice: findPreset(tenantModel)?.englishOnly && multilingualAdvice(tenant) }
}

/**
 * Writes the documents in files and folders, and resolves when ingest has applied them. A file that cannot be read
 * is in the report; only a failure of the whole, such as a missing path or an unreachable server, is thrown.
 */
export async function ingestPaths(
  options: IngestOptions,
  memory: IngestMemory = { settledFiles: new Map() },
): Promise<IngestReport> {
  const listing = options.listing ?? (await listSources(options.paths, options))
  const isStoredOld = memory.stored !== undefined
  memory.stored ??= await listStored(options)
  const ofTenant = await askAboutTenant(options, listing, memory.stored)
  const run = new IngestRun(options, listing, { ...memory, stored: memory.stored, ...ofTenant, isStoredOld })
  try {
    return await run.run()
  } catch (error) {
    // Some of what was read may never have arrived.
    memory.settledFiles.clear()
    memory.stored = undefined
    throw error
  }
}
