import type { StoredMsg } from '@nats-io/jetstream'
import { nanos } from '@nats-io/nats-core'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { digestOf } from './digest.ts'
import type { StreamDefinition } from './streams.ts'
import { isConflict, Table } from './table.ts'

// JetStream's own default, which pipelines count on.
const REPEAT_WINDOW_MS = 2 * 60_000

export const MESSAGE_IDS_STREAM: StreamDefinition = {
  name: 'NEARSIDE_MESSAGE_IDS',
  subjects: ['nearside.message-id.*'],
  max_msgs_per_subject: 1,
  // Two minutes at 1,600 messages a second.
  max_msgs: 200_000,
  // A repeat may be read long after it arrived, if ingest is down or behind.
  max_age: nanos(24 * 3600_000),
}

/** Which message of the intake first carried each of a tenant's `Nats-Msg-Id`s. */
export class MessageIds {
  readonly #table: Table<{ sequence: number; atMs: number }>

  constructor(jetstream: JetStreamHandle) {
    this.#table = new Table(jetstream, MESSAGE_IDS_STREAM.name)
  }

  /** Call in the intake's order. A message that is read again after a crash gets the same answer. */
  async isRepeat(encodedTenant: string, message: StoredMsg): Promise<boolean> {
    const id = message.header.get('Nats-Msg-Id')
    if (id === '') return false
    const subject = `nearside.message-id.${digestOf(encodedTenant, id)}`
    const use = { sequence: message.seq, atMs: message.time.getTime() }
    try {
      await this.#table.put(subject, use, 0)
      return false
    } catch (error) {
      if (!isConflict(error)) throw error
    }
    const first = await this.#table.get(subject)
    if (first !== null && use.sequence <= first.value.sequence) return false
    if (first !== null && use.atMs - first.value.atMs <= REPEAT_WINDOW_MS) return true
    await this.#table.put(subject, use, first?.revision ?? 0)
    return false
  }
}
