import { hasCode, NearsideError } from '../../shared/base/errors.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { decodeEntry, LOG_START, type LogRecord } from '../../shared/replication/log-entry.ts'
import { type ListedSnapshot, listSnapshots, readSnapshot } from '../../shared/replication/snapshot.ts'
import type { Position } from '../../shared/wire/position.ts'
import { regionStreams, type ShardAddress, shardSubject } from '../../shared/wire/subjects.ts'
import { entriesAfter } from '../logs/log-entries.ts'

const ATTEMPTS_MAX = 5

export interface ShardRecords<Summary> {
  /** Each id's last record. A delete that a snapshot has folded in is not among them. */
  byId: Map<string, Summary>
  watermark: Position
}

async function read<Summary>(
  jetstream: JetStreamHandle,
  address: ShardAddress,
  snapshot: ListedSnapshot | undefined,
  summarize: (record: LogRecord) => Summary,
): Promise<ShardRecords<Summary>> {
  const byId = new Map<string, Summary>()
  const take = (records: readonly LogRecord[]): void => {
    for (const record of records)
      if (record.op === 'delete' || record.last) byId.set(record.id, summarize(record))
  }
  const manifest = snapshot?.manifest
  if (manifest === null) throw new NearsideError('corrupt_data', "Its newest snapshot's manifest is damaged.")
  const tail = await jetstream.last(regionStreams(address.region).log, shardSubject('log', address))
  const end = tail && (await decodeEntry(tail.data)).checksum
  for await (const part of manifest ? readSnapshot(jetstream, address, manifest) : []) {
    if (part.kind === 'text') take(part.pieces)
  }
  const start = manifest?.cursor ?? LOG_START
  if (end !== null && start.checksum === end) return { byId, watermark: start.watermark }
  for await (const { entry, cursor } of entriesAfter(jetstream, address, start)) {
    take(entry.records)
    if (cursor.checksum === end) return { byId, watermark: cursor.watermark }
  }
  throw new NearsideError('corrupt_data', 'The log does not lead from its snapshot to its last entry.')
}

/** Reads a shard as a new replica would, and keeps a summary of each document. Throws `corrupt_data`. */
export async function readShardRecords<Summary>(
  jetstream: JetStreamHandle,
  address: ShardAddress,
  summarize: (record: LogRecord) => Summary,
): Promise<ShardRecords<Summary>> {
  for (let attempt = 0; attempt < ATTEMPTS_MAX; attempt += 1) {
    const [snapshot] = await listSnapshots(jetstream, address)
    try {
      return await read(jetstream, address, snapshot, summarize)
    } catch (error) {
      // Newer snapshots let what was being read be trimmed, and that is no damage.
      const [newest] = await listSnapshots(jetstream, address)
      if (!hasCode(error, 'corrupt_data') || newest?.sequence === snapshot?.sequence) throw error
    }
  }
  throw new NearsideError('unavailable', 'The shard is snapshotted faster than it can be read; try again.')
}
