import { LRUCache } from 'lru-cache'
import { NearsideError } from '../../shared/base/errors.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { readSubject } from '../../shared/replication/subject-reader.ts'
import { OBJECT_BYTES_HEADER, OBJECT_STREAM, subjectsOf } from './intake-stream.ts'
import { STREAMS } from './streams.ts'

// The part of the free space that one tenant may have waiting in a crowded intake.
const SHARE = 1 / 8
// And the messages, so that measuring a tenant is quick.
const SHARE_MESSAGES_MAX = 1000
const REFUSAL_KEPT_MS = 1000

/**
 * Keeps one tenant from filling the intake. Its first half is anyone's. Past that it is *crowded*, and takes
 * changes only from tenants with little waiting. What is waiting is read from the stream, so that it holds
 * across processes and restarts.
 */
export class IntakeShares {
  readonly #jetstream: JetStreamHandle
  /** By encoded tenant: bytes that this process is appending, which the stream may not show yet. */
  readonly #arriving = new Map<string, number>()
  readonly #overShare = new LRUCache<string, true>({ max: 1024, ttl: REFUSAL_KEPT_MS })

  constructor(jetstream: JetStreamHandle) {
    this.#jetstream = jetstream
  }

  /** Runs `store` if the tenant has room for `bytes` more, and otherwise throws `overloaded`. */
  async within<Result>(
    encodedTenant: string,
    bytes: number,
    store: (isCrowded: boolean) => Promise<Result>,
  ): Promise<Result> {
    if (this.#overShare.has(encodedTenant)) throw overShare()
    const ahead = this.#arriving.get(encodedTenant) ?? 0
    this.#arriving.set(encodedTenant, ahead + bytes)
    try {
      const { streams } = this.#jetstream.manager
      const [messages, objects] = await Promise.all([
        streams.info(STREAMS.intake, { subjects_filter: subjectsOf(encodedTenant) }),
        streams.info(OBJECT_STREAM),
      ])
      const isCrowded = [messages, objects].some(
        ({ state, config }) => state.bytes + ahead + bytes > config.max_bytes / 2,
      )
      if (isCrowded) {
        const share = SHARE * (objects.config.max_bytes - objects.state.bytes)
        const stored = messages.state.subjects ? await this.#storedBytes(encodedTenant, share) : 0
        if (stored > share) this.#overShare.set(encodedTenant, true)
        if (stored + ahead > 0 && stored + ahead + bytes > share) throw overShare()
      }
      return await store(isCrowded)
    } finally {
      const left = (this.#arriving.get(encodedTenant) ?? 0) - bytes
      if (left > 0) this.#arriving.set(encodedTenant, left)
      else this.#arriving.delete(encodedTenant)
    }
  }

  /** Stops counting once past `share`. */
  async #storedBytes(encodedTenant: string, share: number): Promise<number> {
    const range = { stream: STREAMS.intake, subject: subjectsOf(encodedTenant), afterSequence: 0 }
    let total = 0
    for await (const { headers } of readSubject(this.#jetstream, {
      ...range,
      batchMax: 64,
      headersOnly: true,
    })) {
      const bytes = Number(headers?.get('Nats-Msg-Size')) || Number(headers?.get(OBJECT_BYTES_HEADER)) || 0
      total += Math.max(bytes, share / SHARE_MESSAGES_MAX)
      if (total > share) break
    }
    return total
  }
}

function overShare(): NearsideError {
  return new NearsideError(
    'overloaded',
    "This tenant's waiting writes fill its share of the intake (intakeBytesMax); send this one again once they are applied.",
  )
}
