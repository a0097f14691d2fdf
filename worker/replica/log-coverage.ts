import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { decodeEntry, type LogCursor } from '../../shared/replication/log-entry.ts'
import { readSubject } from '../../shared/replication/subject-reader.ts'
import type { Position } from '../../shared/wire/position.ts'

// Entries are at most about 250 KiB.
export const ENTRIES_HELD_MAX = 16

export interface LogPlace {
  stream: string
  subject: string
}

/** Whether a replica that starts at `start` and follows the log will get as far as `watermark`. */
export async function logLeadsTo(
  jetstream: JetStreamHandle,
  log: LogPlace,
  start: LogCursor,
  watermark: Position,
): Promise<boolean> {
  if (start.checksum !== null && start.watermark >= watermark) return true
  let previous = start.checksum
  const range = { ...log, afterSequence: start.sequence, batchMax: ENTRIES_HELD_MAX }
  for await (const { data } of readSubject(jetstream, range)) {
    const entry = await decodeEntry(data)
    if (entry.previous !== previous) return false
    if (entry.watermark >= watermark) return true
    previous = entry.checksum
  }
  return false
}
