// A built site's documents, as static assets:
//
//   sites/REVISION/shard-N.bin   the serialized shard, cut into files
//   sites/REVISION/text-N.bin    a page of passages, fetched when a search finds one of them
//
// A passage's page follows from a hash of its document's id, so the Worker keeps no table of contents,
// and an edit changes few pages for `wrangler deploy` to upload.

import CRC32 from 'crc-32'
import { z } from 'zod'
import { concatBytes } from '../base/bytes.ts'
import { requireReadable } from '../base/format-version.ts'
import type { Shard } from '../shard/shard.ts'
import type { Chunk } from '../wire/chunk.ts'
import { tenantSchema, utf8Length } from '../wire/names.ts'
import { parseWith } from '../wire/parse.ts'
import { synonymsSchema } from '../wire/search.ts'
import { type EnvelopeFormat, seal, unseal } from './envelope.ts'
import type { DocumentFields } from './log-entry.ts'

export const SITE_FORMAT = 1
export const SITES_FOLDER = 'sites'

const PAGE_FORMAT: EnvelopeFormat = { name: "site's text", magic: 'NSTX', version: 1 }
/** Neighbouring chunks are often found together, so they share a page. */
const CHUNKS_PER_RUN = 8
const PAGE_BYTES_WANTED = 32 * 1024
/** Cloudflare takes 20,000 files on any plan. */
const PAGES_MAX = 16_384
const SHARD_FILE_BYTES = 8 * 1024 * 1024

const manifestSchema = z.object({
  format: z.int(),
  revision: z.string().regex(/^[0-9a-f]+$/),
  tenant: tenantSchema,
  model: z.object({
    name: z.string(),
    fingerprint: z.string(),
    pooling: z.enum(['mean', 'cls']),
    dimension: z.int(),
  }),
  shardFiles: z.int().positive(),
  pages: z.int().positive(),
  synonyms: synonymsSchema.optional(),
})

/** It is part of the Worker's script, so the script and the files that it names are deployed as one. */
export type SiteManifest = z.output<typeof manifestSchema>

export interface SiteDocument {
  id: string
  fields: DocumentFields
  chunks: Chunk[]
}

/** Consecutive chunks of a document, from `firstChunk`. */
export interface Run extends SiteDocument {
  firstChunk: number
}

export function parseSiteManifest(raw: unknown): SiteManifest {
  requireReadable('site', parseWith(manifestSchema.pick({ format: true }), raw).format, SITE_FORMAT)
  return parseWith(manifestSchema, raw)
}

export const shardFileName = (index: number): string => `shard-${index}.bin`
export const pageFileName = (page: number): string => `text-${page}.bin`

export function pageOf(documentId: string, chunk: number, pages: number): number {
  return (
    ((CRC32.buf(new TextEncoder().encode(documentId), 0) >>> 0) + Math.floor(chunk / CHUNKS_PER_RUN)) % pages
  )
}

export function* shardFiles(shard: Shard): Generator<Uint8Array> {
  let parts: Uint8Array[] = []
  let bytes = 0
  for (const part of shard.serialize()) {
    if (bytes + part.length > SHARD_FILE_BYTES) {
      yield concatBytes(parts)
      parts = []
      bytes = 0
    }
    parts.push(part)
    bytes += part.length
  }
  yield concatBytes(parts)
}

export async function* pageFiles(documents: readonly SiteDocument[]): AsyncGenerator<Uint8Array> {
  const runs = documents.flatMap(({ id, fields, chunks }) =>
    Array.from({ length: Math.ceil(chunks.length / CHUNKS_PER_RUN) }, (_, index): Run => {
      const firstChunk = index * CHUNKS_PER_RUN
      return { id, fields, firstChunk, chunks: chunks.slice(firstChunk, firstChunk + CHUNKS_PER_RUN) }
    }),
  )
  const bytes = runs.reduce((total, run) => total + utf8Length(JSON.stringify(run)), 0)
  // A power of two, so that the passages move only when the site doubles.
  const count = Math.min(PAGES_MAX, 2 ** Math.ceil(Math.log2(Math.max(1, bytes / PAGE_BYTES_WANTED))))
  const pages = Array.from({ length: count }, (): Run[] => [])
  for (const run of runs) pages[pageOf(run.id, run.firstChunk, count)].push(run)
  for (const page of pages) yield (await seal(PAGE_FORMAT, page)).bytes
}

export async function decodePage(bytes: Uint8Array): Promise<Run[]> {
  return (await unseal<Run[]>(PAGE_FORMAT, bytes)).header
}

/** Undefined if the document has no such chunk. */
export function passageIn(
  page: readonly Run[],
  documentId: string,
  chunk: number,
): { fields: DocumentFields; chunk: Chunk } | undefined {
  const at = chunk % CHUNKS_PER_RUN
  const run = page.find(({ id, firstChunk }) => id === documentId && firstChunk === chunk - at)
  return run?.chunks[at] && { fields: run.fields, chunk: run.chunks[at] }
}
