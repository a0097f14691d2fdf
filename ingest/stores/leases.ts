import { randomHex } from '../../shared/base/bytes.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { type Fence, STREAMS } from './streams.ts'
import { isConflict, Table } from './table.ts'

// Longer than any pause of a healthy process. A dead one is noticed at once, since NATS then has no responder.
const SILENCE_MAX_MS = 5000

export interface Lease {
  verify: Fence
  release(): void
}

/**
 * Gives each job to one process at a time, with no clock and no renewals: a rival asks the recorded
 * owner whether it still works on the job. Leases only avoid clashes; compare-and-set,
 * fenced purges and `removeOrphans` make them harmless.
 */
export class Leases {
  readonly #jetstream: JetStreamHandle
  readonly #table: Table<{ owner: string }>
  readonly #self = randomHex(8)
  readonly #held = new Set<string>()

  constructor(jetstream: JetStreamHandle) {
    this.#jetstream = jetstream
    this.#table = new Table(jetstream, STREAMS.leases)
    jetstream.connection.subscribe(`nearside-process.${this.#self}`, {
      callback: (error, question) => {
        if (error === null) question.respond(this.#held.has(question.string()) ? 'yes' : 'no')
      },
    })
  }

  /** `job` is made of subject tokens. Null when it is someone else's. */
  async claim(job: string): Promise<Lease | null> {
    const subject = `nearside.lease.${job}`
    const current = await this.#table.get(subject)
    if (current !== null && (await this.#stillHolds(current.value.owner, job))) return null
    if (this.#held.has(job)) return null
    this.#held.add(job)
    try {
      const { revision } = await this.#table.put(subject, { owner: this.#self }, current?.revision ?? 0)
      return {
        verify: async () => {
          if ((await this.#table.get(subject))?.revision === revision) return
          throw new NearsideError('unavailable', 'Another ingest process has taken over.')
        },
        release: () => this.#held.delete(job),
      }
    } catch (error) {
      this.#held.delete(job)
      if (isConflict(error)) return null
      throw error
    }
  }

  async #stillHolds(owner: string, job: string): Promise<boolean> {
    if (owner === this.#self) return this.#held.has(job)
    const asked = this.#jetstream.connection.request(`nearside-process.${owner}`, job, {
      timeout: SILENCE_MAX_MS,
    })
    return asked.then(
      (reply) => reply.string() === 'yes',
      () => false,
    )
  }
}
