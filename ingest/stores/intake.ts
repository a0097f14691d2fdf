import { setTimeout as sleep } from 'node:timers/promises'
import type { StoredMsg } from '@nats-io/jetstream'
import { headers } from '@nats-io/nats-core'
import { type ObjectStore, Objm } from '@nats-io/obj'
import { randomHex } from '../../shared/bytes.ts'
import { messageOf, NearsideError } from '../../shared/errors.ts'
import type { Filter } from '../../shared/filter/filter.ts'
import type { ModelIdentity } from '../../shared/model/model.ts'
import type { Takeover } from '../../shared/replication/descriptor.ts'
import type { Link } from '../../shared/replication/link.ts'
import type { Position } from '../../shared/replication/position.ts'
import { readSubject } from '../../shared/replication/subject-reader.ts'
import { tenantToken } from '../../shared/replication/subjects.ts'
import { isJsonObject } from '../../shared/wire/json-object.ts'
import { parseJson } from '../../shared/wire/parse.ts'
import type { RolloutStep } from '../../shared/wire/rollout.ts'
import type { IngestSettings } from '../settings.ts'
import { hasApiCode, STREAMS, subjectCounts } from './streams.ts'

const INLINE_BYTES_MAX = 512 * 1024
const OBJECT_BUCKET = 'NEARSIDE_INTAKE'
const REPLY_HEADER = 'Nearside-Reply'
const OBJECT_HEADER = 'Nearside-Object'
// Long enough for a cluster to elect a leader.
const PUBLISH_PATIENCE_MS = 10_000
const ORPHAN_AGE_MS = 10 * 60_000
const REQUESTS_HELD_MAX = 16
const STORE_FAILED = 10077
const REQUEST_KINDS = ['changes', 'configure', 'deleteTenant', 'tidy']

/** HTTP's `If-Match` and `If-None-Match`, with each ETag as the position that it stands for. */
export interface Preconditions {
  ifMatch?: '*' | Position[]
  ifNoneMatch?: '*' | Position[]
}

export interface ChangesRequest {
  changes: unknown[]
  /** Applies a change only if the stored document matches, as a delete by filter needs. */
  onlyIf?: Filter
  /** For a request of one change. */
  preconditions?: Preconditions
  /** From a backup: an equal version overwrites, and regions are kept even where they are not served. */
  restore?: boolean
}

export interface TenantUpdate {
  regions?: string[] | null
  shards?: number
  model?: ModelIdentity
  takeover?: Takeover
  rebuild?: boolean
  canary?: boolean
  dropStandby?: boolean
  /** The id of a generation whose logs or snapshots must be replaced. */
  damaged?: string
  /** Comes with no other field. */
  step?: RolloutStep
}

export type IntakeRequest =
  ChangesRequest | { configure: TenantUpdate } | { deleteTenant: true } | { tidy: true }

export interface IntakeMessage {
  sequence: number
  /** An error when the message cannot be understood. */
  request: IntakeRequest | NearsideError
  /** Where the sender waits for results. */
  replyTo: string | null
  /** The Object Store entry that held the request. */
  object: string | null
  /** The bytes of a change that a pipeline published. */
  published: Uint8Array | null
}

/** The durable queue of every tenant's changes. A message stays until all of it is applied. */
export class Intake {
  readonly #link: Link
  readonly #objects: ObjectStore

  private constructor(link: Link, objects: ObjectStore) {
    this.#link = link
    this.#objects = objects
  }

  static async open(link: Link, settings: IngestSettings): Promise<Intake> {
    const options = { replicas: settings.streamReplicas, max_bytes: settings.intakeBytesMax }
    return new Intake(link, await new Objm(link.client).create(OBJECT_BUCKET, options))
  }

  /** `request` is the JSON of an `IntakeRequest`. Resolves with its sequence once it is on disk. */
  async append(tenant: string, request: Uint8Array, replyTo: string): Promise<number> {
    const token = tenantToken(tenant)
    const options = { headers: headers(), msgID: randomHex(12) }
    options.headers.set(REPLY_HEADER, replyTo)
    let body = request
    const giveUpAtMs = Date.now() + PUBLISH_PATIENCE_MS
    while (true) {
      try {
        if (body.length > INLINE_BYTES_MAX) {
          const name = `${token}/${options.msgID}`
          await this.#objects.putBlob({ name }, body)
          options.headers.set(OBJECT_HEADER, name)
          body = new Uint8Array()
        }
        return (await this.#link.client.publish(`nearside.requests.${token}`, body, options)).seq
      } catch (cause) {
        const full = hasApiCode(cause, STORE_FAILED)
        if (full || Date.now() > giveUpAtMs) throw notStored(cause, full)
        await sleep(100)
      }
    }
  }

  /** The first message after `sequence` whose subject ends in `token`. */
  async next(token: string, sequence: number): Promise<IntakeMessage | null> {
    const message = await this.#link.from(STREAMS.intake, subjectsOf(token), sequence + 1)
    if (message === null) return null
    // A pipeline's headers mean nothing: they could name another tenant's object.
    const published = message.subject.startsWith('nearside.changes.') ? message.data : null
    const header = (name: string): string | null => (published ? null : message.header.get(name) || null)
    const object = header(OBJECT_HEADER)
    const request = await this.#requestOf(message, published !== null, object)
    return { sequence: message.seq, request, replyTo: header(REPLY_HEADER), object, published }
  }

  /** The tenant's requests after `sequence` that are not changes. It reads no large body. */
  async *ordersAfter(token: string, sequence: number): AsyncGenerator<IntakeMessage> {
    const range = { stream: STREAMS.intake, subject: `nearside.requests.${token}`, afterSequence: sequence }
    for await (const { seq, data } of readSubject(this.#link, { ...range, batchMax: REQUESTS_HELD_MAX })) {
      if (data.length === 0) continue
      const json = parseJson(data)
      const message = isJsonObject(json) && !('changes' in json) ? await this.next(token, seq - 1) : null
      if (message !== null) yield message
    }
  }

  /**
   * Hands over, then removes, each message whose subject ends in a `token` that names no tenant. NATS stores
   * a message published to `*` or `>` as it is, and a filter or a purge with that token reaches every tenant's.
   */
  async *drainMisaddressed(token: string): AsyncGenerator<StoredMsg> {
    const after = (sequence: number): Promise<StoredMsg | null> =>
      this.#link.from(STREAMS.intake, subjectsOf(token), sequence + 1)
    for (let message = await after(0); message !== null; message = await after(message.seq)) {
      if (message.subject.split('.')[2] !== token) continue
      yield message
      await this.#link.manager.streams.deleteMessage(STREAMS.intake, message.seq, false)
    }
  }

  /** The highest sequence up to which the tenant has nothing waiting, given that `applied` is done. */
  async clearThrough(token: string, applied: number): Promise<number> {
    const { state } = await this.#link.manager.streams.info(STREAMS.intake)
    const waiting = await this.#link.from(STREAMS.intake, subjectsOf(token), applied + 1)
    return waiting === null ? state.last_seq : waiting.seq - 1
  }

  async holds(sequence: number): Promise<boolean> {
    return (await this.#link.manager.streams.getMessage(STREAMS.intake, { seq: sequence })) !== null
  }

  async acknowledge(token: string, throughSequence: number, objects: readonly string[]): Promise<void> {
    await this.#link.manager.streams.purge(STREAMS.intake, {
      filter: subjectsOf(token),
      seq: throughSequence + 1,
    })
    for (const name of objects) await this.#removeObject(name)
  }

  /** Messages waiting, by tenant token. */
  async backlog(): Promise<Map<string, number>> {
    const backlog = new Map<string, number>()
    for (const [subject, count] of await subjectCounts(this.#link, STREAMS.intake, 'nearside.>')) {
      const token = subject.split('.')[2]
      backlog.set(token, (backlog.get(token) ?? 0) + count)
    }
    return backlog
  }

  /** Removes large bodies that a crash left without a message. */
  async sweep(): Promise<void> {
    const old = (await this.#objects.list()).filter(
      ({ mtime }) => Date.now() - Date.parse(mtime) > ORPHAN_AGE_MS,
    )
    const backlog = await this.backlog()
    for (const { name } of old) if (!backlog.has(name.split('/')[0])) await this.#removeObject(name)
  }

  async #removeObject(name: string): Promise<void> {
    await this.#objects.delete(name)
    // The bucket keeps a marker for each deleted object, and ours are never named twice.
    const marker = `$O.${OBJECT_BUCKET}.M.${Buffer.from(name).toString('base64').replaceAll('+', '-').replaceAll('/', '_')}`
    await this.#link.manager.streams.purge(`OBJ_${OBJECT_BUCKET}`, { filter: marker })
  }

  async #requestOf(
    message: StoredMsg,
    published: boolean,
    object: string | null,
  ): Promise<IntakeMessage['request']> {
    const bytes = object === null ? message.data : await this.#objects.getBlob(object)
    if (bytes === null) return new NearsideError('corrupt_data', 'The stored body of this request is gone.')
    try {
      const json = parseJson(bytes)
      if (published) return { changes: [json] }
      if (isJsonObject(json) && REQUEST_KINDS.some((kind) => kind in json))
        return json as unknown as IntakeRequest
      return new NearsideError('invalid_request', 'The intake held a request of no known kind.')
    } catch (error) {
      if (error instanceof NearsideError) return error
      throw error
    }
  }
}

function subjectsOf(token: string): string {
  return `nearside.*.${token}`
}

function notStored(cause: unknown, full: boolean): NearsideError {
  const reason = messageOf(cause)
  return full
    ? new NearsideError('overloaded', `The intake is full (${reason}); retry once it has drained.`, { cause })
    : new NearsideError('unavailable', `NATS did not confirm the write (${reason}); send it again.`, {
        cause,
      })
}
