import { hasCode } from '../../shared/base/errors.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import {
  type DocumentFields,
  decodeEntry,
  encodeEntry,
  type HeadFields,
  LOG_START,
  type LogCursor,
  type LogEntry,
} from '../../shared/replication/log-entry.ts'
import { quantize } from '../../shared/shard/sq8.ts'
import type { Version } from '../../shared/wire/changes.ts'
import type { Chunk } from '../../shared/wire/chunk.ts'
import type { Position } from '../../shared/wire/position.ts'
import { regionStreams, type ShardAddress, shardSubject } from '../../shared/wire/subjects.ts'
import type { Body } from '../stores/body-codec.ts'
import { EMPTY, grown, type ShardSize } from './shard-size.ts'

// A replica applies an entry in one SQLite transaction, which must stay short.
const ENTRY_CHUNKS_MAX = 64
const ENTRY_BYTES_MAX = 192 * 1024

/** What a committed change means for one shard. */
export interface ShardChange {
  id: string
  /** Null while a generation is built, when documents come in no particular order. */
  position: Position | null
  /** Null to delete. */
  document: { fields: DocumentFields; head?: HeadFields; body: Body } | null
  /** Of a delete. */
  version?: Version
  /** What the shard gains, less what it held for this id. */
  growth: ShardSize
}

function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value))
}

/** The writing end of one shard's log in one region. After a failure, open it again. */
export class ShardLog {
  readonly #jetstream: JetStreamHandle
  readonly #subject: string
  #tail: LogCursor
  #draft: LogEntry
  #draftBytes = 0

  constructor(
    jetstream: JetStreamHandle,
    address: ShardAddress,
    tail = LOG_START,
    size = EMPTY,
    headRevision?: number,
  ) {
    this.#jetstream = jetstream
    this.#subject = shardSubject('log', address)
    this.#tail = tail
    this.#draft = {
      previous: tail.checksum,
      watermark: tail.watermark,
      headRevision,
      chunkTotal: size.chunks,
      fieldBytes: size.fieldBytes,
      records: [],
      vectors: [],
    }
  }

  /** Null when the log is lost or damaged. */
  static async open(jetstream: JetStreamHandle, address: ShardAddress): Promise<ShardLog | null> {
    const last = await jetstream.last(regionStreams(address.region).log, shardSubject('log', address))
    if (last === null) return null
    try {
      const { checksum, watermark, chunkTotal, fieldBytes = 0, headRevision } = await decodeEntry(last.data)
      const tail = { sequence: last.seq, checksum, watermark }
      return new ShardLog(jetstream, address, tail, { chunks: chunkTotal, fieldBytes }, headRevision)
    } catch (error) {
      if (hasCode(error, 'corrupt_data')) return null
      throw error
    }
  }

  get watermark(): Position {
    return this.#tail.watermark
  }

  get tail(): LogCursor {
    return this.#tail
  }

  get headRevision(): number | undefined {
    return this.#draft.headRevision
  }

  get chunkTotal(): number {
    return this.#draft.chunkTotal
  }

  get size(): ShardSize {
    return { chunks: this.#draft.chunkTotal, fieldBytes: this.#draft.fieldBytes ?? 0 }
  }

  /** Publishes the changes that the log does not hold yet, then the watermark and `headRevision`. */
  async append(
    changes: readonly ShardChange[],
    watermark: Position,
    headRevision = this.headRevision,
  ): Promise<void> {
    for (const change of changes) {
      if (change.position !== null && change.position <= this.#draft.watermark) continue
      await this.#add(change)
      const { chunks, fieldBytes } = grown(this.size, change.growth)
      this.#draft.chunkTotal = chunks
      this.#draft.fieldBytes = fieldBytes
      this.#draft.watermark = change.position ?? this.#draft.watermark
    }
    this.#draft.watermark = Math.max(this.#draft.watermark, watermark)
    const news =
      this.#draft.records.length > 0 ||
      this.#draft.watermark > this.#tail.watermark ||
      headRevision !== this.headRevision
    this.#draft.headRevision = headRevision
    if (news || this.#tail.checksum === null) await this.#publish()
  }

  async #add({ id, document, version }: ShardChange): Promise<void> {
    const wholeFits = this.#draft.vectors.length + (document?.body.chunks.length ?? 0) <= ENTRY_CHUNKS_MAX
    if (this.#draft.records.length > 0 && (!wholeFits || this.#isFull())) await this.#publish()
    if (document === null) {
      this.#draft.records.push({ op: 'delete', id, version })
      this.#draftBytes += jsonBytes(id)
      return
    }
    const { fields, head, body } = document
    let next = 0
    while (true) {
      const firstChunk = next
      const chunks: Chunk[] = []
      this.#draftBytes += jsonBytes([id, fields, head])
      while (next < body.chunks.length && (chunks.length === 0 || !this.#isFull())) {
        chunks.push(body.chunks[next])
        this.#draft.vectors.push(quantize(body.vectors[next]))
        this.#draftBytes += jsonBytes(body.chunks[next]) + body.vectors[next].length
        next += 1
      }
      const last = next === body.chunks.length
      this.#draft.records.push({ op: 'upsert', id, fields, head, firstChunk, chunks, last })
      if (last) return
      await this.#publish()
    }
  }

  #isFull(): boolean {
    return this.#draft.vectors.length >= ENTRY_CHUNKS_MAX || this.#draftBytes >= ENTRY_BYTES_MAX
  }

  async #publish(): Promise<void> {
    const { bytes, checksum } = await encodeEntry(this.#draft)
    // Compare-and-set, so that a process that lost its lease cannot fork the chain.
    const expect = { lastSubjectSequence: this.#tail.sequence }
    const { seq } = await this.#jetstream.client.publish(this.#subject, bytes, { expect })
    this.#tail = { sequence: seq, checksum, watermark: this.#draft.watermark }
    this.#draft = { ...this.#draft, previous: checksum, records: [], vectors: [] }
    this.#draftBytes = 0
  }
}
