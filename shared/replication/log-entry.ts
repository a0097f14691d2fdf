import type { Sq8Vector } from '../shard/sq8.ts'
import type { Version } from '../wire/changes.ts'
import type { Chunk, TextFormat } from '../wire/chunk.ts'
import type { Metadata } from '../wire/filter.ts'
import type { Position } from '../wire/position.ts'
import { type EnvelopeFormat, type Sealed, seal, unseal } from './envelope.ts'

const FORMAT: EnvelopeFormat = { name: 'log entry', magic: 'NSLG', version: 1 }
const SCALE_BYTES = 4

/** What a search result shows of its document. */
export interface DocumentFields {
  version: Version | null
  title?: string
  url?: string
  metadata: Metadata
}

/** The rest of a document's head, so that the core can rebuild one that it has lost. Replicas ignore it. */
export interface HeadFields {
  content: string
  format: TextFormat
  source?: string
  regions: string[] | null
}

/**
 * A run of one document's chunks. A large document spans several entries, and becomes visible
 * with its `last` record. Any record that does not continue an unfinished document abandons it.
 */
export interface UpsertRecord {
  op: 'upsert'
  id: string
  fields: DocumentFields
  head?: HeadFields
  firstChunk: number
  chunks: Chunk[]
  last: boolean
}

export type LogRecord = UpsertRecord | { op: 'delete'; id: string; version?: Version }

/** One message of a shard's log. A replica applies it whole. */
export interface LogEntry {
  /** The checksum of the entry before, or null for the first. Stream sequences have holes; this chain has none. */
  previous: string | null
  /** Every change up to here is in this entry or an earlier one. */
  watermark: Position
  /** The revision of the tenant's last head that is covered. A cut in either stream shows against the other. */
  headRevision?: number
  /** The shard's size once this entry is applied. */
  chunkTotal: number
  /** The memory that its ids and metadata may take by then. An entry without it counts them from 0. */
  fieldBytes?: number
  records: LogRecord[]
  /** One for each chunk of the records, in order. */
  vectors: Sq8Vector[]
}

/** A place in a shard's log: the last entry applied. */
export interface LogCursor {
  sequence: number
  checksum: string | null
  watermark: Position
}

export const LOG_START: LogCursor = { sequence: 0, checksum: null, watermark: 0 }

type Header = Omit<LogEntry, 'vectors'> & { dimension: number }

export function encodeEntry({ vectors, ...rest }: LogEntry): Promise<Sealed> {
  const dimension = vectors[0]?.codes.length ?? 0
  const stride = SCALE_BYTES + dimension
  const payload = new Uint8Array(vectors.length * stride)
  const view = new DataView(payload.buffer)
  for (const [at, { scale, codes }] of vectors.entries()) {
    view.setFloat32(at * stride, scale, true)
    payload.set(codes, at * stride + SCALE_BYTES)
  }
  return seal(FORMAT, { ...rest, dimension } satisfies Header, payload)
}

export async function decodeEntry(bytes: Uint8Array): Promise<LogEntry & { checksum: string }> {
  const { header, payload, checksum } = await unseal<Header>(FORMAT, bytes)
  const { dimension, ...rest } = header
  const view = new DataView(payload.buffer, payload.byteOffset, payload.length)
  const vectors: Sq8Vector[] = []
  for (let at = 0; at < payload.length; at += SCALE_BYTES + dimension) {
    const codes = new Int8Array(payload.buffer, payload.byteOffset + at + SCALE_BYTES, dimension)
    vectors.push({ scale: view.getFloat32(at, true), codes })
  }
  return { ...rest, vectors, checksum }
}
