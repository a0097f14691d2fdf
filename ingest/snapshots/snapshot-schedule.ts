import type { ModelIdentity } from '../../shared/model/model.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { decodeEntry } from '../../shared/replication/log-entry.ts'
import { type ListedSnapshot, listSnapshots } from '../../shared/replication/snapshot.ts'
import { SubjectReader } from '../../shared/replication/subject-reader.ts'
import {
  encodeTenant,
  regionStreams,
  type ShardAddress,
  shardSubject,
  snapshotPartsSubject,
} from '../../shared/wire/subjects.ts'
import type { IngestContext } from '../context.ts'
import { subjectCounts } from '../stores/streams.ts'
import { buildSnapshot } from './snapshot-builder.ts'

// A new replica replays the log after the newest snapshot at about 2,000 chunks a second.
const REPLAY_CHUNKS_MAX = 2000
const REPLAY_ENTRIES_MAX = 1000
// A snapshot costs the whole shard, so a large one waits for more.
const REPLAY_SHARE_MAX = 0.1

function newestWhole(snapshots: ListedSnapshot[]): ListedSnapshot | undefined {
  return snapshots.find(({ manifest }) => manifest !== null)
}

/** The log's last sequence if a snapshot is due, else null. */
async function dueThrough(
  jetstream: JetStreamHandle,
  address: ShardAddress,
  everyMs: number,
): Promise<number | null> {
  const stream = regionStreams(address.region).log
  const subject = shardSubject('log', address)
  const newest = newestWhole(await listSnapshots(jetstream, address))
  const tail = await jetstream.last(stream, subject)
  const sinceMs = newest?.writtenAtMs ?? (await jetstream.from(stream, subject, 1))?.time.getTime()
  if (tail === null || sinceMs === undefined) return null
  if (Date.now() - sinceMs >= everyMs) return tail.seq

  const { chunkCount = 0, cursor } = newest?.manifest ?? {}
  const reader = await SubjectReader.open(jetstream, {
    stream,
    subject,
    afterSequence: cursor?.sequence ?? 0,
    batchMax: 1,
  })
  reader.close()
  const growth = Math.abs((await decodeEntry(tail.data)).chunkTotal - chunkCount)
  const share = chunkCount * REPLAY_SHARE_MAX
  const due =
    growth >= Math.max(REPLAY_CHUNKS_MAX, share) || reader.known >= Math.max(REPLAY_ENTRIES_MAX, share)
  return due ? tail.seq : null
}

/** Keeps two snapshots and the log from the older on, so that a damaged newest one loses nothing. */
async function trim(jetstream: JetStreamHandle, address: ShardAddress): Promise<void> {
  const streams = regionStreams(address.region)
  const kept = (await listSnapshots(jetstream, address))
    .filter(({ manifest }) => manifest !== null)
    .slice(0, 2)
  const [, older] = kept
  if (older?.manifest) {
    await jetstream.manager.streams.purge(streams.snapshots, {
      filter: shardSubject('manifest', address),
      seq: older.sequence,
    })
  }
  const parts = await subjectCounts(jetstream, streams.snapshots, snapshotPartsSubject(address, '*'))
  for (const { manifest } of kept) parts.delete(snapshotPartsSubject(address, manifest?.id ?? ''))
  for (const filter of parts.keys()) await jetstream.manager.streams.purge(streams.snapshots, { filter })
  // Last, since a log of one entry tells the next round that nothing is left to do.
  // The entry at the snapshot's cursor stays: a replica proves its place in the chain by it.
  if (older?.manifest) {
    await jetstream.manager.streams.purge(streams.log, {
      filter: shardSubject('log', address),
      seq: older.manifest.cursor.sequence,
    })
  }
}

/** Snapshots and trims one shard if that is due. Throws `corrupt_data` if its log or snapshot is damaged. */
export async function snapshotIfDue(
  context: IngestContext,
  address: ShardAddress,
  model: ModelIdentity,
  signal: AbortSignal,
): Promise<void> {
  const { core, kernel, settings, metrics } = context
  const jetstream = core.region(address.region)
  if ((await dueThrough(jetstream, address, settings.snapshotEveryMs)) === null) return
  const lease = await core.leases.claim(
    `snapshot.${encodeTenant(address.tenant)}.${address.region}.${address.shard}`,
  )
  if (lease === null) return
  try {
    const throughSequence = await dueThrough(jetstream, address, settings.snapshotEveryMs)
    if (throughSequence === null) return
    const base = newestWhole(await listSnapshots(jetstream, address))?.manifest ?? null
    if (!(await buildSnapshot({ jetstream, kernel, address, model, base, throughSequence, signal }))) return
    metrics.snapshots.add()
    await lease.verify()
    await trim(jetstream, address)
  } finally {
    lease.release()
  }
}
