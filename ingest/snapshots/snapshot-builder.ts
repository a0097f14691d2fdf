import { setImmediate as pause } from 'node:timers/promises'
import { randomHex } from '../../shared/base/bytes.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { ModelIdentity } from '../../shared/model/model.ts'
import { EntryApplier } from '../../shared/replication/entry-applier.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import {
  decodeEntry,
  LOG_START,
  type LogCursor,
  type LogEntry,
  type UpsertRecord,
} from '../../shared/replication/log-entry.ts'
import {
  listSnapshots,
  publishSnapshot,
  readSnapshot,
  type SnapshotManifest,
  type SnapshotPart,
} from '../../shared/replication/snapshot.ts'
import { keywordTexts } from '../../shared/shard/keyword-text.ts'
import type { ShardKernel } from '../../shared/shard/memory-pool.ts'
import { Shard } from '../../shared/shard/shard.ts'
import { regionStreams, type ShardAddress, shardSubject } from '../../shared/wire/subjects.ts'
import { entriesAfter } from '../logs/log-entries.ts'

const TEXT_PART_BYTES = 192 * 1024

export interface SnapshotJob {
  jetstream: JetStreamHandle
  kernel: ShardKernel
  address: ShardAddress
  model: ModelIdentity
  /** What to build on; null to start from the log's first entry. */
  base: SnapshotManifest | null
  /** The snapshot ends at the first entry from here on that leaves no document unfinished. */
  throughSequence: number
  signal: AbortSignal
}

/** For each document that the log touched, where its last version begins, or null if it was deleted. */
type LastVersions = Map<string, string | null>

function placeOf(cursor: LogCursor, record: number): string {
  return `${cursor.sequence}:${record}`
}

async function* entriesAfterBase(job: SnapshotJob): AsyncGenerator<{ entry: LogEntry; cursor: LogCursor }> {
  for await (const read of entriesAfter(job.jetstream, job.address, job.base?.cursor ?? LOG_START)) {
    job.signal.throwIfAborted()
    yield read
  }
}

async function openBase({ jetstream, kernel, address, model, base }: SnapshotJob): Promise<Shard> {
  if (base === null) return Shard.create(kernel, model)
  async function* indexParts(manifest: SnapshotManifest): AsyncGenerator<Uint8Array> {
    for await (const part of readSnapshot(jetstream, address, manifest)) {
      if (part.kind !== 'index') return
      yield part.bytes
    }
  }
  return Shard.load(kernel, indexParts(base), model)
}

/** Null when the log ends in the middle of a document. */
async function applyLog(
  job: SnapshotJob,
  shard: Shard,
  lastVersions: LastVersions,
): Promise<LogCursor | null> {
  const applier = new EntryApplier(shard)
  let reached = job.base?.cursor ?? LOG_START
  let begunAt = ''
  for await (const { entry, cursor } of entriesAfterBase(job)) {
    const commit = await applier.stage(entry, pause)
    commit()
    shard.maintain({ thorough: false })
    for (const [at, record] of entry.records.entries()) {
      if (record.op === 'upsert' && record.firstChunk === 0) begunAt = placeOf(cursor, at)
      if (record.op === 'delete' || record.last)
        lastVersions.set(record.id, record.op === 'delete' ? null : begunAt)
    }
    reached = cursor
    if (cursor.sequence >= job.throughSequence && !applier.midDocument) break
  }
  return applier.midDocument ? null : reached
}

/** Reads the base and the log a second time, so that the text is never all in memory. */
async function* liveUpserts(
  job: SnapshotJob,
  end: LogCursor,
  lastVersions: LastVersions,
): AsyncGenerator<UpsertRecord> {
  for await (const part of job.base ? readSnapshot(job.jetstream, job.address, job.base) : []) {
    if (part.kind === 'text') yield* part.pieces.filter(({ id }) => !lastVersions.has(id))
  }
  let live = false
  for await (const { entry, cursor } of entriesAfterBase(job)) {
    if (cursor.sequence > end.sequence) return
    for (const [at, record] of entry.records.entries()) {
      if (record.op === 'delete') continue
      if (record.firstChunk === 0) live = lastVersions.get(record.id) === placeOf(cursor, at)
      if (live) yield record
    }
  }
}

async function* partsOf(shard: Shard, text: AsyncIterable<UpsertRecord>): AsyncGenerator<SnapshotPart> {
  for (const bytes of shard.serialize()) yield { kind: 'index', bytes }
  let pieces: UpsertRecord[] = []
  let bytes = 0
  for await (const upsert of text) {
    pieces.push(upsert)
    bytes += Buffer.byteLength(JSON.stringify(upsert))
    if (bytes < TEXT_PART_BYTES) continue
    yield { kind: 'text', pieces }
    pieces = []
    bytes = 0
  }
  if (pieces.length > 0) yield { kind: 'text', pieces }
}

/** Lends `use` the index as a replica would have it now. */
export async function withCurrentShard(
  source: Omit<SnapshotJob, 'base' | 'throughSequence'>,
  use: (shard: Shard) => Promise<void>,
): Promise<void> {
  const { jetstream, address } = source
  const base =
    (await listSnapshots(jetstream, address)).find(({ manifest }) => manifest !== null)?.manifest ?? null
  const tail = await jetstream.last(regionStreams(address.region).log, shardSubject('log', address))
  if (tail === null) throw new NearsideError('unavailable', 'The generation is being rebuilt; try again.')
  const job = { ...source, base, throughSequence: tail.seq }
  const shard = await openBase(job)
  try {
    await applyLog(job, shard, new Map())
    await use(shard)
  } finally {
    shard.dispose()
    job.kernel.trim(0)
  }
}

/** A write that replaces a lost text cannot tell how many chunks it frees, and the shard would seem fuller for good. */
async function requireRightCount(
  { jetstream, address }: SnapshotJob,
  cursor: LogCursor,
  chunks: number,
): Promise<void> {
  const subject = shardSubject('log', address)
  const message = await jetstream.from(regionStreams(address.region).log, subject, cursor.sequence)
  if (message?.seq !== cursor.sequence) return
  const { chunkTotal } = await decodeEntry(message.data)
  if (chunkTotal !== chunks)
    throw new NearsideError(
      'corrupt_data',
      `The log ${subject} counts ${chunkTotal} chunks, and holds ${chunks}.`,
    )
}

/** Publishes a snapshot made from a region's own log, so it can hold nothing that the region was not sent. */
export async function buildSnapshot(job: SnapshotJob): Promise<boolean> {
  const shard = await openBase(job)
  try {
    const lastVersions: LastVersions = new Map()
    const cursor = await applyLog(job, shard, lastVersions)
    if (cursor === null) return false
    await requireRightCount(job, cursor, shard.chunkCount)
    const outdated = new Set(shard.outdatedDocuments())
    for await (const { id, fields, chunks, firstChunk } of outdated.size > 0
      ? liveUpserts(job, cursor, lastVersions)
      : []) {
      if (outdated.has(id)) shard.reindex(id, firstChunk, keywordTexts(fields, chunks, firstChunk))
      await pause()
    }
    while (shard.maintain()) await pause()
    const about = { id: randomHex(8), cursor, chunkCount: shard.chunkCount }
    await publishSnapshot(
      job.jetstream,
      job.address,
      about,
      partsOf(shard, liveUpserts(job, cursor, lastVersions)),
    )
    return true
  } finally {
    shard.dispose()
    job.kernel.trim(0)
  }
}
