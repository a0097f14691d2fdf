/** How much of an edge's memory a shard takes, reckoned without building it, so that a write can be refused. */
import { fieldTerm } from '../../shared/shard/filter/field-terms.ts'
import { forEachField } from '../../shared/shard/filter/fields.ts'
import type { Metadata } from '../../shared/wire/filter.ts'

/** A chunk's vector, links and keywords, as measured with the default model. */
const CHUNK_BYTES = 900
/** For each chunk of `shardChunksMax`. At 60,000 that is 64 MiB: what a Worker has left beside the model and caches. */
const SHARD_BYTES_PER_CHUNK_MAX = 1120

const DOCUMENT_OVERHEAD_BYTES = 32
/** The table of ids keeps room to grow. */
const ID_TABLE_GROWTH = 1.125
/** An index entry's lengths and posting, and its share of the page around it. */
const TERM_OVERHEAD_BYTES = 6
/** A page spells one term in this many in full, and the rest by how they differ from the one before. */
const TERMS_PER_FULL_SPELLING = 16

export interface ShardSize {
  chunks: number
  /** Of ids and metadata. */
  fieldBytes: number
}

export const EMPTY: ShardSize = { chunks: 0, fieldBytes: 0 }

export interface ShardLimits {
  chunksMax: number
  bytesMax: number
}

/** Each write is weighed against every other of its wave, in every region. */
const knownBytes = new WeakMap<Metadata, number>()

function metadataBytes(metadata: Metadata): number {
  const terms = new Set<string>()
  forEachField(metadata, (path, value) => terms.add(fieldTerm(path, value)))
  let bytes = 0
  let previous = ''
  for (const term of [...terms].sort()) {
    let shared = 0
    while (shared < previous.length && term[shared] === previous[shared]) shared += 1
    const spelt = Buffer.byteLength(term.slice(shared)) + Buffer.byteLength(term) / TERMS_PER_FULL_SPELLING
    bytes += TERM_OVERHEAD_BYTES + spelt
    previous = term
  }
  return Math.ceil(bytes)
}

/** The most that a document's id and metadata take, which is when no other document shares a key or a value. */
export function fieldBytesOf(id: string, metadata: Metadata): number {
  const bytes = knownBytes.get(metadata) ?? metadataBytes(metadata)
  knownBytes.set(metadata, bytes)
  return DOCUMENT_OVERHEAD_BYTES + Math.ceil(Buffer.byteLength(id) * ID_TABLE_GROWTH) + bytes
}

export function grown(size: ShardSize, growth: ShardSize): ShardSize {
  return {
    chunks: Math.max(0, size.chunks + growth.chunks),
    fieldBytes: Math.max(0, size.fieldBytes + growth.fieldBytes),
  }
}

function memoryBytesOf({ chunks, fieldBytes }: ShardSize): number {
  return chunks * CHUNK_BYTES + fieldBytes
}

export function shardLimits(shardChunksMax: number): ShardLimits {
  return { chunksMax: shardChunksMax, bytesMax: shardChunksMax * SHARD_BYTES_PER_CHUNK_MAX }
}

/** A shard that is over a limit may still shrink. */
export function fits(size: ShardSize, growth: ShardSize, { chunksMax, bytesMax }: ShardLimits): boolean {
  const after = grown(size, growth)
  return (
    (growth.chunks <= 0 || after.chunks <= chunksMax) &&
    (memoryBytesOf(growth) <= 0 || memoryBytesOf(after) <= bytesMax)
  )
}
