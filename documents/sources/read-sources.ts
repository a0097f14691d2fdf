import { hasCode, messageOf } from '../../shared/base/errors.ts'
import type { Upsert } from '../../shared/wire/changes.ts'
import { extract } from '../formats/extract.ts'
import type { RecordPlace } from '../formats/extracted.ts'
import { type Extracted, type Extraction, type ExtractOptions, unreadable } from '../formats/extracted.ts'
import { FileBytes, MIB } from '../formats/file-bytes.ts'
import { isBinary } from '../formats/file-formats.ts'
import { ReaderPool } from '../isolation/reader-pool.ts'
import { pageUrl } from '../sites/page-url.ts'
import { SiteFinder, type SitePlace } from '../sites/site-finder.ts'
import { type DocumentOptions, recordSuffix, toUpsert } from './document-fields.ts'
import {
  type ListedFile,
  type Listing,
  type ListingOptions,
  listSources,
  type Refusal,
  type Skip,
  systemReason,
} from './listing.ts'

const BINARY_READERS = new ReaderPool({ timeMsMax: 180_000, memoryBytesMax: 3072 * MIB })

export interface SourceOptions extends ListingOptions, ExtractOptions, DocumentOptions {
  /** What the paths hold, if that is known already, as it is after a crawl. */
  listing?: Listing
  /** Put before every id, to keep two folders apart in one tenant. */
  idPrefix?: string
}

export interface SourceDocument extends Pick<Extracted, 'warnings' | 'draftMark' | 'isRawData'> {
  kind: 'document'
  path: string
  /** The record, such as "line 7", where the file holds several documents. */
  place?: string
  upsert: Upsert
  /** Whether it is among a site's sources, and the site makes no page of it. */
  isUnpublished?: boolean
  /** How much of the file, as it is on disk, has been read. */
  bytesRead: number
}

export type SourceEvent = SourceDocument | Refusal | Skip

/** Reads listed files, and sees that no two documents of one run share an id. */
export class SourceReader {
  readonly #options: SourceOptions
  readonly #sites: SiteFinder
  readonly #fileById = new Map<string, ListedFile>()
  readonly #sheetById = new Map<string, string>()

  constructor(options: SourceOptions) {
    this.#options = options
    this.#sites = new SiteFinder(options.site)
  }

  has(id: string): boolean {
    return this.#fileById.has(id)
  }

  /** Takes the ids that an unchanged file gave last time, in place of reading it. False if one is taken by now. */
  reclaim(file: ListedFile, ids: readonly string[]): boolean {
    if (ids.some((id) => this.has(id))) return false
    for (const id of ids) this.#fileById.set(id, file)
    return true
  }

  async *read(file: ListedFile): AsyncGenerator<SourceEvent> {
    const bytes = new FileBytes(file.fetched?.copy ?? file.path)
    let isEmpty = true
    try {
      const site = file.fetched ? undefined : await this.#sites.placeOf(file.path, file.relativePath)
      const encoding = this.#options.encoding ?? file.fetched?.encoding
      const task = [bytes, file.format, { ...this.#options, encoding, site: site?.generator }] as const
      for await (const extraction of isBinary(file.format)
        ? BINARY_READERS.extract(...task)
        : extract(...task)) {
        this.#options.signal?.throwIfAborted()
        if ('document' in extraction && extraction.document.text.trim() === '' && !extraction.document.title)
          continue
        isEmpty = false
        yield this.#eventOf(extraction, file, site, bytes.position)
      }
      if (isEmpty) yield { kind: 'skipped', path: file.path, reason: 'it is empty' }
    } catch (error) {
      this.#options.signal?.throwIfAborted()
      const isSystem = error instanceof Error && 'syscall' in error
      yield refusal(file, undefined, isSystem ? systemReason(error) : messageOf(error))
    }
  }

  #eventOf(
    extraction: Extraction,
    file: ListedFile,
    site: SitePlace | undefined,
    bytesRead: number,
  ): SourceEvent {
    const { record } = extraction
    if ('reason' in extraction) return refusal(file, record?.label, extraction.reason)
    try {
      const id = this.#freeId(file, extraction.document.id, record)
      const origin = {
        id,
        source: file.source,
        // Unpublished, a link is only a path for people, and must tell two files of one name apart as the id does.
        relativePath:
          id.endsWith(file.qualifiedPath) && !this.#options.baseUrl && !file.fetched
            ? file.qualifiedPath
            : file.relativePath,
        isFile: record === undefined,
        site,
        address: file.fetched?.url,
      }
      const upsert = toUpsert(extraction.document, origin, this.#options)
      this.#fileById.set(id, file)
      if (record?.sheet !== undefined) this.#sheetById.set(id, record.sheet)
      const { warnings, draftMark, isRawData } = extraction.document
      const where = { path: file.path, place: record?.label }
      const isUnpublished = site?.config.text
        ? site.isExcluded || !pageUrl(site, extraction.document.metadata ?? {}, file)
        : undefined
      return { kind: 'document', ...where, upsert, warnings, draftMark, isRawData, isUnpublished, bytesRead }
    } catch (error) {
      if (hasCode(error, 'unreadable_file')) return refusal(file, record?.label, error.message)
      throw error
    }
  }

  /** Two folders may each have an `index.md`, and two tables a row 1. The later one's id says where it is from. */
  #freeId(file: ListedFile, ownId: string | undefined, record: RecordPlace | undefined): string {
    const suffix = recordSuffix(ownId, record)
    const { idPrefix = '' } = this.#options
    const plain = idPrefix + (ownId ?? (file.fetched ? file.path : file.relativePath) + suffix)
    const holder = this.#fileById.get(plain)
    if (holder === undefined) return plain
    const qualified = idPrefix + file.qualifiedPath + suffix
    const isOwn = holder === file && this.#sheetById.get(plain) === record?.sheet
    if (!isOwn && !this.has(qualified)) return qualified
    const other =
      holder === file || this.#fileById.get(qualified) === file ? 'an earlier record' : holder.path
    throw unreadable(`its id "${plain}" is already that of ${other}`)
  }
}

function refusal({ path, source }: ListedFile, place: string | undefined, reason: string): Refusal {
  return { kind: 'refused', path, place, reason, scope: { source, isFolder: false } }
}

/**
 * The documents in files and folders, with what was refused or skipped and why. One document is held at a time;
 * beyond that, memory grows only with the names of files and ids.
 */
export async function* readSources(
  paths: readonly string[],
  options: SourceOptions = {},
): AsyncGenerator<SourceEvent> {
  const { files, notices } = options.listing ?? (await listSources(paths, options))
  const reader = new SourceReader(options)
  yield* notices
  for (const file of files) yield* reader.read(file)
}
