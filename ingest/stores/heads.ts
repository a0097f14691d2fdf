import type { TextFormat } from '../../shared/chunking/chunk.ts'
import type { Metadata } from '../../shared/filter/filter.ts'
import type { Link } from '../../shared/replication/link.ts'
import type { Position } from '../../shared/replication/position.ts'
import { tenantToken } from '../../shared/replication/subjects.ts'
import type { Version } from '../../shared/wire/changes.ts'
import { digestOf } from './digest.ts'
import { type Fence, purgeFenced, STREAMS } from './streams.ts'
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

/** Null for a document that nothing has limited, which therefore also reaches regions that are added later. */
export type Reach = string[] | null

export function reaches(regions: Readonly<Reach>, region: string): boolean {
  return regions?.includes(region) ?? true
}

/** The committed state of a document. Writing it is what commits a change. */
export interface Head {
  id: string
  position: Position
  version: Version | null
  regions: Reach
  /** Null once deleted. The head stays, so that a late, older version is still refused. */
  document: HeadDocument | null
  /** What this change replaced, so that after a crash it can still be withdrawn. */
  previous: { content: string; regions: Reach } | null
}

export class Heads {
  readonly #link: Link
  readonly #table: Table<Head>

  constructor(link: Link) {
    this.#link = link
    this.#table = new Table(link, STREAMS.heads)
  }

  get(tenant: string, id: string): Promise<Row<Head> | null> {
    return this.#table.get(subjectOf(tenant, digestOf(id)))
  }

  async inEveryTenant(id: string): Promise<Array<{ tenant: string; head: Head }>> {
    const messages = await this.#link.all(STREAMS.heads, `nearside.head.*.${digestOf(id)}`)
    return messages.map((message) => ({
      tenant: decodeURIComponent(message.subject.split('.')[2]),
      head: message.json<Head>(),
    }))
  }

  put(tenant: string, head: Head, replaces: number): Promise<Row<Head>> {
    return this.#table.put(subjectOf(tenant, digestOf(head.id)), head, replaces)
  }

  scan(tenant: string, afterRevision = 0): AsyncGenerator<Row<Head>> {
    return this.#table.scan(subjectOf(tenant, '*'), afterRevision)
  }

  async remove(revision: number): Promise<void> {
    await this.#link.manager.streams.deleteMessage(STREAMS.heads, revision, false)
  }

  purge(tenant: string, fence: Fence): Promise<void> {
    return purgeFenced(this.#link, STREAMS.heads, [subjectOf(tenant, '*')], fence)
  }
}

function subjectOf(tenant: string, key: string): string {
  return `nearside.head.${tenantToken(tenant)}.${key}`
}
