import { DiscardPolicy, type JsMsg } from '@nats-io/jetstream'
import { SubjectReader } from '../../shared/replication/subject-reader.ts'
import type { IngestContext } from '../context.ts'
import { ensureStream, type StreamDefinition } from '../stores/streams.ts'
import { EventBatch } from './event-batch.ts'
import { ROWS_STREAM } from './row-states.ts'
import { DEBEZIUM_SUBJECTS } from './subjects.ts'

const EVENTS_STREAM = 'NEARSIDE_DEBEZIUM'
const MESSAGES_HELD_MAX = 64
const BYTES_HELD_MAX = 8 * 1024 * 1024

export async function establishDebezium({ core, settings }: IngestContext): Promise<void> {
  const events: StreamDefinition = {
    name: EVENTS_STREAM,
    subjects: DEBEZIUM_SUBJECTS,
    // When full, refuse: Debezium then stops without moving its offset, and nothing is lost.
    discard: DiscardPolicy.New,
    max_bytes: settings.intakeBytesMax,
  }
  for (const stream of [ROWS_STREAM, events])
    await ensureStream(core.jetstream, stream, settings.streamReplicas)
}

/** Pulled one at a time: a batch of large rows could pass the 64 MiB that NATS buffers for a connection. */
async function nextEvents(reader: SubjectReader): Promise<JsMsg[]> {
  const messages: JsMsg[] = []
  let bytes = 0
  do {
    const [message] = await reader.next()
    if (message === undefined) break
    messages.push(message)
    bytes += message.data.length
  } while (reader.received < reader.known && messages.length < MESSAGES_HELD_MAX && bytes < BYTES_HELD_MAX)
  return messages
}

/** Unless another process does, moves events into the intake until `signal` aborts or something breaks. */
export async function followDebezium(context: IngestContext, signal: AbortSignal): Promise<void> {
  const { jetstream, leases } = context.core
  const lease = await leases.claim('debezium')
  if (lease === null) return
  let reader: SubjectReader | undefined
  try {
    await establishDebezium(context)
    reader = await SubjectReader.open(jetstream, {
      stream: EVENTS_STREAM,
      subject: '>',
      afterSequence: 0,
      batchMax: 1,
    })
    while (!signal.aborted) {
      const messages = await nextEvents(reader)
      await lease.verify()
      if (messages.length === 0) continue
      const batch = new EventBatch(context)
      for (const { subject, data } of messages) if (subject.startsWith('debezium.')) batch.add(data, subject)
      await batch.apply(0)
      await jetstream.manager.streams.purge(EVENTS_STREAM, { seq: messages[messages.length - 1].seq + 1 })
    }
  } finally {
    reader?.close()
    lease.release()
  }
}
