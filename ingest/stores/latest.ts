/**
 * Reads and writes streams that keep each subject's last message. NATS reads a message that fails its checksum
 * as absent, and can never remove it: a write to its subject goes unanswered, and may hang the server.
 * So such a subject is left alone, and its successors go to a spare one, which any wildcard also matches.
 */
import { JetStreamApiCodes, type StoredMsg } from '@nats-io/jetstream'
import type { MsgHdrs } from '@nats-io/nats-core'
import { headers as emptyHeaders } from '@nats-io/nats-core'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { hasApiCode } from './streams.ts'

/** Whether a compare-and-set lost to another writer. */
export function isConflict(error: unknown): boolean {
  const { StreamWrongLastSequence, StreamWrongLastSequenceUnknown } = JetStreamApiCodes
  return hasApiCode(error, StreamWrongLastSequence, StreamWrongLastSequenceUnknown)
}

/** No token of ours ends in a tilde. */
export function spareOf(subject: string): string {
  return `${subject}~`
}

export async function readLatest(
  jetstream: JetStreamHandle,
  stream: string,
  subject: string,
): Promise<StoredMsg | null> {
  return (await jetstream.last(stream, subject)) ?? jetstream.last(stream, spareOf(subject))
}

/** Whether NATS lists a message there that it cannot read. */
export async function isUnreadable(
  jetstream: JetStreamHandle,
  stream: string,
  subject: string,
): Promise<boolean> {
  if ((await jetstream.last(stream, subject)) !== null) return false
  const { state } = await jetstream.manager.streams.info(stream, { subjects_filter: subject })
  return state.subjects?.[subject] !== undefined && (await jetstream.last(stream, subject)) === null
}

/** Replaces whatever is there, and returns the new sequence. */
export async function overwrite(
  jetstream: JetStreamHandle,
  { stream, subject }: { stream: string; subject: string },
  bytes: Uint8Array,
  header?: [name: string, value: string],
): Promise<number> {
  // New for each attempt, since the client adds its expectation to them.
  const headers = (): MsgHdrs => {
    const made = emptyHeaders()
    if (header) made.set(...header)
    return made
  }
  try {
    return (
      await jetstream.client.publish(subject, bytes, {
        headers: headers(),
        expect: { lastSubjectSequence: 0 },
      })
    ).seq
  } catch (error) {
    if (!isConflict(error)) throw error
    const target = (await isUnreadable(jetstream, stream, subject)) ? spareOf(subject) : subject
    return (await jetstream.client.publish(target, bytes, { headers: headers() })).seq
  }
}
