import {
  type JetStreamClient,
  type JetStreamManager,
  jetstreamManager,
  type StoredMsg,
} from '@nats-io/jetstream'
import type { NatsConnection } from '@nats-io/nats-core'

const REQUEST_TIMEOUT_MS = 5000

/** A connection to one NATS account. Its reads go to a stream's leader, so they see every acknowledged write. */
export class JetStreamHandle {
  readonly connection: NatsConnection
  readonly manager: JetStreamManager
  readonly client: JetStreamClient

  private constructor(connection: NatsConnection, manager: JetStreamManager) {
    this.connection = connection
    this.manager = manager
    this.client = manager.jetstream()
  }

  static async over(connection: NatsConnection): Promise<JetStreamHandle> {
    const options = { checkAPI: false, timeout: REQUEST_TIMEOUT_MS }
    return new JetStreamHandle(connection, await jetstreamManager(connection, options))
  }

  /** The name of the node that answers for the stream. */
  async leaderOf(stream: string): Promise<string | undefined> {
    return (await this.manager.streams.info(stream)).cluster?.leader
  }

  last(stream: string, subject: string): Promise<StoredMsg | null> {
    return this.manager.streams.getMessage(stream, { last_by_subj: subject })
  }

  /** The first message on `subject` at or after `sequence`. */
  from(stream: string, subject: string, sequence: number): Promise<StoredMsg | null> {
    // The server has taken `next_by_subj` since 2.9, though the client's type leaves it out.
    const request = { seq: Math.max(sequence, 1), next_by_subj: subject }
    return this.manager.streams.getMessage(stream, request)
  }

  /** Every message on `subject`, by one request each: for short lists. */
  async all(stream: string, subject: string): Promise<StoredMsg[]> {
    const messages: StoredMsg[] = []
    let message = await this.from(stream, subject, 1)
    while (message !== null) {
      messages.push(message)
      message = await this.from(stream, subject, message.seq + 1)
    }
    return messages
  }
}
