import { DurableObject } from 'cloudflare:workers'
import { type CallResult, resultOf, type TenantRoute } from './calls.ts'
import { repairing } from './damaged-storage.ts'
import { DirectoryService, type DirectoryValues } from './directory-service.ts'
import {
  type Assignment,
  isConfigured,
  placementOfDirectory,
  type ReplicaEnv,
  type ReplicaPlace,
  replicaLog,
  shardHandles,
} from './environment.ts'
import { StoredValues } from './stored-values.ts'
import { TenantTable } from './tenant-table.ts'

const RETRY_ALARM_MS = 10 * 60_000

/** One replica of a region's list of tenants. `DirectoryService` does the work. */
export class DirectoryObject extends DurableObject<ReplicaEnv> {
  #service: DirectoryService | undefined

  route(
    place: ReplicaPlace,
    tenant: string,
    waitMs: number,
    maxStalenessMs?: number,
  ): Promise<CallResult<TenantRoute>> {
    return this.#with(place, (service) => service.route(tenant, waitMs, maxStalenessMs))
  }

  awaitChange(
    place: ReplicaPlace,
    tenant: string,
    since: number | null,
    waitMs: number,
  ): Promise<CallResult<void>> {
    return this.#with(place, (service) => service.awaitChange(tenant, since, waitMs))
  }

  warm(place: ReplicaPlace): Promise<CallResult<void>> {
    return this.#with(place, (service) => service.warm())
  }

  wants({ region, replica, tenant, generation }: Assignment): Promise<CallResult<boolean>> {
    return this.#with({ region, replica }, (service) => service.wants(tenant, generation))
  }

  /** Shows that the object can start. */
  async ping(): Promise<void> {}

  override async alarm(): Promise<void> {
    try {
      await repairing(this.ctx, this.env, async () => {
        const place =
          this.#service?.place ?? new StoredValues<DirectoryValues>(this.ctx.storage.sql).get('site')
        if (place !== null && isConfigured(this.env, this.ctx.id, place))
          await this.#serviceAt(place).onAlarm()
        else await this.#erase(place)
      })
    } catch (error) {
      // The runtime gives up on an alarm after a few tries, and nothing would ever be swept or erased again.
      replicaLog(this.env).warn({ err: error }, "a directory's maintenance failed, and will be tried again")
      await this.ctx.storage.setAlarm(Date.now() + RETRY_ALARM_MS)
    }
  }

  /** The shards go first, since only this object has a list of them. */
  async #erase(place: ReplicaPlace | null): Promise<void> {
    const { env, ctx } = this
    await this.#service?.stop()
    this.#service = undefined
    const placement = place && placementOfDirectory(env, ctx.id, place)
    if (place && placement) {
      const table = new TenantTable(ctx.storage.sql)
      for (const { tenant, generation } of table.held()) {
        const shards = shardHandles(env, place, tenant, generation, placement)
        await Promise.all(shards.map(({ stub }) => stub.erase()))
        table.release(generation)
      }
      replicaLog(env).info({ ...place }, 'erased a replica that is no longer configured')
    }
    await ctx.storage.deleteAlarm()
    await ctx.storage.deleteAll()
  }

  #serviceAt(place: ReplicaPlace): DirectoryService {
    this.#service ??= new DirectoryService(this.ctx, this.env, place)
    return this.#service
  }

  #with<Value>(
    place: ReplicaPlace,
    work: (service: DirectoryService) => Promise<Value>,
  ): Promise<CallResult<Value>> {
    return resultOf(() => repairing(this.ctx, this.env, () => work(this.#serviceAt(place))))
  }
}
