import { chunkDocument } from '../../documents/chunking/chunker.ts'
import { listSources } from '../../documents/sources/listing.ts'
import { type SourceOptions, SourceReader } from '../../documents/sources/read-sources.ts'
import { validateChange } from '../../ingest/changes/validate.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import type { ModelTokenizer } from '../../shared/model/tokenizer/model-tokenizer.ts'
import type { SiteDocument } from '../../shared/replication/site-format.ts'
import type { Upsert } from '../../shared/wire/changes.ts'
import { DEFAULT_LIMITS } from '../../shared/wire/limits.ts'
import type { IngestReport } from '../sync/ingest-report.ts'
import type { PublicContent } from './public-content.ts'

export interface ReadingOptions extends SourceOptions {
  /** Asked for once the paths are known to exist, since it may have to be downloaded. */
  loadTokenizer(): Promise<ModelTokenizer>
  chunksMax: number
  /** Chooses what a public site may hold. */
  publicContent?: PublicContent
}

function toDocument(upsert: Upsert, tokenizer: ModelTokenizer): SiteDocument {
  const { id, title, url, regions, metadata = {}, version = null } = upsert
  if (regions !== undefined) {
    throw new Error(`it is limited to ${regions.join(', ')}, and a site is served from everywhere`)
  }
  validateChange(upsert, DEFAULT_LIMITS)
  const chunks = chunkDocument(upsert, { tokenizer, tokensMax: tokenizer.textTokensMax })
  return { id, fields: { version, title, url, metadata }, chunks }
}

/** Reads and chunks everything before any of it is embedded, so that too large a site is refused early. */
export async function readDocuments(
  paths: readonly string[],
  options: ReadingOptions,
  report: IngestReport,
): Promise<SiteDocument[]> {
  const { publicContent } = options
  const listing = options.listing ?? (await listSources(paths, options))
  for (const notice of listing.notices) report.note(notice)
  const files = publicContent?.files(listing.files) ?? listing.files
  if (files.length === 0) return []
  const tokenizer = await options.loadTokenizer()
  const reader = new SourceReader(options)
  const documents: SiteDocument[] = []
  let chunkCount = 0
  for (const file of files) {
    report.files += 1
    for await (const event of reader.read(file)) {
      if (event.kind !== 'document') {
        report.note(event)
        continue
      }
      const upsert = publicContent ? publicContent.admit(event, file) : event.upsert
      if (upsert === undefined) continue
      for (const warning of event.warnings ?? []) report.warn(event, warning)
      try {
        const document = toDocument(upsert, tokenizer)
        documents.push(document)
        chunkCount += document.chunks.length
      } catch (error) {
        report.note({ kind: 'refused', path: event.path, place: event.place, reason: messageOf(error) })
      }
      if (chunkCount <= options.chunksMax) continue
      throw new NearsideError(
        'limit_exceeded',
        `The site passes ${options.chunksMax} chunks (--chunks-max) at ${event.path}. ` +
          'Leave some files out with --exclude, or use the live edge, which has several shards.',
      )
    }
  }
  report.documents = documents.length
  return documents
}
