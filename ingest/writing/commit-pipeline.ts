import { NearsideError } from '../../shared/base/errors.ts'
import { compileFilter } from '../../shared/shard/filter/match.ts'
import { isJsonObject } from '../../shared/wire/json-object.ts'
import { endOfMessage, type Position, positionOf } from '../../shared/wire/position.ts'
import { type ChangeOutcome, type IndexedOutcome, sendReply } from '../changes/submit.ts'
import type { IngestContext } from '../context.ts'
import type { BodyBuilder } from '../embedding/body-builder.ts'
import { shardLimits } from '../logs/shard-size.ts'
import type { ChangesRequest, IntakeMessage } from '../stores/intake.ts'
import type { Lease } from '../stores/leases.ts'
import type { DecisionRules } from './decide.ts'
import { PendingChange, type Plan } from './pending-change.ts'
import type { TenantLogs } from './tenant-logs.ts'

// How far embedding runs ahead of commits. A body takes about four times its text.
const AHEAD_CHANGES_MAX = 128
const AHEAD_CHARS_MAX = 8 * 1024 * 1024
// A chunk can be a few bytes of text, and takes 2 KB. So chunks are counted too, and until they are known, few are risked.
const AHEAD_CHUNKS_MAX = 8192
const UNPLANNED_CHARS_MAX = 256 * 1024
const WAVE_CHANGES_MAX = 64

/** A change, or with `change: null` the end of a message. */
interface Queued {
  message: IntakeMessage
  index: number
  position: Position
  chars: number
  /** Whether it is from a backup. */
  restore?: boolean
  /** Known once it is planned. */
  chunks?: number
  change: PendingChange | null
  planning?: Promise<Plan>
  planned: boolean
  /** An earlier change to the same document was still waiting, so the plan must be made again. */
  provisional: boolean
}

interface Step {
  queued: Queued
  plan: Plan | null
}

export interface PipelineParts {
  context: IngestContext
  logs: TenantLogs
  builder: BodyBuilder
  lease: Lease
  placement: Pick<DecisionRules, 'fleetRegions' | 'tenantRegions' | 'tenantIsConfined'>
}

/**
 * Commits one tenant's changes in order, while later ones are embedded. A *wave* is a run of changes
 * to different documents, which share their round trips and each log's fsync.
 */
export class CommitPipeline {
  readonly #parts: PipelineParts
  readonly #queue: Queued[] = []

  constructor(parts: PipelineParts) {
    this.#parts = parts
  }

  get isEmpty(): boolean {
    return this.#queue.length === 0
  }

  get hasRoom(): boolean {
    const chars = this.#queue.reduce((sum, queued) => sum + queued.chars, 0)
    return this.#queue.length < AHEAD_CHANGES_MAX && chars < AHEAD_CHARS_MAX
  }

  add(message: IntakeMessage, { changes, onlyIf, preconditions, restore, overwrite }: ChangesRequest): void {
    const { context, builder, placement } = this.#parts
    const rules: DecisionRules = {
      ...placement,
      preconditions,
      restore,
      overwrite,
      onlyIf: onlyIf && compileFilter(onlyIf),
    }
    for (const [index, raw] of changes.entries()) {
      const position = positionOf(message.sequence, index)
      const change = new PendingChange(raw, position, rules, context, builder)
      const chars = isJsonObject(raw) && typeof raw.text === 'string' ? raw.text.length : 0
      this.#queue.push({
        message,
        index,
        position,
        chars,
        restore,
        change,
        planned: false,
        provisional: false,
      })
    }
    const position = endOfMessage(message.sequence)
    this.#queue.push({
      message,
      index: -1,
      position,
      chars: 0,
      change: null,
      planned: true,
      provisional: false,
    })
    this.#planAhead()
  }

  /** Commits and publishes the next wave, and returns the messages that it finished. */
  async commitWave(): Promise<IntakeMessage[]> {
    const { context, logs, builder, lease } = this.#parts
    const { core } = context
    const steps = await this.#nextWave()
    const writes = steps.flatMap(({ plan }) => (plan !== null && 'publication' in plan ? [plan] : []))
    await lease.verify()

    const revisions = await Promise.all(
      writes.map(async ({ action, publication: { head, body }, bodyIsStored, replacesRevision }) => {
        if (action === 'republish') return replacesRevision
        if (head.document && body && !bodyIsStored) {
          await core.bodies.put(builder.namespace, { id: head.id, content: head.document.content }, body)
        }
        return (await core.heads.put(builder.namespace.tenant, head, replacesRevision)).revision
      }),
    )
    await Promise.all(steps.map((step) => this.#listIfRejected(step)))
    const publications = writes.map(({ publication }) => publication)
    const headRevision = revisions.length > 0 ? Math.max(...revisions) : undefined
    await logs.publish(publications, steps[steps.length - 1].queued.position, headRevision)
    this.#report(steps)
    await Promise.all(writes.map(({ obsolete }) => core.bodies.remove(obsolete)))

    // Only now may a later change to one of these documents trust what it reads.
    this.#queue.splice(0, steps.length)
    this.#planAhead()
    return steps.filter(({ plan }) => plan === null).map(({ queued }) => queued.message)
  }

  #planAhead(): void {
    const waitingIds = new Set<string | null>()
    let [chars, unplannedChars, chunks] = [0, 0, 0]
    for (const queued of this.#queue.slice(0, AHEAD_CHANGES_MAX)) {
      if (chars >= AHEAD_CHARS_MAX || unplannedChars >= UNPLANNED_CHARS_MAX || chunks >= AHEAD_CHUNKS_MAX)
        return
      chars += queued.chars
      chunks += queued.chunks ?? 0
      if (!queued.planned) unplannedChars += queued.chars
      if (queued.change === null) continue
      if (queued.planning === undefined) {
        queued.provisional = waitingIds.has(queued.change.id)
        queued.planning = queued.change.plan()
        // A failure is thrown when its turn comes.
        queued.planning.then((plan) => this.#markPlanned(queued, plan)).catch(() => {})
      }
      waitingIds.add(queued.change.id)
    }
  }

  #markPlanned(queued: Queued, plan: Plan): void {
    queued.planned = true
    queued.chunks = 'publication' in plan ? plan.publication.body?.chunks.length : 0
    this.#planAhead()
  }

  /** Waits for the first change, and takes with it those behind it that are ready. */
  async #nextWave(): Promise<Step[]> {
    const steps: Step[] = []
    const ids = new Set<string | null>()
    for (const queued of this.#queue) {
      const { change } = queued
      if (change === null || queued.planning === undefined) {
        if (change !== null) break
        steps.push({ queued, plan: null })
        continue
      }
      if (steps.length > 0 && (!queued.planned || ids.has(change.id) || steps.length >= WAVE_CHANGES_MAX))
        break
      ids.add(change.id)
      const plan = await queued.planning
      steps.push({
        queued,
        plan: this.#admit(queued.provisional ? await change.plan() : plan, steps, queued),
      })
    }
    return steps
  }

  #admit(plan: Plan, earlier: readonly Step[], { restore }: Queued): Plan {
    if (plan.action !== 'commit') return plan
    const { logs, context } = this.#parts
    const { chunksMax, bytesMax } = shardLimits(context.settings.shardChunksMax)
    // Whatever a backup holds was accepted once, and must be again.
    const limits = { chunksMax, bytesMax: restore ? Number.POSITIVE_INFINITY : bytesMax }
    const others = earlier.flatMap((step) => (step.plan?.action === 'commit' ? [step.plan.publication] : []))
    // A change below the watermark that never committed was refused for room, and stays refused.
    const decided = plan.publication.head.position <= logs.decidedThrough
    if (!decided && logs.hasRoom(plan.publication, others, limits)) return plan
    const detail =
      `The document's shard would pass ${chunksMax} chunks, or ${(bytesMax / 2 ** 20).toFixed(1)} MiB of memory with its ids ` +
      'and metadata (shardChunksMax). Delete documents, give them less metadata, or spread ' +
      `them with \`nearside tenant set TENANT --shards ${logs.generation.shards * 2}\`.`
    return { action: 'reject', error: new NearsideError('tenant_full', detail) }
  }

  async #listIfRejected({ queued, plan }: Step): Promise<void> {
    if (plan?.action !== 'reject') return
    const { core } = this.#parts.context
    await core.rejections.add(String(queued.position), {
      tenant: this.#parts.builder.namespace.tenant,
      id: queued.change?.id ?? null,
      code: plan.error.code,
      detail: plan.error.message,
      payload: queued.message.published ? new TextDecoder().decode(queued.message.published) : undefined,
    })
  }

  #report(steps: readonly Step[]): void {
    const { core, metrics } = this.#parts.context
    let outcomes: IndexedOutcome[] = []
    for (const [at, { queued, plan }] of steps.entries()) {
      if (plan !== null) {
        const outcome = outcomeOf(plan)
        metrics.changes.add({ status: outcome.status })
        outcomes.push([queued.index, outcome, positionAfter(plan)])
        if (at < steps.length - 1) continue
      }
      sendReply(core, queued.message.replyTo, { outcomes, finished: plan === null })
      outcomes = []
    }
  }
}

function positionAfter(plan: Plan): Position | undefined {
  if (plan.action === 'reject' || plan.status === 'stale') return undefined
  const head = plan.action === 'skip' ? plan.head : plan.publication.head
  return head?.document ? head.position : undefined
}

function outcomeOf(plan: Plan): ChangeOutcome {
  if (plan.action !== 'reject') return { status: plan.status }
  return { status: 'rejected', error: { code: plan.error.code, detail: plan.error.message.slice(0, 2000) } }
}
