import type { StoredMsg } from '@nats-io/jetstream'
import { concatBytes } from '../../shared/base/bytes.ts'
import { hasCode } from '../../shared/base/errors.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { encodeTenant } from '../../shared/wire/subjects.ts'
import { type Body, decodeBody, encodeBody } from './body-codec.ts'
import { digestOf } from './digest.ts'
import { overwrite, readLatest } from './latest.ts'
import { type Fence, purgeFenced, STREAMS, subjectCounts } from './streams.ts'

// Half of NATS's default `max_payload`.
const PART_BYTES = 512 * 1024
const LATER_PARTS_HEADER = 'Nearside-Later-Parts'

/** A tenant's bodies under one model. */
export interface BodyNamespace {
  tenant: string
  fingerprint: string
}

export interface BodyKey {
  id: string
  content: string
}

export interface StoredBody extends Body {
  /** Its messages. Removing by sequence cannot hit a later body that has the same key. */
  sequences: number[]
}

function namespaceSubject({ tenant, fingerprint }: BodyNamespace): string {
  return `nearside.body.${encodeTenant(tenant)}.${fingerprint.slice(0, 16)}`
}

function keySuffix({ id, content }: BodyKey): string {
  return `${content}.${digestOf(id)}`
}

function bodySubject(namespace: BodyNamespace, key: BodyKey): string {
  return `${namespaceSubject(namespace)}.${keySuffix(key)}`
}

/** The first part comes last, so that a removal that is cut short can be taken up again. */
function sequencesOf(first: StoredMsg): number[] {
  return [...JSON.parse(first.header.get(LATER_PARTS_HEADER)), first.seq]
}

/** Bodies are keyed by their content, so a new one is stored beside the old until the head moves. */
export class Bodies {
  readonly #jetstream: JetStreamHandle

  constructor(jetstream: JetStreamHandle) {
    this.#jetstream = jetstream
  }

  async put(namespace: BodyNamespace, key: BodyKey, body: Body): Promise<void> {
    const bytes = await encodeBody(body)
    const placeOf = (part: number): { stream: string; subject: string } => ({
      stream: STREAMS.bodies,
      subject: `${bodySubject(namespace, key)}.${part}`,
    })
    const later: number[] = []
    for (let at = PART_BYTES; at < bytes.length; at += PART_BYTES) {
      const part = bytes.subarray(at, at + PART_BYTES)
      later.push(await overwrite(this.#jetstream, placeOf(at / PART_BYTES), part))
    }
    // The first part goes last, so a body that can be found is whole.
    await overwrite(this.#jetstream, placeOf(0), bytes.subarray(0, PART_BYTES), [
      LATER_PARTS_HEADER,
      JSON.stringify(later),
    ])
  }

  async get(namespace: BodyNamespace, key: BodyKey): Promise<StoredBody | null> {
    return this.#read(await readLatest(this.#jetstream, STREAMS.bodies, `${bodySubject(namespace, key)}.0`))
  }

  /** The body of any of the tenant's documents that has this content, as after a rename. */
  async getByContent(namespace: BodyNamespace, content: string): Promise<StoredBody | null> {
    return this.#read(
      await this.#jetstream.last(STREAMS.bodies, `${namespaceSubject(namespace)}.${content}.*.0`),
    )
  }

  /** The document's body, when its content is not known. */
  async newestOf(namespace: BodyNamespace, id: string): Promise<{ content: string; text: string } | null> {
    const first = await this.#jetstream.last(
      STREAMS.bodies,
      `${bodySubject(namespace, { id, content: '*' })}.0`,
    )
    const body = await this.#read(first)
    return first && body && { content: first.subject.split('.')[4], text: body.text }
  }

  /** Where a body's messages are, even if some are gone. */
  async locate(namespace: BodyNamespace, key: BodyKey): Promise<number[]> {
    const first = await readLatest(this.#jetstream, STREAMS.bodies, `${bodySubject(namespace, key)}.0`)
    return first === null ? [] : sequencesOf(first)
  }

  async remove(sequences: readonly number[]): Promise<void> {
    for (const sequence of sequences) {
      await this.#jetstream.manager.streams
        .deleteMessage(STREAMS.bodies, sequence, false)
        .catch(async (error) => {
          if (await this.#jetstream.manager.streams.getMessage(STREAMS.bodies, { seq: sequence })) throw error
        })
    }
  }

  /** Removes what an interrupted write or rebuild left in the namespace, or with the fingerprint `*` in any. */
  async keepOnly(namespace: BodyNamespace, keys: readonly BodyKey[], fence: Fence): Promise<void> {
    const stored = await subjectCounts(this.#jetstream, STREAMS.bodies, `${namespaceSubject(namespace)}.>`)
    const kept = new Set(keys.map(keySuffix))
    const strays = [...stored.keys()].filter(
      (subject) => !kept.has(subject.split('.').slice(-3, -1).join('.')),
    )
    await purgeFenced(this.#jetstream, STREAMS.bodies, strays, fence)
  }

  /** How many bodies the tenant has under each model, by the start of the model's fingerprint. */
  async countByModel(tenant: string): Promise<Map<string, number>> {
    const firstParts = `${namespaceSubject({ tenant, fingerprint: '*' })}.*.*.0`
    const counts = new Map<string, number>()
    for (const subject of (await subjectCounts(this.#jetstream, STREAMS.bodies, firstParts)).keys()) {
      const fingerprint = subject.split('.')[3]
      counts.set(fingerprint, (counts.get(fingerprint) ?? 0) + 1)
    }
    return counts
  }

  purgeNamespace(namespace: BodyNamespace, fence: Fence): Promise<void> {
    return purgeFenced(this.#jetstream, STREAMS.bodies, [`${namespaceSubject(namespace)}.>`], fence)
  }

  /** A body that is damaged, or half removed, counts as absent: its document can then be written again. */
  async #read(first: StoredMsg | null): Promise<StoredBody | null> {
    if (first === null) return null
    const sequences = sequencesOf(first)
    const parts = [first.data]
    for (const seq of sequences.slice(0, -1)) {
      const part = await this.#jetstream.manager.streams.getMessage(STREAMS.bodies, { seq })
      if (part !== null) parts.push(part.data)
    }
    try {
      return { ...(await decodeBody(concatBytes(parts))), sequences }
    } catch (error) {
      if (hasCode(error, 'corrupt_data')) return null
      throw error
    }
  }
}
