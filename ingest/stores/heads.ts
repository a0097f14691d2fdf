import { NearsideError } from '../../shared/base/errors.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import type { Version } from '../../shared/wire/changes.ts'
import type { TextFormat } from '../../shared/wire/chunk.ts'
import type { Metadata } from '../../shared/wire/filter.ts'
import type { Position } from '../../shared/wire/position.ts'
import { encodeTenant } from '../../shared/wire/subjects.ts'
import type { Checks } from './checks.ts'
import { digestOf } from './digest.ts'
import { type Fence, purgeFenced, STREAMS, subjectCounts } from './streams.ts'
import { type Row, Table } from './table.ts'

export interface HeadDocument {
  /** A digest of the text, title and format: everything that chunks and vectors follow from. */
  content: string
  format: TextFormat
  title?: string
  url?: string
  source?: string
  metadata: Metadata
}

/** The `source` of an uploaded file's documents. With no id, the prefix of all such sources. */
export function uploadSource(id = ''): string {
  return `upload:${id}`
}

/** Null for a document that nothing has limited, which therefore also reaches regions that are added later. */
export type AllowedRegions = string[] | null

export function allowsRegion(regions: Readonly<AllowedRegions>, region: string): boolean {
  return regions?.includes(region) ?? true
}

/** The committed state of a document. Writing it is what commits a change. */
export interface Head {
  id: string
  position: Position
  version: Version | null
  regions: AllowedRegions
  /** Null once deleted. The head stays, so that a late, older version is still refused. */
  document: HeadDocument | null
  /** What this change replaced, so that after a crash it can still be withdrawn. Without `fieldBytes`, none were counted. */
  previous: { content: string; regions: AllowedRegions; fieldBytes?: number } | null
}

export class Heads {
  readonly #jetstream: JetStreamHandle
  readonly #table: Table<Head>
  readonly #checks: Checks

  constructor(jetstream: JetStreamHandle, checks: Checks) {
    this.#checks = checks
    this.#jetstream = jetstream
    this.#table = new Table(jetstream, STREAMS.heads)
  }

  get(tenant: string, id: string): Promise<Row<Head> | null> {
    return this.#table.get(subjectOf(tenant, digestOf(id)))
  }

  async inEveryTenant(id: string): Promise<Array<{ tenant: string; head: Head }>> {
    const messages = await this.#jetstream.all(STREAMS.heads, `nearside.head.*.${digestOf(id)}`)
    return messages.map((message) => ({
      tenant: decodeURIComponent(message.subject.split('.')[2]),
      head: message.json<Head>(),
    }))
  }

  /** Never writes over an unreadable head, whose version and regions the change has not been held to. */
  put(tenant: string, head: Head, replaces: number): Promise<Row<Head>> {
    const subject = subjectOf(tenant, digestOf(head.id))
    return this.#table.put(subject, head, replaces, async () => {
      if ((await this.#checks.get(tenant)).writtenOff?.includes(subject)) return
      throw new NearsideError('corrupt_data', "A document's head cannot be read.")
    })
  }

  /** Writes a head that was rebuilt. */
  restore(tenant: string, head: Head, replaces: number): Promise<Row<Head>> {
    return this.#table.put(subjectOf(tenant, digestOf(head.id)), head, replaces)
  }

  /** Whether the tenant has a head of this revision or a later one. */
  async reaches(tenant: string, revision: number): Promise<boolean> {
    return (await this.#jetstream.from(STREAMS.heads, subjectOf(tenant, '*'), revision)) !== null
  }

  /**
   * The node whose copy is read, or undefined if there is one copy. A node that lost the end of its file
   * carries on after the gap, which shows only once it leads.
   */
  async leader(): Promise<string | undefined> {
    const { config, cluster } = await this.#jetstream.manager.streams.info(STREAMS.heads)
    if (config.num_replicas === 1) return undefined
    if (!cluster?.leader) throw new NearsideError('unavailable', 'NATS is electing a leader.')
    return cluster.leader
  }

  async lastRevision(tenant: string): Promise<number> {
    return (await this.#jetstream.last(STREAMS.heads, subjectOf(tenant, '*')))?.seq ?? 0
  }

  /** Each of the tenant's ids once, however fast it is written to. */
  each(tenant: string): AsyncGenerator<Row<Head>> {
    return this.#table.each(subjectOf(tenant, '*'))
  }

  scan(tenant: string, afterRevision = 0): AsyncGenerator<Row<Head>> {
    return this.#table.scan(subjectOf(tenant, '*'), afterRevision)
  }

  /** The subjects of heads that NATS lists and cannot read. Those of `ids` are not looked at. */
  async unreadable(tenant: string, ids: Iterable<string>): Promise<string[]> {
    const listed = await subjectCounts(this.#jetstream, STREAMS.heads, subjectOf(tenant, '*'))
    for (const id of ids) listed.delete(subjectOf(tenant, digestOf(id)))
    for (const subject of (await this.#checks.get(tenant)).writtenOff ?? []) listed.delete(subject)
    const subjects: string[] = []
    for (const subject of listed.keys()) if ((await this.#table.get(subject)) === null) subjects.push(subject)
    return subjects
  }

  /** A scan passes over a head that cannot be read. Call this before removing what a scan did not find. */
  async requireReadable(tenant: string, seenIds: Iterable<string>): Promise<void> {
    const { length } = await this.unreadable(tenant, seenIds)
    if (length > 0) throw new NearsideError('corrupt_data', `${length} of the tenant's heads cannot be read.`)
  }

  async remove(revision: number): Promise<void> {
    await this.#jetstream.manager.streams.deleteMessage(STREAMS.heads, revision, false)
  }

  purge(tenant: string, fence: Fence): Promise<void> {
    return purgeFenced(this.#jetstream, STREAMS.heads, [subjectOf(tenant, '*')], fence)
  }
}

function subjectOf(tenant: string, key: string): string {
  return `nearside.head.${encodeTenant(tenant)}.${key}`
}
