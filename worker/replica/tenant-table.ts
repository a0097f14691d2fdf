import { type Generation, servesRegion, type TenantDescriptor } from '../../shared/wire/descriptor.ts'
import { encodeTenant } from '../../shared/wire/subjects.ts'

const TABLES = `
  CREATE TABLE IF NOT EXISTS tenants (
    token TEXT PRIMARY KEY, current TEXT NOT NULL, successor TEXT, superseded_at_ms INTEGER);
  CREATE TABLE IF NOT EXISTS generations (id TEXT PRIMARY KEY, tenant TEXT NOT NULL, generation TEXT NOT NULL);`

export interface TenantRow {
  /** What is served. */
  current: TenantDescriptor
  /** What will be, once its shards are whole here. */
  successor: TenantDescriptor | null
  /** When the core stopped writing to `current`, if it has. */
  supersededAtMs: number | null
}

/** A generation of which this edge's objects may hold a copy. */
export interface HeldGeneration {
  tenant: string
  generation: Generation
}

type RawRow = { current: string; successor: string | null; superseded_at_ms: number | null }

function parse(row: RawRow): TenantRow {
  const successor = row.successor === null ? null : JSON.parse(row.successor)
  return { current: JSON.parse(row.current), successor, supersededAtMs: row.superseded_at_ms }
}

/** The directory's storage: which generation of each tenant is served, and which have copies here. */
export class TenantTable {
  /** Grows whenever `generationIds` may have changed. */
  revision = 0
  readonly #sql: SqlStorage

  constructor(sql: SqlStorage) {
    this.#sql = sql
    sql.exec(TABLES)
  }

  get(tenant: string): TenantRow | null {
    const [row] = this.#sql
      .exec<RawRow>('SELECT * FROM tenants WHERE token = ?', encodeTenant(tenant))
      .toArray()
    return row ? parse(row) : null
  }

  waitingToSwitch(): TenantRow[] {
    return this.#sql.exec<RawRow>('SELECT * FROM tenants WHERE successor IS NOT NULL').toArray().map(parse)
  }

  /** Takes in an announcement, and says whether it was news. */
  announce(descriptor: TenantDescriptor, region: string): boolean {
    const row = this.get(descriptor.tenant)
    const latest = row?.successor ?? row?.current
    if (JSON.stringify(latest) === JSON.stringify(descriptor)) return false
    // A stream that has lost its end offers an earlier descriptor, which could revive a deleted tenant.
    if (latest?.coreId === descriptor.coreId && descriptor.since < latest.since) return false
    const served = row?.current.generation
    const keepsOld = row !== null && served && served.id !== descriptor.generation?.id && this.#holds(served)
    // A delete, or a move out of this region, needs no new shards and so takes effect at once.
    const restoring = descriptor.takeover === 'hold' && descriptor.coreId !== row?.current.coreId
    const deletedSince =
      descriptor.coreId === row?.current.coreId && (descriptor.deletedThrough ?? 0) > row.current.since
    if (!keepsOld || deletedSince || !(servesRegion(descriptor, region) || restoring)) {
      this.serve(descriptor)
    } else if (descriptor.standby?.some(({ id, regions }) => id === served.id && regions.includes(region))) {
      this.#put({
        current: { ...descriptor, generation: served },
        successor: descriptor,
        supersededAtMs: null,
      })
    } else {
      this.#put({ ...row, successor: descriptor, supersededAtMs: row.supersededAtMs ?? Date.now() })
    }
    return true
  }

  serve(descriptor: TenantDescriptor): void {
    this.#put({ current: descriptor, successor: null, supersededAtMs: null })
  }

  /** Call before any of the generation's objects is used, so that none is ever forgotten. */
  hold(tenant: string, generation: Generation): void {
    if (this.#holds(generation)) return
    const row = [generation.id, JSON.stringify(tenant), JSON.stringify(generation)]
    this.#sql.exec('INSERT INTO generations VALUES (?, ?, ?)', ...row)
    this.revision += 1
  }

  release(generation: Generation): void {
    this.#sql.exec('DELETE FROM generations WHERE id = ?', generation.id)
    this.revision += 1
  }

  held(): HeldGeneration[] {
    const rows = this.#sql.exec<{ tenant: string; generation: string }>('SELECT * FROM generations').toArray()
    return rows.map((row) => ({ tenant: JSON.parse(row.tenant), generation: JSON.parse(row.generation) }))
  }

  /** A replaced generation counts as served until it is erased, since requests may still be routed to it. */
  generationIds(): { serving: string[]; loading: string[] } {
    const loading = new Set(
      this.waitingToSwitch().flatMap(({ successor }) => successor?.generation?.id ?? []),
    )
    const held = this.#sql.exec<{ id: string }>('SELECT id FROM generations').toArray()
    return { serving: held.map(({ id }) => id).filter((id) => !loading.has(id)), loading: [...loading] }
  }

  isObsolete({ tenant, generation }: HeldGeneration): boolean {
    const row = this.get(tenant)
    return ![row?.current, row?.successor].some((descriptor) => descriptor?.generation?.id === generation.id)
  }

  #holds(generation: Generation): boolean {
    return this.#sql.exec('SELECT 1 FROM generations WHERE id = ?', generation.id).toArray().length > 0
  }

  #put({ current, successor, supersededAtMs }: TenantRow): void {
    const row = [
      encodeTenant(current.tenant),
      JSON.stringify(current),
      successor && JSON.stringify(successor),
    ]
    this.#sql.exec('INSERT OR REPLACE INTO tenants VALUES (?, ?, ?, ?)', ...row, supersededAtMs)
    this.revision += 1
  }
}
