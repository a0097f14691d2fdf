import { JetStreamApiCodes } from '@nats-io/jetstream'
import type { Link } from '../../shared/replication/link.ts'
import { readSubject } from '../../shared/replication/subject-reader.ts'
import { hasApiCode } from './streams.ts'

const ROWS_HELD_MAX = 256

export interface Row<Value> {
  value: Value
  /** The row's stream sequence, which grows with every write to the table. */
  revision: number
}

/** Whether a compare-and-set lost to another writer. */
export function isConflict(error: unknown): boolean {
  const { StreamWrongLastSequence, StreamWrongLastSequenceUnknown } = JetStreamApiCodes
  return hasApiCode(error, StreamWrongLastSequence, StreamWrongLastSequenceUnknown)
}

/**
 * JSON values in a stream that keeps the last message of each subject. That is what a KV bucket
 * is, but a bucket's reads may come from a lagging replica, and it cannot be paged by revision.
 */
export class Table<Value> {
  readonly #link: Link
  readonly #stream: string

  constructor(link: Link, stream: string) {
    this.#link = link
    this.#stream = stream
  }

  async get(subject: string): Promise<Row<Value> | null> {
    const message = await this.#link.last(this.#stream, subject)
    return message && { value: message.json<Value>(), revision: message.seq }
  }

  /** Compare-and-set: `replaces` is the revision that was read, or 0 for a new row. */
  async put(subject: string, value: Value, replaces: number): Promise<Row<Value>> {
    const expect = { lastSubjectSequence: replaces }
    const { seq } = await this.#link.client.publish(subject, JSON.stringify(value), { expect })
    return { value, revision: seq }
  }

  /** In order of revision. A row rewritten meanwhile may come twice, but none is missed. */
  async *scan(subject: string, afterRevision = 0): AsyncGenerator<Row<Value>> {
    const range = { stream: this.#stream, subject, afterSequence: afterRevision, batchMax: ROWS_HELD_MAX }
    for await (const message of readSubject(this.#link, range)) {
      yield { value: message.json<Value>(), revision: message.seq }
    }
  }
}
