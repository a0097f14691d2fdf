import { AckPolicy, type Consumer, type ConsumerInfo, DeliverPolicy, type JsMsg } from '@nats-io/jetstream'
import { nanos } from '@nats-io/nats-core'
import { randomHex } from '../base/bytes.ts'
import { NearsideError } from '../base/errors.ts'
import type { JetStreamHandle } from './jetstream-handle.ts'

/** The shortest wait that the client allows. */
export const POLL_MS = 1000
const ABANDONED_AFTER_MS = 120_000
// NATS places a consumer on any of up to five nodes, at random. 0.8^60 is about one in a million.
const PLACEMENTS_MAX = 60

export interface ReadRange {
  stream: string
  subject: string
  afterSequence: number
  /** Messages held at once. */
  batchMax: number
  /** Each message then comes without its body, and with that body's size in `Nats-Msg-Size`. */
  headersOnly?: boolean
  /** For messages that cannot show a gap by themselves. Another node's copy may lag, or lack what its disk lost. */
  fromLeader?: boolean
}

/**
 * Reads a subject in order, no faster than the caller, and throws if a delivery goes missing.
 * The client's ordered consumer does neither: it buffers without bound, and after a gap it
 * resumes without asking whether the stream still holds what comes next.
 */
export class SubjectReader {
  readonly #jetstream: JetStreamHandle
  readonly #consumer: Consumer
  readonly #batchMax: number
  #received = 0
  #known: number

  private constructor(jetstream: JetStreamHandle, consumer: Consumer, batchMax: number, pending: number) {
    this.#jetstream = jetstream
    this.#consumer = consumer
    this.#batchMax = batchMax
    this.#known = pending
  }

  static async open(jetstream: JetStreamHandle, range: ReadRange): Promise<SubjectReader> {
    for (let attempt = 0; attempt < PLACEMENTS_MAX; attempt += 1) {
      const info = await SubjectReader.#addConsumer(jetstream, range)
      const consumer = jetstream.client.consumers.getConsumerFromInfo(info)
      const reader = new SubjectReader(jetstream, consumer, range.batchMax, info.num_pending)
      const node = info.cluster?.leader
      if (!range.fromLeader || node === undefined || node === (await jetstream.leaderOf(range.stream)))
        return reader
      reader.close()
    }
    throw new NearsideError('unavailable', `The leader of ${range.stream} cannot be read from.`)
  }

  static #addConsumer(jetstream: JetStreamHandle, range: ReadRange): Promise<ConsumerInfo> {
    return jetstream.manager.consumers.add(range.stream, {
      name: `reader-${randomHex(8)}`,
      filter_subject: range.subject,
      deliver_policy: DeliverPolicy.StartSequence,
      opt_start_seq: range.afterSequence + 1,
      ack_policy: AckPolicy.None,
      headers_only: range.headersOnly,
      mem_storage: true,
      num_replicas: 1,
      inactive_threshold: nanos(ABANDONED_AFTER_MS),
    })
  }

  /** Messages handed out so far. */
  get received(): number {
    return this.#received
  }

  /** What `received` will be once every message that the server has spoken of is read. */
  get known(): number {
    return this.#known
  }

  /** Asks the server how many messages there are by now. */
  async refresh(): Promise<{ delivered: number; known: number }> {
    const { delivered, num_pending: pending } = await this.#consumer.info()
    return { delivered: delivered.consumer_seq, known: delivered.consumer_seq + pending }
  }

  /** The next messages. With none waiting, it returns the first to arrive, or nothing after `pollMs`. */
  async next(pollMs = POLL_MS): Promise<JsMsg[]> {
    const wanted = Math.min(this.#batchMax, Math.max(1, this.#known - this.#received))
    const messages: JsMsg[] = []
    for await (const message of await this.#consumer.fetch({ max_messages: wanted, expires: pollMs })) {
      this.#received += 1
      if (message.info.deliverySequence !== this.#received) throw missedDelivery()
      this.#known = this.#received + message.info.pending
      messages.push(message)
    }
    if (messages.length > 0) return messages
    // Silence may also mean a dead connection, or a last delivery lost on its way.
    const { delivered, known } = await this.refresh()
    if (delivered !== this.#received) throw missedDelivery()
    this.#known = known
    return messages
  }

  close(): void {
    // Only a courtesy: the server drops an abandoned consumer by itself.
    if (!this.#jetstream.connection.isClosed()) this.#consumer.delete().catch(() => {})
  }
}

function missedDelivery(): NearsideError {
  return new NearsideError('unavailable', 'A message from NATS was lost on its way.')
}

/** Yields what the subject holds, and ends at the first moment that nothing is left. */
export async function* readSubject(jetstream: JetStreamHandle, range: ReadRange): AsyncGenerator<JsMsg> {
  const reader = await SubjectReader.open(jetstream, range)
  try {
    while (reader.received < reader.known) yield* await reader.next()
  } finally {
    reader.close()
  }
}
