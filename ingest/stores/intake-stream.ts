import { DiscardPolicy } from '@nats-io/jetstream'
import { NearsideError } from '../../shared/base/errors.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import type { IngestSettings } from '../settings.ts'
import { MESSAGE_IDS_STREAM } from './message-ids.ts'
import { ensureStream, findStream, STREAMS, type StreamDefinition, WAKE_PREFIX } from './streams.ts'

export const OBJECT_BUCKET = 'NEARSIDE_INTAKE'
export const OBJECT_STREAM = `OBJ_${OBJECT_BUCKET}`
/** The size of a request that waits in the Object Store. */
export const OBJECT_BYTES_HEADER = 'Nearside-Object-Bytes'

/** Nothing is ever published here. JetStream lets only a stream that has a source turn deduplication off. */
const EMPTY_STREAM: StreamDefinition = { name: 'NEARSIDE_EMPTY', subjects: ['nearside.empty'] }

/** Every subject on which a tenant's messages wait. */
export function subjectsOf(encodedTenant: string): string {
  return `nearside.*.${encodedTenant}`
}

/** `unusedSequence` is where a new stream begins. */
export async function ensureIntakeStream(
  jetstream: JetStreamHandle,
  settings: IngestSettings,
  unusedSequence: () => Promise<number>,
): Promise<void> {
  const { streamReplicas, intakeBytesMax, intakeMessagesPerTenantMax: messagesMax } = settings
  for (const stream of [EMPTY_STREAM, MESSAGE_IDS_STREAM])
    await ensureStream(jetstream, stream, streamReplicas)
  const existing = await findStream(jetstream, STREAMS.intake)
  // JetStream meets a lower count by discarding what is stored, so a lower one waits until the stream has drained.
  const keptMax = existing?.state.messages ? existing.config.max_msgs_per_subject : 0
  const intake: StreamDefinition = {
    name: STREAMS.intake,
    // Pipelines may publish only changes. The others come from ingest itself.
    subjects: ['nearside.changes.*', 'nearside.requests.*', 'nearside.deletes.*'],
    first_seq: existing ? 0 : await unusedSequence(),
    // When full, refuse the new write: what is stored has been acknowledged.
    discard: DiscardPolicy.New,
    discard_new_per_subject: true,
    max_bytes: intakeBytesMax,
    max_msgs_per_subject: Math.max(messagesMax, keptMax),
    // JetStream would compare `Nats-Msg-Id` across tenants. `MessageIds` compares it within each.
    duplicate_window: 0,
    sources: [{ name: EMPTY_STREAM.name }],
    republish: { src: 'nearside.>', dest: `${WAKE_PREFIX}.>`, headers_only: true },
  }
  await ensureStream(jetstream, intake, streamReplicas)
  if ((await jetstream.manager.streams.info(STREAMS.intake)).config.duplicate_window) {
    throw new NearsideError(
      'invalid_config',
      `nats-server ${jetstream.connection.info?.version} drops a change whose Nats-Msg-Id another tenant has used; upgrade it to 2.14 or later.`,
    )
  }
}
