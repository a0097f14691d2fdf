import type { DocumentFields } from '../../shared/replication/log-entry.ts'
import type { FusedHit } from '../../shared/shard/fusion.ts'
import type { Chunk } from '../../shared/wire/chunk.ts'
import type { Candidate } from '../../shared/wire/search.ts'
import type { LegRanks } from './retriever.ts'

/** A chunk that was read by its place has no score. */
export type ChunkHit = Pick<FusedHit, 'documentId' | 'chunk'> & { score?: number }

function idOf({ documentId, chunk }: ChunkHit): string {
  return `${documentId}#${chunk}`
}

/** The document's link, made to lead to the passage unless it names a place already. */
function linkTo(url: string | undefined, { anchor, page }: Chunk): string | undefined {
  if (url === undefined || url.includes('#')) return url
  if (page !== undefined) return `${url}#page=${page}`
  return anchor ? `${url}#${encodeURIComponent(anchor.toWellFormed())}` : url
}

export function toCandidate(
  hit: ChunkHit,
  { version, title, url, metadata }: DocumentFields,
  chunk: Chunk,
): Candidate {
  const { headings, page, text } = chunk
  const { documentId, score = 0 } = hit
  return {
    id: idOf(hit),
    documentId,
    version,
    score,
    title,
    url: linkTo(url, chunk),
    headings,
    page,
    text,
    metadata,
  }
}

export function toLegRanks(hit: FusedHit): LegRanks {
  return { id: idOf(hit), vector: hit.vector, keyword: hit.keyword }
}
