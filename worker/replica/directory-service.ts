import { randomHex } from '../../shared/base/bytes.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { decodeDescriptor, servesRegion } from '../../shared/wire/descriptor.ts'
import { regionStreams } from '../../shared/wire/subjects.ts'
import { connectToRegion } from './broker.ts'
import type { TenantRoute } from './calls.ts'
import { restartIfDamaged } from './damaged-storage.ts'
import { DeployedModels } from './deployed-models.ts'
import { EdgeReporter } from './edge-reporter.ts'
import { type ReplicaEnv, type ReplicaPlace, replicaLog, replicaSettings } from './environment.ts'
import { Follower, KEEP_ALIVE_MS } from './follower.ts'
import { GenerationKeeper } from './generation-keeper.ts'
import { StoredValues } from './stored-values.ts'
import { TenantTable } from './tenant-table.ts'

const DESCRIPTORS_HELD_MAX = 256
const WARM_WAIT_MS = 10_000

export interface DirectoryValues {
  site: ReplicaPlace
  confirmedAtMs: number
  sweptAtMs: number
  edgeId: string
}

/**
 * Follows a region's tenant descriptors, and tells the Worker which shards serve a tenant.
 * An object is billed while it is awake, so one that nobody asks hangs up, and wakes only to compact.
 */
export class DirectoryService {
  readonly place: ReplicaPlace
  readonly #env: ReplicaEnv
  readonly #storage: DurableObjectStorage
  readonly #values: StoredValues<DirectoryValues>
  readonly #table: TenantTable
  readonly #models: DeployedModels
  readonly #follower: Follower
  readonly #keeper: GenerationKeeper
  readonly #reporter: EdgeReporter
  #callers = 0
  #usedAtMs = 0

  constructor(state: DurableObjectState, env: ReplicaEnv, place: ReplicaPlace) {
    const log = replicaLog(env)
    const values = new StoredValues<DirectoryValues>(state.storage.sql)
    const table = new TenantTable(state.storage.sql)
    this.place = place
    this.#env = env
    this.#storage = state.storage
    this.#values = values
    this.#table = table
    this.#models = new DeployedModels(env.ASSETS)
    this.#follower = new Follower({
      connect: () => connectToRegion(env, place.region),
      session: (jetstream, signal) => this.#follow(jetstream, signal),
      failed: (error) => void restartIfDamaged(state, env, error),
      log,
      label: { directory: place.region },
    })
    this.#follower.confirmedAtMs = values.get('confirmedAtMs')
    this.#keeper = new GenerationKeeper({ env, place, table, log, changed: () => this.#follower.notify() })
    const edgeId = values.get('edgeId') ?? randomHex(4)
    const missingModels = (): string[] => this.#models.missing
    this.#reporter = new EdgeReporter({ env, region: place.region, edgeId, table, missingModels })
    values.set('edgeId', edgeId)
    values.set('site', place)
    if (values.get('sweptAtMs') === null) values.set('sweptAtMs', Date.now())
  }

  /** With `maxStalenessMs`, the route itself is confirmed to be that fresh. */
  route(tenant: string, waitMs: number, maxStalenessMs?: number): Promise<TenantRoute> {
    return this.#serving(async () => {
      const follower = this.#follower
      await this.#settle(waitMs)
      if (maxStalenessMs !== undefined && !(await follower.confirm(maxStalenessMs, waitMs))) {
        throw new NearsideError(
          'not_caught_up',
          'This edge cannot confirm that it is within "maxStalenessMs".',
        )
      }
      const { current = null, supersededAtMs = null } = this.#table.get(tenant) ?? {}
      if (current?.generation && servesRegion(current, this.place.region))
        this.#table.hold(tenant, current.generation)
      const { confirmedAtMs, stale } = follower
      return { descriptor: current, supersededAtMs, confirmedAtMs, stale }
    })
  }

  /** Returns as soon as the tenant's descriptor is another than the one that holds from `since`. */
  async awaitChange(tenant: string, since: number | null, waitMs: number): Promise<void> {
    const changed = (): boolean => (this.#table.get(tenant)?.current.since ?? null) !== since
    await this.#serving(() => this.#follower.until(changed, waitMs))
  }

  warm(): Promise<void> {
    return this.#serving(async () => {
      await this.#settle(WARM_WAIT_MS)
      await this.#keeper.warmPinned()
    })
  }

  /** Whether a shard of this generation should keep its copy. If so, it is swept from now on. */
  async wants(tenant: string, generationId: string): Promise<boolean> {
    this.#wake()
    await this.#settle(WARM_WAIT_MS)
    const row = this.#table.get(tenant)
    const wanted = [row?.current.generation, row?.successor?.generation].find(
      (one) => one?.id === generationId,
    )
    if (wanted) this.#table.hold(tenant, wanted)
    return wanted !== undefined
  }

  async onAlarm(): Promise<void> {
    const [follower, keeper] = [this.#follower, this.#keeper]
    const wasAwake = follower.running
    this.#wake()
    await this.#keepAwake()
    await follower.until(() => follower.settled, WARM_WAIT_MS)
    this.#values.set('confirmedAtMs', follower.confirmedAtMs)
    await keeper.reconcile()
    // One that this alarm has woken sweeps first.
    if (wasAwake && this.#isIdle) return this.#sleep()
    if (follower.following && this.#msUntilSweep <= 0) {
      this.#values.set('sweptAtMs', Date.now())
      void keeper.compact()
    }
  }

  stop(): Promise<void> {
    return this.#follower.stop()
  }

  get #msUntilSweep(): number {
    return (this.#values.get('sweptAtMs') ?? 0) + replicaSettings(this.#env).sweepEveryMs - Date.now()
  }

  get #isIdle(): boolean {
    const { pinned, idleAfterMs } = replicaSettings(this.#env)
    const isNeeded = pinned.length > 0 || this.#callers > 0 || this.#keeper.busy
    return !isNeeded && Date.now() - this.#usedAtMs >= idleAfterMs
  }

  async #serving<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#usedAtMs = Date.now()
    this.#callers += 1
    try {
      this.#wake()
      return await work()
    } finally {
      this.#callers -= 1
    }
  }

  #wake(): void {
    if (this.#follower.running) return
    this.#follower.start()
    void this.#keepAwake()
  }

  #keepAwake(): Promise<void> {
    const { sweepEveryMs, idleAfterMs } = replicaSettings(this.#env)
    return this.#storage.setAlarm(Date.now() + Math.min(KEEP_ALIVE_MS, sweepEveryMs, idleAfterMs))
  }

  async #sleep(): Promise<void> {
    // A compaction that is overdue because NATS is away waits a whole round.
    const dueInMs = this.#follower.following ? this.#msUntilSweep : replicaSettings(this.#env).sweepEveryMs
    await this.#storage.setAlarm(Date.now() + Math.max(0, dueInMs))
    await this.#reporter.sleep()
    void this.#follower.stop()
    if (!this.#isIdle) this.#wake()
  }

  /** Without ever having reached the core, an empty directory would say that no tenant has documents. */
  async #settle(waitMs: number): Promise<void> {
    const follower = this.#follower
    if (follower.confirmedAtMs !== null) return follower.catchUpBriefly(waitMs)
    await follower.until(() => follower.settled, waitMs)
    if (follower.confirmedAtMs !== null) return this.#values.set('confirmedAtMs', follower.confirmedAtMs)
    const cause = follower.fault ?? 'it is still connecting'
    throw new NearsideError(
      'unavailable',
      `This edge has not reached NATS yet (${cause}), and has no local copy.`,
    )
  }

  /** Descriptors are small, so each session reads them all and needs no cursor. One that is absent changes nothing. */
  #follow(jetstream: JetStreamHandle, signal: AbortSignal): Promise<void> {
    const { region } = this.place
    this.#models.forget()
    void this.#reporter.run(jetstream)
    const range = {
      stream: regionStreams(region).tenants,
      subject: `nearside.tenant.${region}.*`,
      afterSequence: 0,
      batchMax: DESCRIPTORS_HELD_MAX,
    }
    let news = false
    const apply = async (_sequence: number, bytes: Uint8Array, behind: number): Promise<void> => {
      const descriptor = await this.#models.adapt(decodeDescriptor(bytes), region)
      const known =
        this.#table.get(descriptor.tenant) !== null || replicaSettings(this.#env).pinned.length > 0
      news = (this.#table.announce(descriptor, region) && known) || news
      if (!news || behind > 0) return
      news = false
      void this.#keeper.reconcile()
    }
    return this.#follower.read(jetstream, range, { apply }, signal)
  }
}
