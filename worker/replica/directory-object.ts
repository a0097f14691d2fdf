import { DurableObject } from 'cloudflare:workers'
import { randomHex } from '../../shared/bytes.ts'
import { NearsideError } from '../../shared/errors.ts'
import { decodeDescriptor, servesRegion } from '../../shared/replication/descriptor.ts'
import type { Link } from '../../shared/replication/link.ts'
import { regionStreams } from '../../shared/replication/subjects.ts'
import { connectToRegion } from './broker.ts'
import { type Outcome, outcomeOf, type Route } from './calls.ts'
import { DeployedModels } from './deployed-models.ts'
import { EdgeReporter } from './edge-reporter.ts'
import { type ReplicaEnv, replicaLog, replicaSettings, type Site } from './environment.ts'
import { CATCH_UP_WAIT_MS, Follower, KEEP_ALIVE_MS } from './follower.ts'
import { GenerationKeeper } from './generation-keeper.ts'
import { StoredValues } from './stored-values.ts'
import { TenantTable } from './tenant-table.ts'

const DESCRIPTORS_HELD_MAX = 256
const WARM_WAIT_MS = 10_000

interface Running {
  follower: Follower
  keeper: GenerationKeeper
  reporter: EdgeReporter
}

/** Follows a region's tenant descriptors, and tells the Worker which shards serve a tenant. */
export class DirectoryObject extends DurableObject<ReplicaEnv> {
  readonly #values = new StoredValues<{
    site: Site
    confirmedAtMs: number
    sweptAtMs: number
    edgeId: string
  }>(this.ctx.storage.sql)
  readonly #table = new TenantTable(this.ctx.storage.sql)
  readonly #models = new DeployedModels(this.env.ASSETS)
  #running: Running | undefined

  /** With `maxStalenessMs`, the route itself is confirmed to be that fresh. */
  route(site: Site, tenant: string, waitMs: number, maxStalenessMs?: number): Promise<Outcome<Route>> {
    return outcomeOf(async () => {
      const follower = await this.#settled(site, waitMs)
      if (maxStalenessMs !== undefined && !(await follower.confirm(maxStalenessMs, waitMs))) {
        throw new NearsideError(
          'not_caught_up',
          'This edge cannot confirm that it is within "maxStalenessMs".',
        )
      }
      const { current = null, supersededAtMs = null } = this.#table.get(tenant) ?? {}
      if (current?.generation && servesRegion(current, site.region))
        this.#table.hold(tenant, current.generation)
      return {
        descriptor: current,
        supersededAtMs,
        confirmedAtMs: follower.confirmedAtMs,
        stale: follower.stale,
      }
    })
  }

  /** Returns as soon as the tenant's descriptor is another than the one that holds from `since`. */
  async awaitChange(site: Site, tenant: string, since: number | null, waitMs: number): Promise<void> {
    const changed = (): boolean => (this.#table.get(tenant)?.current.since ?? null) !== since
    await this.#start(site).follower.until(changed, waitMs)
  }

  warm(site: Site): Promise<Outcome<void>> {
    return outcomeOf(async () => {
      await this.#settled(site, WARM_WAIT_MS)
      await this.#start(site).keeper.warmPinned()
    })
  }

  override async alarm(): Promise<void> {
    const site = this.#values.get('site')
    if (site === null) return
    const { follower, keeper } = this.#start(site)
    const { sweepEveryMs } = replicaSettings(this.env)
    await this.ctx.storage.setAlarm(Date.now() + Math.min(KEEP_ALIVE_MS, sweepEveryMs))
    this.#values.set('confirmedAtMs', follower.confirmedAtMs)
    void keeper.tend()
    if (follower.following && Date.now() - (this.#values.get('sweptAtMs') ?? 0) >= sweepEveryMs) {
      this.#values.set('sweptAtMs', Date.now())
      void keeper.sweep()
    }
  }

  /** Without ever having reached the core, an empty directory would say that no tenant has documents. */
  async #settled(site: Site, waitMs: number): Promise<Follower> {
    const { follower } = this.#start(site)
    const known = follower.confirmedAtMs !== null
    await follower.until(() => follower.settled, known ? Math.min(CATCH_UP_WAIT_MS, waitMs) : waitMs)
    if (follower.confirmedAtMs !== null) {
      if (!known) this.#values.set('confirmedAtMs', follower.confirmedAtMs)
      return follower
    }
    const cause = follower.fault ?? 'it is still connecting'
    throw new NearsideError(
      'unavailable',
      `This edge has not reached NATS yet (${cause}), and has no local copy.`,
    )
  }

  #start(site: Site): Running {
    if (this.#running !== undefined) return this.#running
    const { env } = this
    const log = replicaLog(env)
    const follower = new Follower({
      connect: () => connectToRegion(env, site.region),
      session: (link, signal) => this.#follow(site, link, signal),
      log,
      label: { directory: site.region },
    })
    follower.confirmedAtMs = this.#values.get('confirmedAtMs')
    const keeper = new GenerationKeeper({
      env,
      site,
      table: this.#table,
      log,
      changed: () => follower.notify(),
    })
    const edgeId = this.#values.get('edgeId') ?? randomHex(4)
    const missingModels = (): string[] => this.#models.missing
    const reporter = new EdgeReporter({ env, region: site.region, edgeId, table: this.#table, missingModels })
    this.#running = { follower, keeper, reporter }
    this.#values.set('edgeId', edgeId)
    this.#values.set('site', site)
    if (this.#values.get('sweptAtMs') === null) this.#values.set('sweptAtMs', Date.now())
    follower.start()
    void this.ctx.storage.setAlarm(Date.now() + Math.min(KEEP_ALIVE_MS, replicaSettings(env).sweepEveryMs))
    return this.#running
  }

  /** Descriptors are small, so each session reads them all and needs no cursor. One that is absent changes nothing. */
  #follow(site: Site, link: Link, signal: AbortSignal): Promise<void> {
    const { follower, keeper, reporter } = this.#start(site)
    this.#models.forget()
    void reporter.run(link)
    const stream = regionStreams(site.region).tenants
    const range = {
      stream,
      subject: `nearside.tenant.${site.region}.*`,
      afterSequence: 0,
      batchMax: DESCRIPTORS_HELD_MAX,
    }
    let news = false
    const apply = async (_sequence: number, bytes: Uint8Array, behind: number): Promise<void> => {
      const descriptor = await this.#models.adapt(decodeDescriptor(bytes), site.region)
      const known = this.#table.get(descriptor.tenant) !== null || replicaSettings(this.env).pinned.length > 0
      news = (this.#table.announce(descriptor, site.region) && known) || news
      if (!news || behind > 0) return
      news = false
      void keeper.tend()
    }
    return follower.read(link, range, { apply }, signal)
  }
}
