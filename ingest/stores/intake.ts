import { setTimeout as sleep } from 'node:timers/promises'
import type { JetStreamPublishOptions, StoredMsg } from '@nats-io/jetstream'
import { headers } from '@nats-io/nats-core'
import { type ObjectStore, Objm } from '@nats-io/obj'
import { randomHex } from '../../shared/base/bytes.ts'
import { hasCode, messageOf, NearsideError } from '../../shared/base/errors.ts'
import type { ModelIdentity } from '../../shared/model/model.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { readSubject } from '../../shared/replication/subject-reader.ts'
import type { TenantAnswerChange } from '../../shared/wire/answer.ts'
import type { Takeover } from '../../shared/wire/descriptor.ts'
import type { Filter } from '../../shared/wire/filter.ts'
import { isJsonObject } from '../../shared/wire/json-object.ts'
import { parseJson } from '../../shared/wire/parse.ts'
import type { Position } from '../../shared/wire/position.ts'
import type { RolloutStep } from '../../shared/wire/rollout.ts'
import type { Synonyms } from '../../shared/wire/search.ts'
import { encodeTenant } from '../../shared/wire/subjects.ts'
import type { IngestSettings } from '../settings.ts'
import type { IntakeShares } from './intake-shares.ts'
import { OBJECT_BUCKET, OBJECT_BYTES_HEADER, OBJECT_STREAM, subjectsOf } from './intake-stream.ts'
import { MessageIds } from './message-ids.ts'
import { hasApiCode, STREAMS, subjectCounts } from './streams.ts'

const INLINE_BYTES_MAX = 512 * 1024
const REPLY_HEADER = 'Nearside-Reply'
const OBJECT_HEADER = 'Nearside-Object'
const RETRY_HEADER = 'Nearside-Retry'
// More than a message's subject and headers take.
const HEADERS_BYTES = 1024
// A pipeline may take the new room first.
const WIDENINGS_MAX = 8
// Long enough for a cluster to elect a leader.
const PUBLISH_PATIENCE_MS = 10_000
const ORPHAN_AGE_MS = 10 * 60_000
const REQUESTS_HELD_MAX = 16
const STORE_FAILED = 10077
// These names are stored. `tidy` asks for orphans to be removed.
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
  /** From a backup: it replaces only a lower version, and regions are kept even where they are not served. */
  restore?: boolean
  /** Lets a restore replace whatever has no higher version. */
  overwrite?: boolean
}

export interface TenantUpdate {
  regions?: string[] | null
  shards?: number
  model?: ModelIdentity
  takeover?: Takeover
  rebuild?: boolean
  canary?: boolean
  dropStandby?: boolean
  answer?: TenantAnswerChange | null
  synonyms?: Synonyms | null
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
  readonly #jetstream: JetStreamHandle
  readonly #objects: ObjectStore
  readonly #shares: IntakeShares
  readonly #ids: MessageIds

  private constructor(jetstream: JetStreamHandle, objects: ObjectStore, shares: IntakeShares) {
    this.#jetstream = jetstream
    this.#objects = objects
    this.#shares = shares
    this.#ids = new MessageIds(jetstream)
  }

  static async open(
    jetstream: JetStreamHandle,
    settings: IngestSettings,
    shares: IntakeShares,
  ): Promise<Intake> {
    const options = { replicas: settings.streamReplicas, max_bytes: settings.intakeBytesMax }
    return new Intake(jetstream, await new Objm(jetstream.client).create(OBJECT_BUCKET, options), shares)
  }

  /** Resolves with the request's sequence once it is on disk. `json`, if given, is the request as JSON. */
  async append(
    tenant: string,
    request: IntakeRequest,
    replyTo: string,
    json: Uint8Array = Buffer.from(JSON.stringify(request)),
  ): Promise<number> {
    const encodedTenant = encodeTenant(tenant)
    const subject = 'deleteTenant' in request ? deletesOf(encodedTenant) : requestsOf(encodedTenant)
    const options = { headers: headers(), msgID: randomHex(12) }
    options.headers.set(REPLY_HEADER, replyTo)
    const name = `${encodedTenant}/${options.msgID}`
    let body = json
    let isAdmitted = !('changes' in request) || request.changes.length === 0
    // In a crowded stream only the headers wait, so that a flood over NATS leaves room for them.
    const store = async (isCrowded: boolean): Promise<number> => {
      isAdmitted = true
      if (body.length > INLINE_BYTES_MAX || isCrowded) {
        await this.#objects.putBlob({ name }, body)
        options.headers.set(OBJECT_HEADER, name)
        options.headers.set(OBJECT_BYTES_HEADER, String(body.length))
        body = new Uint8Array()
      }
      return this.#publish(subject, body, options)
    }
    const giveUpAtMs = Date.now() + PUBLISH_PATIENCE_MS
    while (true) {
      try {
        return await (isAdmitted ? store(false) : this.#shares.within(encodedTenant, json.length, store))
      } catch (cause) {
        if (hasCode(cause, 'overloaded')) throw cause
        const full = hasApiCode(cause, STORE_FAILED)
        // An earlier attempt may have been stored after all, and then needs its object.
        if (full && body !== json && !options.headers.has(RETRY_HEADER)) await this.#removeObject(name)
        if (full || Date.now() > giveUpAtMs) throw notStored(cause, full)
        options.headers.set(RETRY_HEADER, 'true')
        await sleep(100)
      }
    }
  }

  /**
   * The tenant's first message after `sequence`. If its deletion is waiting, that comes at once: whatever
   * is before it would only be undone.
   */
  async next(encodedTenant: string, sequence: number): Promise<IntakeMessage | null> {
    const [first, deletion] = await Promise.all([
      this.#jetstream.from(STREAMS.intake, subjectsOf(encodedTenant), sequence + 1),
      this.#jetstream.from(STREAMS.intake, deletesOf(encodedTenant), sequence + 1),
    ])
    if (deletion !== null) {
      if (deletion.seq !== first?.seq) await this.#removeObjectsBetween(encodedTenant, sequence, deletion.seq)
      return this.#open(deletion)
    }
    return first && this.#open(first, await this.#isRepeat(encodedTenant, first))
  }

  /** The tenant's requests after `sequence` that are not changes, a deletion first. It reads no large body. */
  async *ordersAfter(encodedTenant: string, sequence: number): AsyncGenerator<IntakeMessage> {
    for (const subject of [deletesOf(encodedTenant), requestsOf(encodedTenant)]) {
      const range = { stream: STREAMS.intake, subject, afterSequence: sequence, batchMax: REQUESTS_HELD_MAX }
      for await (const { seq, data } of readSubject(this.#jetstream, range)) {
        if (data.length === 0) continue
        const json = parseJson(data)
        if (!isJsonObject(json) || 'changes' in json) continue
        const message = await this.#jetstream.manager.streams.getMessage(STREAMS.intake, { seq })
        if (message !== null) yield this.#open(message)
      }
    }
  }

  /**
   * Hands over, then removes, each message whose subject ends in a `encodedTenant` that names no tenant. NATS stores
   * a message published to `*` or `>` as it is, and a filter or a purge with that name reaches every tenant's.
   */
  async *drainMisaddressed(encodedTenant: string): AsyncGenerator<StoredMsg> {
    const after = (sequence: number): Promise<StoredMsg | null> =>
      this.#jetstream.from(STREAMS.intake, subjectsOf(encodedTenant), sequence + 1)
    for (let message = await after(0); message !== null; message = await after(message.seq)) {
      if (message.subject.split('.')[2] !== encodedTenant) continue
      yield message
      await this.#jetstream.manager.streams.deleteMessage(STREAMS.intake, message.seq, false)
    }
  }

  /** The highest sequence up to which the tenant has nothing waiting, given that `applied` is done. */
  async clearThrough(encodedTenant: string, applied: number): Promise<number> {
    const { state } = await this.#jetstream.manager.streams.info(STREAMS.intake)
    const waiting = await this.#jetstream.from(STREAMS.intake, subjectsOf(encodedTenant), applied + 1)
    return waiting === null ? state.last_seq : waiting.seq - 1
  }

  async holds(sequence: number): Promise<boolean> {
    return (await this.#jetstream.manager.streams.getMessage(STREAMS.intake, { seq: sequence })) !== null
  }

  async acknowledge(
    encodedTenant: string,
    throughSequence: number,
    objects: readonly string[],
  ): Promise<void> {
    await this.#jetstream.manager.streams.purge(STREAMS.intake, {
      filter: subjectsOf(encodedTenant),
      seq: throughSequence + 1,
    })
    for (const name of objects) await this.#removeObject(name)
  }

  /** Messages waiting, by encoded tenant. */
  async backlog(): Promise<Map<string, number>> {
    const backlog = new Map<string, number>()
    for (const [subject, count] of await subjectCounts(this.#jetstream, STREAMS.intake, 'nearside.>')) {
      const encodedTenant = subject.split('.')[2]
      backlog.set(encodedTenant, (backlog.get(encodedTenant) ?? 0) + count)
    }
    return backlog
  }

  /** Removes large bodies that a crash left without a message. */
  async removeOrphans(): Promise<void> {
    const old = (await this.#objects.list()).filter(
      ({ mtime }) => Date.now() - Date.parse(mtime) > ORPHAN_AGE_MS,
    )
    const backlog = await this.backlog()
    for (const { name } of old) if (!backlog.has(name.split('/')[0])) await this.#removeObject(name)
  }

  /** Pipelines can fill the stream to the last byte. It is then widened for this message, until the next round of maintenance. */
  async #publish(
    subject: string,
    body: Uint8Array,
    options: Partial<JetStreamPublishOptions>,
  ): Promise<number> {
    const { client, manager } = this.#jetstream
    for (let attempt = 1; ; attempt += 1) {
      try {
        return (await client.publish(subject, body, options)).seq
      } catch (error) {
        const isFull = hasApiCode(error, STORE_FAILED) && messageOf(error).includes('maximum bytes')
        if (!isFull || attempt > WIDENINGS_MAX) throw error
        const { state } = await manager.streams.info(STREAMS.intake)
        await manager.streams.update(STREAMS.intake, {
          max_bytes: state.bytes + body.length + attempt * HEADERS_BYTES,
        })
      }
    }
  }

  #isRepeat(encodedTenant: string, message: StoredMsg): boolean | Promise<boolean> {
    const checking = this.#ids.isRepeat(encodedTenant, message)
    if (isPublished(message) || message.header.has(RETRY_HEADER)) return checking
    // Our own first attempt repeats nothing, so it need not wait for its id to reach the disk.
    checking.catch(() => {})
    return false
  }

  /** A repeat changes nothing, but it still moves the watermark past its position. */
  async #open(message: StoredMsg, isRepeat = false): Promise<IntakeMessage> {
    // A pipeline's headers mean nothing: they could name another tenant's object.
    const published = isPublished(message) ? message.data : null
    const header = (name: string): string | null => (published ? null : message.header.get(name) || null)
    const object = header(OBJECT_HEADER)
    const request = isRepeat ? { changes: [] } : await this.#requestOf(message, published !== null, object)
    return { sequence: message.seq, request, replyTo: header(REPLY_HEADER), object, published }
  }

  async #removeObjectsBetween(
    encodedTenant: string,
    afterSequence: number,
    beforeSequence: number,
  ): Promise<void> {
    const range = { stream: STREAMS.intake, subject: requestsOf(encodedTenant), afterSequence }
    for await (const message of readSubject(this.#jetstream, {
      ...range,
      batchMax: 256,
      headersOnly: true,
    })) {
      if (message.seq >= beforeSequence) return
      const name = message.headers?.get(OBJECT_HEADER)
      if (name) await this.#removeObject(name)
    }
  }

  async #removeObject(name: string): Promise<void> {
    await this.#objects.delete(name)
    // The bucket keeps a marker for each deleted object, and ours are never named twice.
    const marker = `$O.${OBJECT_BUCKET}.M.${Buffer.from(name).toString('base64').replaceAll('+', '-').replaceAll('/', '_')}`
    await this.#jetstream.manager.streams.purge(OBJECT_STREAM, { filter: marker })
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

function requestsOf(encodedTenant: string): string {
  return `nearside.requests.${encodedTenant}`
}

/** A subject of its own, so that a deletion is found at once and no count of changes shuts it out. */
function deletesOf(encodedTenant: string): string {
  return `nearside.deletes.${encodedTenant}`
}

function isPublished({ subject }: StoredMsg): boolean {
  return subject.startsWith('nearside.changes.')
}

function notStored(cause: unknown, full: boolean): NearsideError {
  const reason = messageOf(cause)
  return full
    ? new NearsideError('overloaded', `The intake is full (${reason}); retry once it has drained.`, { cause })
    : new NearsideError('unavailable', `NATS did not confirm the write (${reason}); send it again.`, {
        cause,
      })
}
