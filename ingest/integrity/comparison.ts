import pLimit from 'p-limit'
import type {
  DocumentFields,
  HeadFields,
  LogRecord,
  UpsertRecord,
} from '../../shared/replication/log-entry.ts'
import { shardOf } from '../../shared/replication/partition.ts'
import type { Generation } from '../../shared/wire/descriptor.ts'
import type { Position } from '../../shared/wire/position.ts'
import type { ShardAddress } from '../../shared/wire/subjects.ts'
import { loggedFields } from '../logs/generation-logs.ts'
import type { BodyNamespace } from '../stores/bodies.ts'
import type { Core } from '../stores/core.ts'
import { digestOf } from '../stores/digest.ts'
import { type AllowedRegions, allowsRegion, type Head } from '../stores/heads.ts'
import type { Row } from '../stores/table.ts'
import { readShardRecords } from './shard-records.ts'

// Bodies in memory at once; each may be 8 MiB of text and its vectors.
const BODIES_AT_ONCE = 8

/** What is remembered of each head, so that a large tenant's fit in memory. */
interface Summary {
  revision: number
  position: Position
  regions: AllowedRegions
  /** Null for a deleted document. */
  digests: { fields: string; head: string } | null
  /** The regions whose log agrees that it is there. */
  confirmedIn: string[]
}

/** A head that is lost or has gone back, and what the logs say instead. */
export interface WrongHead {
  id: string
  stored: Row<Head> | null
  /** Null if no log has the document in another form. */
  upsert: Pick<UpsertRecord, 'fields' | 'head'> | null
  deleteVersion: Head['version']
  regions: string[]
}

function digestOfFields({ version, title, url, metadata }: DocumentFields): string {
  return digestOf(JSON.stringify([version, title, url, metadata]))
}

function digestOfHead({ content, source, regions }: HeadFields): string {
  return digestOf(JSON.stringify([content, source, regions]))
}

/** `unproven` heads are another node's copy than the one last compared, and may have a gap anywhere. */
export type HeadsState = 'sound' | 'unproven' | 'cut'

/** Compares a tenant's heads with its bodies and its logs, while it may be written to. */
export class Comparison {
  readonly lostTexts: string[] = []
  readonly wrongHeads = new Map<string, WrongHead>()
  readonly #core: Core
  readonly #namespace: BodyNamespace
  readonly #state: HeadsState
  readonly #heads = new Map<string, Summary>()

  /** `namespace` is the active generation's. */
  constructor(core: Core, namespace: BodyNamespace, state: HeadsState) {
    this.#core = core
    this.#namespace = namespace
    this.#state = state
  }

  get ids(): Iterable<string> {
    return this.#heads.keys()
  }

  get documents(): number {
    return [...this.#heads.values()].filter(({ digests }) => digests !== null).length
  }

  confirmedIn(id: string): string[] {
    return this.#heads.get(id)?.confirmedIn ?? []
  }

  /** Call first, so that every log is then read at or after the heads. */
  async readHeads(deletedThrough: Position, signal: AbortSignal): Promise<void> {
    const bodies: Array<{ id: string; content: string }> = []
    for await (const { value: head, revision } of this.#core.heads.each(this.#namespace.tenant)) {
      const { id, position, regions, document } = head
      if (position <= deletedThrough) continue
      const logged = document && loggedFields(head, document)
      const digests = logged && { fields: digestOfFields(logged.fields), head: digestOfHead(logged.head) }
      this.#heads.set(id, { revision, position, regions, digests, confirmedIn: [] })
      if (document !== null) bodies.push({ id, content: document.content })
    }
    await pLimit(BODIES_AT_ONCE).map(bodies, async ({ id, content }) => {
      signal.throwIfAborted()
      if (!(await this.#hasBody(id, content)) && (await this.#unchanged(id))) this.lostTexts.push(id)
    })
  }

  /**
   * Returns the ids that the log has wrong. Where `mayCorrectHeads`, those that the heads have
   * wrong are noted instead. Throws `corrupt_data` if the log or its snapshot cannot be read.
   */
  async compareLog(
    address: ShardAddress,
    generation: Generation,
    mayCorrectHeads: boolean,
  ): Promise<string[]> {
    const { region, shard } = address
    const { byId, watermark } = await readShardRecords(this.#core.region(region), address, (record) =>
      this.#agrees(record, region) ? record.op : record.op === 'upsert' ? { ...record, chunks: [] } : record,
    )
    const differing = new Map<string, LogRecord | null>()
    for (const [id, summary] of byId) {
      if (typeof summary !== 'string') differing.set(id, summary)
      else if (summary === 'upsert' && mayCorrectHeads) this.#heads.get(id)?.confirmedIn.push(region)
    }
    for (const [id, { digests, regions }] of this.#heads) {
      const belongs =
        digests !== null && allowsRegion(regions, region) && shardOf(id, generation.shards) === shard
      if (belongs && !byId.has(id)) differing.set(id, null)
    }
    const lostTexts = new Set(this.lostTexts)
    const wrong: string[] = []
    for (const [id, record] of differing) {
      const stored = await this.#core.heads.get(this.#namespace.tenant, id)
      const isUnderWay =
        stored !== null &&
        (stored.revision !== this.#heads.get(id)?.revision || stored.value.position > watermark)
      if (isUnderWay) continue
      // An edit removes the text before it, so a head that lacks its own while the log's is there has gone back.
      const content = record?.op === 'upsert' ? record.head?.content : undefined
      const wentBack = lostTexts.has(id) && content !== undefined && (await this.#hasBody(id, content))
      // A log may lack a document because its text was missing, but what it does hold is checksummed.
      const isOverruled = this.#state === 'cut' || (this.#state === 'unproven' && record !== null)
      if (stored === null || isOverruled || wentBack) {
        if (mayCorrectHeads) this.#noteWrongHead(id, stored, record, region)
      } else if (!lostTexts.has(id)) {
        wrong.push(id)
      }
    }
    return wrong
  }

  #agrees(record: LogRecord, region: string): boolean {
    const head = this.#heads.get(record.id)
    if (head === undefined) return false
    const digests = allowsRegion(head.regions, region) ? head.digests : null
    if (record.op === 'delete') return digests === null
    return (
      digests?.fields === digestOfFields(record.fields) &&
      (record.head === undefined || digests.head === digestOfHead(record.head))
    )
  }

  #noteWrongHead(id: string, stored: Row<Head> | null, record: LogRecord | null, region: string): void {
    const wrong = this.wrongHeads.get(id) ?? { id, stored, upsert: null, deleteVersion: null, regions: [] }
    this.wrongHeads.set(id, wrong)
    if (record?.op === 'delete') wrong.deleteVersion = record.version ?? null
    if (record?.op !== 'upsert') return
    wrong.upsert = record
    wrong.regions.push(region)
  }

  async #hasBody(id: string, content: string): Promise<boolean> {
    return (await this.#core.bodies.get(this.#namespace, { id, content })) !== null
  }

  async #unchanged(id: string): Promise<boolean> {
    return (
      (await this.#core.heads.get(this.#namespace.tenant, id))?.revision === this.#heads.get(id)?.revision
    )
  }
}
