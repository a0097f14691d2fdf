import { messageOf } from '../../shared/base/errors.ts'
import type { Logger } from '../../shared/base/logger.ts'
import { type Generation, servesRegion, type TenantDescriptor } from '../../shared/wire/descriptor.ts'
import { ROUTE_CACHE_MS, unwrap } from './calls.ts'
import {
  type ReplicaEnv,
  type ReplicaPlace,
  replicaSettings,
  type ShardHandle,
  shardHandles,
} from './environment.ts'
import { mayTakeOver } from './takeover.ts'
import type { TenantRow, TenantTable } from './tenant-table.ts'

const PREPARE_WAIT_MS = 2000
const PINNED_WAIT_MS = 120_000

export interface KeeperParts {
  env: ReplicaEnv
  place: ReplicaPlace
  table: TenantTable
  log: Logger
  /** Called after a tenant's route changes. */
  changed(): void
}

function total(counts: readonly number[]): number {
  return counts.reduce((sum, count) => sum + count, 0)
}

/** The directory's work on shard objects: warming new generations, switching to them, and erasing old ones. */
export class GenerationKeeper {
  readonly #parts: KeeperParts
  readonly #warmed = new Set<string>()
  /** Why each tenant has not switched, so that the log says it once. */
  readonly #reasons = new Map<string, string>()
  #tending = false
  #again = false
  #sweeps = 0

  constructor(parts: KeeperParts) {
    this.#parts = parts
  }

  get busy(): boolean {
    return this.#tending || this.#sweeps > 0
  }

  /** Does whatever is due. Calls that come meanwhile cause one more round. */
  async reconcile(): Promise<void> {
    this.#again = true
    if (this.#tending) return
    this.#tending = true
    try {
      while (this.#again) {
        this.#again = false
        await this.#eraseObsolete()
        for (const row of this.#parts.table.waitingToSwitch()) await this.#trySwitch(row)
        await this.warmPinned(PREPARE_WAIT_MS)
      }
    } catch (error) {
      this.#parts.log.warn({ cause: messageOf(error) }, 'tending shards failed, and will be tried again')
    } finally {
      this.#tending = false
    }
  }

  async warmPinned(waitMs = PINNED_WAIT_MS): Promise<void> {
    const { env, place, table } = this.#parts
    for (const tenant of replicaSettings(env).pinned) {
      const current = table.get(tenant)?.current
      if (
        !current?.generation ||
        !servesRegion(current, place.region) ||
        this.#warmed.has(current.generation.id)
      )
        continue
      if ((await this.#prepare(tenant, current.generation, waitMs)) !== null)
        this.#warmed.add(current.generation.id)
    }
  }

  /** One at a time, so that idle shards do not crowd out the ones in use. */
  async compact(): Promise<void> {
    this.#sweeps += 1
    try {
      await this.#sweepHeld()
    } finally {
      this.#sweeps -= 1
    }
  }

  async #sweepHeld(): Promise<void> {
    const { table, log } = this.#parts
    for (const held of table.held()) {
      for (const { stub, assignment } of this.#handles(held.tenant, held.generation)) {
        if (table.isObsolete(held)) break
        await unwrap(stub.compact(assignment)).catch((error) => {
          log.warn({ tenant: held.tenant, cause: messageOf(error) }, 'a shard could not be swept')
        })
      }
    }
  }

  #handles(tenant: string, generation: Generation): ShardHandle[] {
    return shardHandles(this.#parts.env, this.#parts.place, tenant, generation)
  }

  /** The generation's document count once every shard has caught up, else null. */
  async #prepare(tenant: string, generation: Generation, waitMs: number): Promise<number | null> {
    this.#parts.table.hold(tenant, generation)
    const counts: number[] = []
    for (const { stub, assignment } of this.#handles(tenant, generation)) {
      const count = await unwrap(stub.prepare(assignment, waitMs))
      if (count === null) return null
      counts.push(count)
    }
    return total(counts)
  }

  async #trySwitch({ current, successor }: TenantRow): Promise<void> {
    const { table, log, changed } = this.#parts
    if (successor === null) return
    const { tenant } = successor
    const reason = await this.#reasonAgainst(current, successor)
    if (reason !== null) {
      if (this.#reasons.get(tenant) !== reason)
        log.warn({ tenant, reason }, 'still serving the old generation')
      this.#reasons.set(tenant, reason)
      return
    }
    if (JSON.stringify(table.get(tenant)?.successor) !== JSON.stringify(successor)) return
    this.#reasons.delete(tenant)
    table.serve(successor)
    changed()
    // A request that was routed to the old shards can be sent to the new ones, unless its vector no longer fits.
    const sameModel = current.generation?.model.fingerprint === successor.generation?.model.fingerprint
    if (!sameModel) await scheduler.wait(2 * ROUTE_CACHE_MS)
    await this.#eraseObsolete()
  }

  async #reasonAgainst(current: TenantDescriptor, successor: TenantDescriptor): Promise<string | null> {
    const { place } = this.#parts
    const { tenant, generation, takeover } = successor
    if (generation === null || !servesRegion(successor, place.region)) return 'the core is being restored'
    const offered = await this.#prepare(tenant, generation, PREPARE_WAIT_MS)
    if (offered === null) return 'the new shards are loading'
    if (current.coreId === successor.coreId || current.generation === null) return null
    const old = this.#handles(tenant, current.generation)
    const held = total(await Promise.all(old.map(({ stub }) => stub.documentCount())))
    if (mayTakeOver(takeover, held, offered)) return null
    return 'the core was replaced and holds far less; restore it, or run `nearside tenant set --takeover force`'
  }

  async #eraseObsolete(): Promise<void> {
    const { table } = this.#parts
    for (const held of table.held().filter((generation) => table.isObsolete(generation))) {
      const shards = this.#handles(held.tenant, held.generation)
      const erased = await Promise.allSettled(shards.map(({ stub }) => stub.erase()))
      // One object that fails must not keep other tenants from being erased or switched.
      if (erased.some(({ status }) => status === 'rejected')) continue
      table.release(held.generation)
      this.#warmed.delete(held.generation.id)
    }
  }
}
