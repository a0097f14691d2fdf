import { hasCode, NearsideError } from '../../shared/base/errors.ts'
import type { Generation } from '../../shared/wire/descriptor.ts'
import { endOfMessage, type Position } from '../../shared/wire/position.ts'
import { encodeTenant } from '../../shared/wire/subjects.ts'
import { type ChangeOutcome, sendReply } from '../changes/submit.ts'
import { type IngestContext, openBodyBuilder } from '../context.ts'
import { GenerationBuilder } from '../generations/generation-builder.ts'
import { type BuildGoal, dueBuild, hasRightRegions, repairGoal } from '../generations/rollout.ts'
import { TenantState } from '../generations/tenant-state.ts'
import { removeOrphans } from '../integrity/orphans.ts'
import { withSoundStores } from '../integrity/repair.ts'
import { isBrokerError } from '../stores/broker-error.ts'
import type { ChangesRequest, IntakeMessage, TenantUpdate } from '../stores/intake.ts'
import type { Lease } from '../stores/leases.ts'
import { allowedRegions } from '../stores/tenants.ts'
import { CommitPipeline } from './commit-pipeline.ts'
import { TenantLogs } from './tenant-logs.ts'
import type { WakeSignal } from './wake-signal.ts'

// Acknowledging costs an fsync, and a late acknowledgement only risks a harmless redelivery.
const ACKNOWLEDGE_EVERY_MS = 500
const RELEASE_AFTER_IDLE_MS = 5000
// While other tenants wait for a worker, a busy one reads for this long.
const TURN_MS = 1000

interface Build {
  goal: BuildGoal
  builder: GenerationBuilder
  abort: AbortController
  caughtUp: Promise<void>
  settled: boolean
}

export interface WorkerParts {
  context: IngestContext
  lease: Lease
  wake: WakeSignal
  /** Whether another tenant has work and no worker. */
  othersWait(): boolean
  signal: AbortSignal
}

function changesOf({ request }: IntakeMessage): ChangesRequest | null {
  if (request instanceof NearsideError) return { changes: [request] }
  return 'changes' in request ? request : null
}

/**
 * Works through one tenant's intake until it is idle or its turn is over. It keeps nothing that the
 * stores do not: after any failure it is thrown away, and another starts from them.
 */
export class TenantWorker {
  readonly #parts: WorkerParts
  readonly #state: TenantState
  readonly #encodedTenant: string
  #logs: TenantLogs | null = null
  #pipeline: CommitPipeline | null = null
  #build: Build | null = null
  /** Read, but to be handled only when the pipeline is empty. */
  #held: IntakeMessage | null = null
  readonly #startedAtMs = Date.now()
  #expiryCheckedAtMs = 0
  #readThrough = 0
  #appliedThrough = 0
  #unacknowledged: { sinceMs: number; objects: string[] } | null = null

  private constructor(parts: WorkerParts, state: TenantState) {
    this.#parts = parts
    this.#state = state
    this.#encodedTenant = encodeTenant(state.record.tenant)
  }

  static run(tenant: string, parts: WorkerParts): Promise<void> {
    return withSoundStores(parts.context, tenant, parts, (lease) =>
      TenantWorker.#work(tenant, { ...parts, lease }),
    )
  }

  static async #work(tenant: string, parts: WorkerParts): Promise<void> {
    const worker = new TenantWorker(parts, await TenantState.open(parts.context, tenant))
    await worker.#openLogs()
    parts.wake.notify()
    try {
      if (worker.#state.record.generation !== null && worker.#logs === null) await worker.#replaceLostLogs()
      while (!parts.signal.aborted && (await worker.#step()));
      await worker.#acknowledge()
    } finally {
      await worker.#abandonBuild()
    }
  }

  /** Does the next thing, and says whether to go on. */
  async #step(): Promise<boolean> {
    const { context, wake } = this.#parts
    if (Date.now() - this.#expiryCheckedAtMs >= context.settings.upkeepEveryMs) {
      this.#expiryCheckedAtMs = Date.now()
      await this.#state.dropExpired()
    }
    const goal = this.#build === null && dueBuild(this.#state.record, context.core, Date.now())
    if (goal) await this.#beginBuild(goal)
    await this.#read()
    if (this.#pipeline?.isEmpty === false) {
      for (const message of await this.#pipeline.commitWave()) this.#markApplied(message)
    } else if (this.#held !== null) {
      await this.#handleAlone(this.#held)
    } else if (this.#build?.settled) {
      await this.#finishOrPostpone(this.#build)
    } else if (this.#mustGiveWay) {
      return false
    } else {
      const buildsSoon = dueBuild(this.#state.record, context.core, Date.now() + RELEASE_AFTER_IDLE_MS)
      const idle = this.#unacknowledged === null && this.#build === null && !buildsSoon
      if (!(await wake.wait(idle ? RELEASE_AFTER_IDLE_MS : ACKNOWLEDGE_EVERY_MS)) && idle) return false
    }
    if (this.#unacknowledged && Date.now() - this.#unacknowledged.sinceMs >= ACKNOWLEDGE_EVERY_MS) {
      await this.#acknowledge()
    }
    return true
  }

  /** A build is never given up for another tenant, since it would begin again. */
  get #mustGiveWay(): boolean {
    return this.#build === null && this.#parts.othersWait()
  }

  async #read(): Promise<void> {
    const { context, wake } = this.#parts
    if (this.#mustGiveWay && this.#readThrough > 0 && Date.now() - this.#startedAtMs >= TURN_MS) return
    while (this.#held === null && !this.#build?.settled && (this.#pipeline?.hasRoom ?? true) && wake.take()) {
      const message = await context.core.intake.next(this.#encodedTenant, this.#readThrough)
      if (message === null) return
      wake.notify()
      this.#readThrough = message.sequence
      const changes = changesOf(message)
      if (changes !== null && this.#pipeline !== null) this.#pipeline.add(message, changes)
      else this.#held = message
    }
  }

  /** For the messages that change what the pipeline works with, or find it missing. */
  async #handleAlone(message: IntakeMessage): Promise<void> {
    const { request, sequence } = message
    const changes = changesOf(message)
    if (changes !== null) {
      const logs = this.#logs ?? (await this.#buildNow())
      try {
        this.#pipeline = await this.#openPipeline(logs)
      } catch (error) {
        if (await this.#takeRemedy(sequence, logs.generation.model.fingerprint)) return
        throw error
      }
      this.#pipeline.add(message, changes)
      this.#held = null
      return
    }
    // Earlier changes must not be redelivered under the new settings.
    await this.#acknowledge()
    await this.#parts.lease.verify()
    await this.#abandonBuild()
    this.#pipeline = null
    let outcomes: Array<[number, ChangeOutcome]> = []
    if ('configure' in request) {
      outcomes = [[0, await this.#configure(request.configure, sequence)]]
      await this.#logs?.publish([], endOfMessage(sequence))
    } else if ('tidy' in request) {
      await removeOrphans(this.#parts.context.core, this.#state.record, this.#parts.lease)
    } else {
      await this.#state.delete(endOfMessage(sequence))
      this.#logs = null
    }
    this.#held = null
    this.#markApplied(message)
    sendReply(this.#parts.context.core, message.replyTo, { outcomes, finished: true })
    await this.#acknowledge()
  }

  async #configure(update: TenantUpdate, sequence: number): Promise<ChangeOutcome> {
    // A report of damage may arrive after its tenant was deleted, and must not bring it back.
    if (update.damaged !== undefined && this.#state.record.generation === null) return { status: 'stale' }
    try {
      if (update.step === undefined) await this.#state.configure(update)
      else await this.#state.switch(update.step, endOfMessage(sequence), (next) => this.#requireRoom(next))
    } catch (error) {
      if (!hasCode(error, 'wrong_state', 'tenant_full')) throw error
      return { status: 'rejected', error: { code: error.code, detail: error.message } }
    }
    const logs = await this.#openLogs()
    // Other rebuilds run beside the writes, but a region that is left must not get one more.
    if (logs === null || !hasRightRegions(logs.generation, this.#state.record, this.#parts.context.core))
      await this.#buildNow()
    return { status: 'applied' }
  }

  #requireRoom({ id }: Generation): void {
    const { shardChunksMax } = this.#parts.context.settings
    if ((this.#logs?.fullestShard(id) ?? 0) <= shardChunksMax) return
    const detail =
      `A shard of that generation has over ${shardChunksMax} chunks (shardChunksMax). ` +
      'Use `nearside tenant set` with its model and more --shards, which embeds nothing again.'
    throw new NearsideError('tenant_full', detail)
  }

  /**
   * Changes whose model cannot be loaded would hold up the very request that frees them. So a delete of
   * the tenant behind them drops them, and a change of model, a promotion or a rollback is made ahead of them.
   */
  async #takeRemedy(blockedSequence: number, lostFingerprint: string): Promise<boolean> {
    if (await this.#skipToDelete(blockedSequence)) return true
    let remedy: { update: TenantUpdate; sequence: number } | undefined
    const orders = this.#parts.context.core.intake.ordersAfter(this.#encodedTenant, blockedSequence)
    for await (const { request, sequence } of orders) {
      if (!('configure' in request)) continue
      const { model, step, canary } = request.configure
      if (step !== undefined) remedy = { update: { step }, sequence }
      else if (model !== undefined && !canary) remedy = { update: { model }, sequence }
    }
    if (remedy === undefined) return false
    await this.#abandonBuild()
    await this.#configure(remedy.update, remedy.sequence)
    const { wanted } = this.#state.record
    if (wanted !== null) await this.#buildNow({ role: 'active', shape: wanted })
    return this.#state.record.generation?.model.fingerprint !== lostFingerprint
  }

  async #skipToDelete(blockedSequence: number): Promise<boolean> {
    for await (const order of this.#parts.context.core.intake.ordersAfter(
      this.#encodedTenant,
      blockedSequence,
    )) {
      if (!('deleteTenant' in order.request)) continue
      this.#markApplied({ sequence: order.sequence - 1, object: null })
      this.#readThrough = order.sequence
      this.#held = order
      return true
    }
    return false
  }

  async #openLogs(): Promise<TenantLogs | null> {
    this.#pipeline = null
    this.#logs = await TenantLogs.open(this.#parts.context, this.#state, this.#parts.signal)
    return this.#logs
  }

  async #openPipeline(logs: TenantLogs): Promise<CommitPipeline> {
    const { context, lease, signal } = this.#parts
    const { record } = this.#state
    const builder = await openBodyBuilder(context, record.tenant, logs.generation.model, signal)
    const placement = {
      fleetRegions: context.core.regions,
      tenantRegions: allowedRegions(record, context.core.regions),
      tenantIsConfined: record.regions !== null,
    }
    return new CommitPipeline({ context, logs, builder, lease, placement })
  }

  async #beginBuild(goal: BuildGoal): Promise<Build> {
    const { context, wake, signal } = this.#parts
    const generation = await this.#state.beginGeneration(goal)
    const abort = new AbortController()
    const stopped = AbortSignal.any([signal, abort.signal])
    const builder = new GenerationBuilder(context, this.#state.record, generation, stopped)
    const build: Build = { goal, builder, abort, caughtUp: builder.catchUp(), settled: false }
    const announce = (): void => {
      build.settled = true
      wake.notify()
    }
    build.caughtUp.then(announce, announce)
    this.#build = build
    return build
  }

  async #replaceLostLogs(): Promise<void> {
    try {
      await this.#buildNow()
    } catch (error) {
      if (!(await this.#skipToDelete(0))) throw error
    }
  }

  /** Builds an active generation while the writes wait. */
  async #buildNow(goal = repairGoal(this.#state.record, this.#state.standard)): Promise<TenantLogs> {
    await this.#abandonBuild()
    const build = await this.#beginBuild(goal)
    return this.#adopt(build, await this.#finish(build))
  }

  /** A build that fails is tried again later, and the writes go on meanwhile. */
  async #finishOrPostpone(build: Build): Promise<void> {
    const { context, lease, signal } = this.#parts
    let watermark: Position
    try {
      watermark = await this.#finish(build)
    } catch (error) {
      if (signal.aborted || isBrokerError(error)) throw error
      await this.#abandonBuild()
      await lease.verify()
      await this.#state.noteFailure(build.goal.shape, error)
      // The bodies that it stored are kept for the next attempt, but not those of documents deleted since.
      return removeOrphans(context.core, this.#state.record, lease)
    }
    await this.#adopt(build, watermark)
  }

  /** Call with the pipeline empty. Returns the position up to which the generation is whole. */
  async #finish({ builder, caughtUp }: Build): Promise<Position> {
    const { context, lease } = this.#parts
    await caughtUp
    await this.#acknowledge()
    await lease.verify()
    const watermark = endOfMessage(
      await context.core.intake.clearThrough(this.#encodedTenant, this.#appliedThrough),
    )
    await builder.finish(watermark, lease.verify)
    return watermark
  }

  async #adopt({ goal, builder }: Build, watermark: Position): Promise<TenantLogs> {
    const { generation } = builder.logs
    await this.#state.adopt(goal, generation, watermark, this.#logs !== null)
    this.#parts.context.log.debug(
      { tenant: this.#state.record.tenant, generation: generation.id },
      'generation built',
    )
    this.#build = null
    const logs = await this.#openLogs()
    if (logs === null)
      throw new NearsideError('unavailable', "The tenant's logs were lost as they were opened.")
    return logs
  }

  async #abandonBuild(): Promise<void> {
    this.#build?.abort.abort()
    await this.#build?.caughtUp.catch(() => {})
    this.#build = null
    this.#state.abandonGeneration()
  }

  #markApplied({ sequence, object }: Pick<IntakeMessage, 'sequence' | 'object'>): void {
    this.#appliedThrough = sequence
    this.#unacknowledged ??= { sinceMs: Date.now(), objects: [] }
    if (object !== null) this.#unacknowledged.objects.push(object)
  }

  async #acknowledge(): Promise<void> {
    if (this.#unacknowledged === null) return
    const { context, lease } = this.#parts
    await lease.verify()
    await context.core.intake.acknowledge(
      this.#encodedTenant,
      this.#appliedThrough,
      this.#unacknowledged.objects,
    )
    this.#unacknowledged = null
  }
}
