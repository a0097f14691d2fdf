import { NearsideError } from '../../shared/errors.ts'
import { endOfMessage } from '../../shared/replication/position.ts'
import { tenantToken } from '../../shared/replication/subjects.ts'
import { type IngestContext, openBodyBuilder } from '../context.ts'
import { GenerationBuilder } from '../generations/generation-builder.ts'
import { needsRebuild, TenantState } from '../generations/tenant-state.ts'
import type { ChangesRequest, IntakeMessage, TenantUpdate } from '../stores/intake.ts'
import type { Lease } from '../stores/leases.ts'
import { allowedRegions } from '../stores/tenants.ts'
import { CommitPipeline } from './commit-pipeline.ts'
import type { Doorbell } from './doorbell.ts'
import { GenerationLogs } from './generation-logs.ts'
import { sendReply } from './replies.ts'
import { tidy } from './tidy.ts'

// Acknowledging costs an fsync, and a late acknowledgement only risks a harmless redelivery.
const ACKNOWLEDGE_EVERY_MS = 500
const RELEASE_AFTER_IDLE_MS = 5000
// While other tenants wait for a worker, a busy one reads for this long.
const TURN_MS = 1000

interface Build {
  builder: GenerationBuilder
  abort: AbortController
  caughtUp: Promise<void>
  settled: boolean
}

export interface WorkerParts {
  context: IngestContext
  lease: Lease
  doorbell: Doorbell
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
  readonly #token: string
  #logs: GenerationLogs | null = null
  #pipeline: CommitPipeline | null = null
  #build: Build | null = null
  /** Read, but to be handled only when the pipeline is empty. */
  #held: IntakeMessage | null = null
  readonly #startedAtMs = Date.now()
  #readThrough = 0
  #appliedThrough = 0
  #unacknowledged: { sinceMs: number; objects: string[] } | null = null

  private constructor(parts: WorkerParts, state: TenantState) {
    this.#parts = parts
    this.#state = state
    this.#token = tenantToken(state.record.tenant)
  }

  static async run(tenant: string, parts: WorkerParts): Promise<void> {
    const worker = new TenantWorker(parts, await TenantState.open(parts.context, tenant))
    const { generation, coreId } = worker.#state.record
    if (generation !== null && coreId === parts.context.core.id) {
      worker.#logs = await GenerationLogs.open(parts.context.core, tenant, generation)
    }
    parts.doorbell.ring()
    try {
      if (generation !== null && worker.#logs === null) await worker.#switchGeneration()
      while (!parts.signal.aborted && (await worker.#step()));
      await worker.#acknowledge()
    } finally {
      await worker.#abandonBuild()
    }
  }

  /** Does the next thing, and says whether to go on. */
  async #step(): Promise<boolean> {
    const { context, doorbell } = this.#parts
    if (this.#build === null && needsRebuild(this.#state.record, context.core)) await this.#beginBuild()
    await this.#read()
    if (this.#pipeline?.isEmpty === false) {
      for (const message of await this.#pipeline.commitWave()) this.#markApplied(message)
    } else if (this.#held !== null) {
      await this.#handleAlone(this.#held)
    } else if (this.#build?.settled) {
      await this.#switchGeneration()
    } else if (this.#mustGiveWay) {
      return false
    } else {
      const idle = this.#unacknowledged === null && this.#build === null
      if (!(await doorbell.wait(idle ? RELEASE_AFTER_IDLE_MS : ACKNOWLEDGE_EVERY_MS)) && idle) return false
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
    const { context, doorbell } = this.#parts
    if (this.#mustGiveWay && this.#readThrough > 0 && Date.now() - this.#startedAtMs >= TURN_MS) return
    while (
      this.#held === null &&
      !this.#build?.settled &&
      (this.#pipeline?.hasRoom ?? true) &&
      doorbell.take()
    ) {
      const message = await context.core.intake.next(this.#token, this.#readThrough)
      if (message === null) return
      doorbell.ring()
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
      const logs = this.#logs ?? (await this.#switchGeneration())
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
    if ('configure' in request) {
      await this.#state.configure(request.configure)
      // Other rebuilds run beside the writes, but a region that is left must not get one more.
      if (this.#logs === null || !this.#sameRegions()) await this.#switchGeneration()
      await this.#logs?.publish([], endOfMessage(sequence))
    } else if ('tidy' in request) {
      await tidy(this.#parts.context.core, this.#state.record, this.#parts.lease)
    } else {
      await this.#state.delete(endOfMessage(sequence))
      this.#logs = null
    }
    this.#held = null
    this.#markApplied(message)
    sendReply(this.#parts.context.core, message.replyTo, { outcomes: [], finished: true })
    await this.#acknowledge()
  }

  #tenantRegions(): string[] {
    return allowedRegions(this.#state.record, this.#parts.context.core.regions)
  }

  #sameRegions(): boolean {
    return this.#logs?.generation.regions.join() === this.#tenantRegions().join()
  }

  /**
   * Changes whose model cannot be loaded would hold up the very request that frees them. So a delete of
   * the tenant behind them drops them, and a change of model is made ahead of them.
   */
  async #takeRemedy(blockedSequence: number, lostFingerprint: string): Promise<boolean> {
    let model: TenantUpdate['model']
    for await (const order of this.#parts.context.core.intake.ordersAfter(this.#token, blockedSequence)) {
      if ('deleteTenant' in order.request) {
        this.#markApplied({ sequence: order.sequence - 1, object: null })
        this.#readThrough = order.sequence
        this.#held = order
        return true
      }
      if ('configure' in order.request) model = order.request.configure.model ?? model
    }
    if (model === undefined || model.fingerprint === lostFingerprint) return false
    await this.#abandonBuild()
    await this.#state.configure({ model })
    await this.#switchGeneration()
    return true
  }

  async #openPipeline(logs: GenerationLogs): Promise<CommitPipeline> {
    const { context, lease, signal } = this.#parts
    const builder = await openBodyBuilder(context, this.#state.record.tenant, logs.generation.model, signal)
    const placement = {
      fleetRegions: context.core.regions,
      tenantRegions: this.#tenantRegions(),
      tenantIsConfined: this.#state.record.regions !== null,
    }
    return new CommitPipeline({ context, logs, builder, lease, placement })
  }

  async #beginBuild(): Promise<Build> {
    const { context, doorbell, signal } = this.#parts
    const { tenant, generation: current } = this.#state.record
    const generation = await this.#state.beginGeneration()
    const source = { tenant, fingerprint: (current ?? generation).model.fingerprint }
    const abort = new AbortController()
    const builder = new GenerationBuilder(
      context,
      source,
      generation,
      AbortSignal.any([signal, abort.signal]),
    )
    const build: Build = { builder, abort, caughtUp: builder.catchUp(), settled: false }
    const announce = (): void => {
      build.settled = true
      doorbell.ring()
    }
    build.caughtUp.then(announce, announce)
    this.#build = build
    return build
  }

  /** Call with the pipeline empty. */
  async #switchGeneration(): Promise<GenerationLogs> {
    const { context, lease } = this.#parts
    const { builder, caughtUp } = this.#build ?? (await this.#beginBuild())
    await caughtUp
    await this.#acknowledge()
    await lease.verify()
    const watermark = endOfMessage(await context.core.intake.clearThrough(this.#token, this.#appliedThrough))
    await builder.finish(watermark, lease.verify)
    await this.#state.switchTo(builder.logs.generation, watermark)
    context.log.debug(
      { tenant: this.#state.record.tenant, generation: builder.logs.generation.id },
      'generation built',
    )
    this.#build = null
    this.#pipeline = null
    this.#logs = builder.logs
    return builder.logs
  }

  async #abandonBuild(): Promise<void> {
    this.#build?.abort.abort()
    await this.#build?.caughtUp.catch(() => {})
    this.#build = null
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
    await context.core.intake.acknowledge(this.#token, this.#appliedThrough, this.#unacknowledged.objects)
    this.#unacknowledged = null
  }
}
