import type { Generation, Takeover } from '../../shared/replication/descriptor.ts'
import type { Link } from '../../shared/replication/link.ts'
import type { Position } from '../../shared/replication/position.ts'
import { tenantToken } from '../../shared/replication/subjects.ts'
import { STREAMS } from './streams.ts'
import { type Row, Table } from './table.ts'

/** What an operator chooses about a generation. */
export type Shape = Pick<Generation, 'shards' | 'model'>

/** The generation that `promote` or `rollback` would switch to. */
export interface Standby {
  role: 'canary' | 'previous'
  shape: Shape
  /** Null until it is built. */
  generation: Generation | null
  /** When it is given up. A canary that an operator asked for has no end. */
  untilMs?: number
}

export interface BuildFailure {
  detail: string
  attempts: number
  retryAtMs: number
}

export interface TenantRecord {
  tenant: string
  coreId: string
  /** The default and the ceiling for its documents; null means every region. */
  regions: string[] | null
  takeover: Takeover
  /** The active generation. Null before the first write is applied, and after the tenant is deleted. */
  generation: Generation | null
  since: Position
  /** When the tenant was last deleted. No head may be older. */
  deletedThrough?: Position
  /** What an operator asked for, until a generation is built that way. */
  wanted: Shape | null
  /** Set when the active generation's logs or snapshots are found damaged, until it is replaced. */
  damaged?: true
  standby?: Standby
  /** Replaced generations, newest first, which get every write for as long as an edge serves them. */
  draining?: Array<{ generation: Generation; sinceMs: number }>
  /** By the model's fingerprint, until a build with it succeeds or an operator asks for something else. */
  failures?: Record<string, BuildFailure | undefined>
  /** The last promotion or rollback, so that one that is delivered again is not made twice. */
  switchedAt?: Position
  /** Generations that are dropped or not yet whole, whose logs are to be purged unless they get finished. */
  leftovers: Generation[]
}

export class Tenants {
  readonly #table: Table<TenantRecord>

  constructor(link: Link) {
    this.#table = new Table(link, STREAMS.tenants)
  }

  get(tenant: string): Promise<Row<TenantRecord> | null> {
    return this.#table.get(subjectOf(tenant))
  }

  put(record: TenantRecord, replaces: number): Promise<Row<TenantRecord>> {
    return this.#table.put(subjectOf(record.tenant), record, replaces)
  }

  async list(): Promise<TenantRecord[]> {
    const records = new Map<string, TenantRecord>()
    for await (const { value } of this.#table.scan('nearside.settings.*')) records.set(value.tenant, value)
    return [...records.values()].sort((a, b) => (a.tenant < b.tenant ? -1 : 1))
  }
}

function subjectOf(tenant: string): string {
  return `nearside.settings.${tenantToken(tenant)}`
}

/** The generations that get every write, the active one first. */
export function liveGenerations({ generation, standby, draining = [] }: TenantRecord): Generation[] {
  const all = [generation, standby?.generation ?? null, ...draining.map((each) => each.generation)]
  return all.filter((each) => each !== null)
}

/** The fleet's regions that the tenant's documents may reach. */
export function allowedRegions(record: Pick<TenantRecord, 'regions'>, fleet: readonly string[]): string[] {
  return fleet.filter((region) => record.regions?.includes(region) ?? true).sort()
}
