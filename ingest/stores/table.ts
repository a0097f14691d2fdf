import type { JsMsg } from '@nats-io/jetstream'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { readSubject } from '../../shared/replication/subject-reader.ts'
import { isConflict, isUnreadable, readLatest, spareOf } from './latest.ts'

export { isConflict }

const ROWS_HELD_MAX = 256

export interface Row<Value> {
  value: Value
  /** The row's stream sequence, which grows with every write to the table. */
  revision: number
}

/**
 * JSON values in a stream that keeps the last message of each subject. That is what a KV bucket
 * is, but a bucket's reads may come from a lagging replica, and it cannot be paged by revision.
 */
export class Table<Value> {
  readonly #jetstream: JetStreamHandle
  readonly #stream: string

  constructor(jetstream: JetStreamHandle, stream: string) {
    this.#jetstream = jetstream
    this.#stream = stream
  }

  async get(subject: string): Promise<Row<Value> | null> {
    const message = await readLatest(this.#jetstream, this.#stream, subject)
    return message && { value: message.json<Value>(), revision: message.seq }
  }

  /**
   * Compare-and-set: `replaces` is the revision that was read, or 0 for a new row. If a row that seemed
   * new is in fact unreadable, `onUnreadable` may refuse the write by throwing.
   */
  async put(
    subject: string,
    value: Value,
    replaces: number,
    onUnreadable?: () => Promise<void>,
  ): Promise<Row<Value>> {
    const publish = async (to: string): Promise<Row<Value>> => {
      const { seq } = await this.#jetstream.client.publish(to, JSON.stringify(value), {
        expect: { lastSubjectSequence: replaces },
      })
      return { value, revision: seq }
    }
    try {
      return await publish(subject)
    } catch (error) {
      if (!isConflict(error)) throw error
      if (replaces === 0) {
        if (!(await isUnreadable(this.#jetstream, this.#stream, subject))) throw error
        await onUnreadable?.()
      }
      // The row that was read may be the spare. If it is not, this conflicts too.
      return publish(spareOf(subject))
    }
  }

  /** In order of revision. A row rewritten meanwhile may come twice, but none is missed. */
  async *scan(subject: string, afterRevision = 0): AsyncGenerator<Row<Value>> {
    for await (const message of this.#read(subject, afterRevision)) {
      yield { value: message.json<Value>(), revision: message.seq }
    }
  }

  /** Each row that exists now, once. It ends however fast they are rewritten, and may give a later value. */
  async *each(subject: string): AsyncGenerator<Row<Value>> {
    const { state } = await this.#jetstream.manager.streams.info(this.#stream, { subjects_filter: subject })
    const waiting = new Set(Object.keys(state.subjects ?? {}))
    for await (const message of this.#read(subject, 0)) {
      if (message.seq > state.last_seq) break
      if (waiting.delete(message.subject)) yield { value: message.json<Value>(), revision: message.seq }
    }
    for (const rewritten of waiting) {
      const row = await this.get(rewritten)
      if (row !== null) yield row
    }
  }

  #read(subject: string, afterSequence: number): AsyncGenerator<JsMsg> {
    const range = { stream: this.#stream, subject, afterSequence, batchMax: ROWS_HELD_MAX }
    return readSubject(this.#jetstream, { ...range, fromLeader: true })
  }
}
