import { DurableObject } from 'cloudflare:workers'
import { type Outcome, outcomeOf, type Route } from './calls.ts'
import { repairing } from './damaged-storage.ts'
import { DirectoryService, type DirectoryValues } from './directory-service.ts'
import {
  type Assignment,
  isConfigured,
  placementOfDirectory,
  type ReplicaEnv,
  replicaLog,
  type Site,
  shardHandles,
} from './environment.ts'
import { StoredValues } from './stored-values.ts'
import { TenantTable } from './tenant-table.ts'

const RETRY_ALARM_MS = 10 * 60_000

/** One replica of a region's list of tenants. `DirectoryService` does the work. */
export class DirectoryObject extends DurableObject<ReplicaEnv> {
  #service: DirectoryService | undefined

  route(site: Site, tenant: string, waitMs: number, maxStalenessMs?: number): Promise<Outcome<Route>> {
    return this.#with(site, (service) => service.route(tenant, waitMs, maxStalenessMs))
  }

  awaitChange(site: Site, tenant: string, since: number | null, waitMs: number): Promise<Outcome<void>> {
    return this.#with(site, (service) => service.awaitChange(tenant, since, waitMs))
  }

  warm(site: Site): Promise<Outcome<void>> {
    return this.#with(site, (service) => service.warm())
  }

  wants({ region, replica, tenant, generation }: Assignment): Promise<Outcome<boolean>> {
    return this.#with({ region, replica }, (service) => service.wants(tenant, generation))
  }

  /** Shows that the object can start. */
  async ping(): Promise<void> {}

  override async alarm(): Promise<void> {
    try {
      await repairing(this.ctx, this.env, async () => {
        const site =
          this.#service?.site ?? new StoredValues<DirectoryValues>(this.ctx.storage.sql).get('site')
        if (site !== null && isConfigured(this.env, this.ctx.id, site)) await this.#serviceAt(site).onAlarm()
        else await this.#erase(site)
      })
    } catch (error) {
      // The runtime gives up on an alarm after a few tries, and nothing would ever be swept or erased again.
      replicaLog(this.env).warn({ err: error }, "a directory's upkeep failed, and will be tried again")
      await this.ctx.storage.setAlarm(Date.now() + RETRY_ALARM_MS)
    }
  }

  /** The shards go first, since only this object has a list of them. */
  async #erase(site: Site | null): Promise<void> {
    const { env, ctx } = this
    await this.#service?.stop()
    this.#service = undefined
    const placement = site && placementOfDirectory(env, ctx.id, site)
    if (site && placement) {
      const table = new TenantTable(ctx.storage.sql)
      for (const { tenant, generation } of table.held()) {
        const shards = shardHandles(env, site, tenant, generation, placement)
        await Promise.all(shards.map(({ stub }) => stub.erase()))
        table.release(generation)
      }
      replicaLog(env).info({ ...site }, 'erased a replica that is no longer configured')
    }
    await ctx.storage.deleteAlarm()
    await ctx.storage.deleteAll()
  }

  #serviceAt(site: Site): DirectoryService {
    this.#service ??= new DirectoryService(this.ctx, this.env, site)
    return this.#service
  }

  #with<Value>(site: Site, work: (service: DirectoryService) => Promise<Value>): Promise<Outcome<Value>> {
    return outcomeOf(() => repairing(this.ctx, this.env, () => work(this.#serviceAt(site))))
  }
}
