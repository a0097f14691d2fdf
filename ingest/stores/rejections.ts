import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { readSubject } from '../../shared/replication/subject-reader.ts'
import type { Rejection } from '../../shared/wire/admin.ts'
import { encodeTenant } from '../../shared/wire/subjects.ts'
import { type Fence, purgeFenced, STREAMS } from './streams.ts'

const SHOWN_MAX = 100
// JSON may spend six bytes on a character, and a message holds 1 MiB.
const PAYLOAD_CHARS_MAX = 128 * 1024

function subjectOf(tenant: string | null): string {
  return `nearside.rejected.${tenant === null ? '%' : encodeTenant(tenant)}`
}

/** The dead-letter list: changes that could not be applied, with the reason. */
export class Rejections {
  readonly #jetstream: JetStreamHandle

  constructor(jetstream: JetStreamHandle) {
    this.#jetstream = jetstream
  }

  /** `key` names the change, so that a redelivery is not listed twice. */
  async add(key: string, rejection: Omit<Rejection, 'at'>): Promise<void> {
    const entry: Rejection = {
      ...rejection,
      id: rejection.id?.slice(0, 1000) ?? null,
      detail: rejection.detail.slice(0, 2000),
      payload: rejection.payload?.slice(0, PAYLOAD_CHARS_MAX),
      at: new Date().toISOString(),
    }
    await this.#jetstream.client.publish(subjectOf(rejection.tenant), JSON.stringify(entry), { msgID: key })
  }

  async recent(): Promise<{ total: number; rejections: Rejection[] }> {
    const { state } = await this.#jetstream.manager.streams.info(STREAMS.rejected)
    const afterSequence = Math.max(0, state.last_seq - SHOWN_MAX)
    const range = { stream: STREAMS.rejected, subject: 'nearside.rejected.*', afterSequence, batchMax: 32 }
    const rejections: Rejection[] = []
    for await (const message of readSubject(this.#jetstream, range)) {
      if (rejections.push(message.json<Rejection>()) === SHOWN_MAX) break
    }
    return { total: state.messages, rejections }
  }

  purge(tenant: string, fence: Fence): Promise<void> {
    return purgeFenced(this.#jetstream, STREAMS.rejected, [subjectOf(tenant)], fence)
  }
}
