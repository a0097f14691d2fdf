import { NearsideError } from '../../shared/base/errors.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { decodeEntry, type LogCursor, type LogEntry } from '../../shared/replication/log-entry.ts'
import { readSubject } from '../../shared/replication/subject-reader.ts'
import { regionStreams, type ShardAddress, shardSubject } from '../../shared/wire/subjects.ts'

const ENTRIES_HELD_MAX = 32

/** Follows a log's hash chain to its end. Throws `corrupt_data` at a gap. */
export async function* entriesAfter(
  jetstream: JetStreamHandle,
  address: ShardAddress,
  start: LogCursor,
): AsyncGenerator<{ entry: LogEntry; cursor: LogCursor }> {
  let cursor = start
  const stream = regionStreams(address.region).log
  const subject = shardSubject('log', address)
  const range = { stream, subject, afterSequence: cursor.sequence, batchMax: ENTRIES_HELD_MAX }
  for await (const message of readSubject(jetstream, range)) {
    const entry = await decodeEntry(message.data)
    if (entry.previous !== cursor.checksum) {
      throw new NearsideError('corrupt_data', `The log ${subject} has a gap before entry ${message.seq}.`)
    }
    cursor = { sequence: message.seq, checksum: entry.checksum, watermark: entry.watermark }
    yield { entry, cursor }
  }
}
