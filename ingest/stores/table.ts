import { JetStreamApiCodes } from '@nats-io/jetstream'
import { messageOf } from '../../shared/errors.ts'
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

  /** Compare-and-set: `replaces` is the revision that was read, or 0 for a new row or an unreadable one. */
  async put(subject: string, value: Value, replaces: number): Promise<Row<Value>> {
    try {
      return await this.replace(subject, value, replaces)
    } catch (error) {
      const unreadable = await this.unreadableRevision(subject, error)
      if (unreadable === null) throw error
      return this.replace(subject, value, unreadable)
    }
  }

  /** NATS reads a message that fails its checksum as absent, and yet names it in a conflict. */
  async unreadableRevision(subject: string, conflict: unknown): Promise<number | null> {
    const revision = isConflict(conflict) ? Number(messageOf(conflict).match(/\d+$/)?.[0] ?? 0) : 0
    return revision > 0 && (await this.get(subject)) === null ? revision : null
  }

  /** As `put`, but an unreadable row is a conflict. */
  async replace(subject: string, value: Value, replaces: number): Promise<Row<Value>> {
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

  /** Each row that exists now, once. It ends however fast they are rewritten, and may give a later value. */
  async *each(subject: string): AsyncGenerator<Row<Value>> {
    const { state } = await this.#link.manager.streams.info(this.#stream, { subjects_filter: subject })
    const waiting = new Set(Object.keys(state.subjects ?? {}))
    const range = { stream: this.#stream, subject, afterSequence: 0, batchMax: ROWS_HELD_MAX }
    for await (const message of readSubject(this.#link, range)) {
      if (message.seq > state.last_seq) break
      if (waiting.delete(message.subject)) yield { value: message.json<Value>(), revision: message.seq }
    }
    for (const rewritten of waiting) {
      const row = await this.get(rewritten)
      if (row !== null) yield row
    }
  }
}
