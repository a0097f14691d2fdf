import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import type { TenantAnswerSettings } from '../../shared/wire/answer.ts'
import type { Generation, Takeover } from '../../shared/wire/descriptor.ts'
import type { Position } from '../../shared/wire/position.ts'
import type { Synonyms } from '../../shared/wire/search.ts'
import { encodeTenant } from '../../shared/wire/subjects.ts'
import { overwrite } from './latest.ts'
import { STREAMS } from './streams.ts'
import { isConflict, type Row, Table } from './table.ts'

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
  answer?: TenantAnswerSettings
  synonyms?: Synonyms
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
  /** Counts the record's saves, so that one that has gone back can be told from its copy. */
  serial?: number
}

/** Each record is kept in two streams, since a lost one would leave its tenant unconfined and out of backups. */
export class Tenants {
  onRestore: (tenant: string) => void = () => {}
  readonly #table: Table<TenantRecord>
  readonly #copies: Table<TenantRecord>
  readonly #jetstream: JetStreamHandle

  constructor(jetstream: JetStreamHandle) {
    this.#jetstream = jetstream
    this.#table = new Table(jetstream, STREAMS.tenants)
    this.#copies = new Table(jetstream, STREAMS.checks)
  }

  /** Restores a record that is lost or older than its copy. */
  async get(tenant: string): Promise<Row<TenantRecord> | null> {
    const [copy, row] = await Promise.all([
      this.#copies.get(copySubjectOf(tenant)),
      this.#table.get(subjectOf(tenant)),
    ])
    if (copy === null || !isBehind(row?.value, copy.value)) return row
    try {
      const restored = await this.#table.put(subjectOf(tenant), copy.value, row?.revision ?? 0)
      this.onRestore(tenant)
      return restored
    } catch (error) {
      // It was saved between the two reads, or someone else has restored it.
      if (isConflict(error)) return this.get(tenant)
      throw error
    }
  }

  async put(record: TenantRecord, replaces: number): Promise<Row<TenantRecord>> {
    const subject = subjectOf(record.tenant)
    const serial = ((await this.#table.get(subject))?.value.serial ?? 0) + 1
    const row = await this.#table.put(subject, { ...record, serial }, replaces)
    await this.#copy(row.value)
    return row
  }

  /** For a copy that is lost, and a record that the first release wrote. */
  async renewCopy(tenant: string): Promise<TenantRecord | null> {
    const record = (await this.get(tenant))?.value ?? null
    const copy = await this.#copies.get(copySubjectOf(tenant))
    if (record !== null && isBehind(copy?.value, record)) await this.#copy(record)
    return record
  }

  async list(): Promise<TenantRecord[]> {
    const records = new Map<string, TenantRecord>()
    for await (const { value } of this.#table.scan('nearside.settings.*')) records.set(value.tenant, value)
    for await (const { value: copy } of this.#copies.scan('nearside.settings-copy.*')) {
      const restored = isBehind(records.get(copy.tenant), copy) && (await this.get(copy.tenant))
      if (restored) records.set(copy.tenant, restored.value)
    }
    return [...records.values()].sort((a, b) => (a.tenant < b.tenant ? -1 : 1))
  }

  async #copy(record: TenantRecord): Promise<void> {
    await overwrite(
      this.#jetstream,
      { stream: STREAMS.checks, subject: copySubjectOf(record.tenant) },
      Buffer.from(JSON.stringify(record)),
    )
  }
}

function isBehind(record: TenantRecord | undefined, other: TenantRecord): boolean {
  return record === undefined || (record.serial ?? 0) < (other.serial ?? 0)
}

function copySubjectOf(tenant: string): string {
  return `nearside.settings-copy.${encodeTenant(tenant)}`
}

function subjectOf(tenant: string): string {
  return `nearside.settings.${encodeTenant(tenant)}`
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
