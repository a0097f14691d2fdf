import { isDeepStrictEqual } from 'node:util'
import { randomHex } from '../../shared/base/bytes.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { DESCRIPTOR_FORMAT, type Generation, type TenantDescriptor } from '../../shared/wire/descriptor.ts'
import type { Position } from '../../shared/wire/position.ts'
import type { RolloutStep } from '../../shared/wire/rollout.ts'
import { descriptorSubject, generationSubject, regionStreams } from '../../shared/wire/subjects.ts'
import type { IngestContext } from '../context.ts'
import { RowStates } from '../debezium/row-states.ts'
import { servedGenerations } from '../stores/edge-reports.ts'
import type { TenantUpdate } from '../stores/intake.ts'
import { type Row, Table } from '../stores/table.ts'
import { allowedRegions, liveGenerations, type Shape, type TenantRecord } from '../stores/tenants.ts'
import {
  afterBuild,
  afterDamage,
  afterExpiry,
  afterFailure,
  afterPromotion,
  afterRequest,
  afterRollback,
  type BuildGoal,
  type Moment,
  shapesInUse,
  usesModel,
  withinRegions,
  without,
} from './rollout.ts'

const FAILURE_CHARS_MAX = 2000

/** What must be purged once `next` replaces `record`: logs in the regions that they leave, and unused bodies. */
function droppedBy(next: TenantRecord, record: TenantRecord): Generation[] {
  const kept = new Map(liveGenerations(next).map(({ id, regions }) => [id, regions]))
  const logs = liveGenerations(record).flatMap((generation) => {
    const regions = generation.regions.filter((region) => !kept.get(generation.id)?.includes(region))
    return kept.has(generation.id) && regions.length === 0 ? [] : { ...generation, regions }
  })
  const unused = shapesInUse(record).filter((shape) => !usesModel(next, shape.model.fingerprint))
  return [...logs, ...unused.map((shape) => ({ ...shape, id: 'bodies', regions: [] }))]
}

function changedAnswer(old: TenantRecord['answer'], change: TenantUpdate['answer']): TenantRecord['answer'] {
  const kept = Object.entries(change === null ? {} : { ...old, ...change }).filter(
    ([, value]) => value !== null,
  )
  return kept.length === 0 ? undefined : Object.fromEntries(kept)
}

/**
 * A tenant's record, as the process that holds its lease changes it. Each change is saved first
 * and carried out by `settle`, which can be repeated after a crash.
 */
export class TenantState {
  readonly #context: IngestContext
  #row: Row<TenantRecord>
  /** The one leftover that is still wanted. */
  #buildingId: string | null = null

  private constructor(context: IngestContext, row: Row<TenantRecord>) {
    this.#context = context
    this.#row = row
  }

  static async open(context: IngestContext, tenant: string): Promise<TenantState> {
    const value: TenantRecord = { ...BLANK, tenant, coreId: context.core.id, since: 0, leftovers: [] }
    const state = new TenantState(context, (await context.core.tenants.get(tenant)) ?? { value, revision: 0 })
    if (state.#row.revision > 0) await state.#settle()
    return state
  }

  get record(): TenantRecord {
    return this.#row.value
  }

  /** The shape of a new tenant. */
  get standard(): Shape {
    return { shards: 1, model: this.#context.models.standard.embedder.identity }
  }

  async configure(update: TenantUpdate): Promise<void> {
    const { regions, takeover } = this.record
    const record = update.damaged === undefined ? this.record : afterDamage(this.record, update.damaged)
    await this.#change({
      ...afterRequest(record, update, this.standard, Date.now()),
      regions: update.regions === undefined ? regions : update.regions,
      takeover: update.takeover ?? takeover,
      answer: changedAnswer(record.answer, update.answer),
      synonyms: update.synonyms === undefined ? record.synonyms : (update.synonyms ?? undefined),
    })
  }

  /** `check` may refuse the generation that would become the active one. */
  async switch(step: RolloutStep, position: Position, check: (next: Generation) => void): Promise<void> {
    if (position <= (this.record.switchedAt ?? 0)) return
    const next = (step === 'promote' ? afterPromotion : afterRollback)(
      this.record,
      this.#context.core,
      this.#moment(),
    )
    if (next.generation !== null && next.generation !== this.record.generation) check(next.generation)
    await this.#change({ ...next, switchedAt: position })
  }

  /** Lists a new generation among the leftovers, so that a crash does not orphan its logs. */
  async beginGeneration({ shape }: BuildGoal): Promise<Generation> {
    const regions = allowedRegions(this.record, this.#context.core.regions)
    const generation = { ...shape, id: randomHex(8), regions }
    this.#buildingId = generation.id
    await this.#save({ ...this.record, leftovers: [...this.record.leftovers, generation] })
    return generation
  }

  /** `oldIsWhole` says whether the logs of the active generation can still be written to. */
  async adopt(goal: BuildGoal, generation: Generation, since: Position, oldIsWhole: boolean): Promise<void> {
    const next = afterBuild(this.record, goal, generation, oldIsWhole, this.#moment())
    const leftovers = next.leftovers.filter(({ id }) => id !== generation.id)
    this.#buildingId = null
    const active = goal.role === 'active' && { since, coreId: this.#context.core.id }
    await this.#change({ ...next, leftovers, ...active })
  }

  /** Lets the next change purge what was built. */
  abandonGeneration(): void {
    this.#buildingId = null
  }

  async noteFailure(shape: Shape, cause: unknown): Promise<void> {
    await this.#change(this.#failed(this.record, shape, cause))
  }

  /** Stops writing to generations other than the active one, and tells the edges to leave them. */
  async drop(generations: readonly Generation[], cause?: unknown): Promise<void> {
    const ids = generations.map(({ id }) => id)
    const next = without(this.record, ids)
    await this.#change(cause === undefined ? next : this.#failed(next, generations[0], cause))
  }

  async dropExpired(): Promise<void> {
    if (liveGenerations(this.record).length < 2 && this.record.standby === undefined) return
    const next = afterExpiry(this.record, await servedGenerations(this.#context.core), Date.now())
    if (next !== this.record) await this.#change(next)
  }

  async delete(since: Position): Promise<void> {
    const { tenant, leftovers } = this.record
    const coreId = this.#context.core.id
    // An operator's delete also covers the copies that edges hold from an earlier core.
    await this.#change({
      ...BLANK,
      tenant,
      coreId,
      since,
      deletedThrough: since,
      leftovers,
      takeover: 'force',
    })
  }

  #moment(): Moment {
    return { nowMs: Date.now(), rollbackKeptMs: this.#context.settings.rollbackKeptMs }
  }

  #failed(record: TenantRecord, shape: Shape, error: unknown): TenantRecord {
    const { log, metrics } = this.#context
    const cause = messageOf(error).slice(0, FAILURE_CHARS_MAX)
    metrics.failures.add({ job: 'build' })
    log.warn(
      { tenant: record.tenant, model: shape.model.name, cause },
      'a generation failed; writes go on without it',
    )
    return afterFailure(record, shape, cause, Date.now())
  }

  async #change(record: TenantRecord): Promise<void> {
    const next = withinRegions(record, this.#context.core)
    await this.#save({ ...next, leftovers: [...next.leftovers, ...droppedBy(next, this.record)] })
    await this.#settle()
  }

  async #save(record: TenantRecord): Promise<void> {
    this.#row = await this.#context.core.tenants.put(record, this.#row.revision)
  }

  /** A successor saves the record before it writes anything that settling would undo. */
  readonly #fence = async (): Promise<void> => {
    if ((await this.#context.core.tenants.get(this.record.tenant))?.revision === this.#row.revision) return
    throw new NearsideError('unavailable', 'Another ingest process has taken over.')
  }

  async #settle(): Promise<void> {
    const { core } = this.#context
    const { tenant, generation, since } = this.record
    const leftovers = this.record.leftovers.filter(({ id }) => id !== this.#buildingId)
    // Before its first generation a tenant is not announced, lest edges take it for deleted.
    if (generation !== null || since > 0)
      await Promise.all(core.regions.map((region) => this.#announce(region)))
    if (leftovers.length === 0) return
    if (generation === null && since > 0) {
      const stores = [core.heads, core.rejections, core.sources, new RowStates(core)]
      await Promise.all(stores.map((store) => store.purge(tenant, this.#fence)))
    }
    for (const leftover of leftovers) await this.#purge(leftover)
    const building = this.record.leftovers.filter(({ id }) => id === this.#buildingId)
    await this.#save({ ...this.record, leftovers: building })
  }

  async #announce(region: string): Promise<void> {
    const { coreId, tenant, generation, since, deletedThrough, takeover, answer, synonyms } = this.record
    const standby = liveGenerations(this.record).slice(1)
    const descriptor: TenantDescriptor = {
      format: DESCRIPTOR_FORMAT,
      coreId,
      tenant,
      generation,
      ...(standby.length > 0 && { standby }),
      since,
      ...(deletedThrough !== undefined && { deletedThrough }),
      takeover,
      ...(answer !== undefined && { answer }),
      ...(synonyms !== undefined && { synonyms }),
    }
    const table = new Table<TenantDescriptor>(
      this.#context.core.region(region),
      regionStreams(region).tenants,
    )
    const subject = descriptorSubject(region, tenant)
    const announced = await table.get(subject)
    if (isDeepStrictEqual(announced?.value, descriptor)) return
    await this.#fence()
    await table.put(subject, descriptor, announced?.revision ?? 0)
  }

  async #purge(leftover: Generation): Promise<void> {
    const { id, regions, model } = leftover
    const { core } = this.#context
    const { tenant } = this.record
    for (const region of regions.filter((name) => core.regions.includes(name))) {
      const { streams } = core.region(region).manager
      const names = regionStreams(region)
      const address = { region, tenant, generation: id }
      await streams.purge(names.log, { filter: `${generationSubject('log', address)}.>` })
      await streams.purge(names.snapshots, { filter: `${generationSubject('manifest', address)}.>` })
      await streams.purge(names.snapshots, { filter: `${generationSubject('snapshot', address)}.>` })
    }
    if (!usesModel(this.record, model.fingerprint))
      await core.bodies.purgeNamespace({ tenant, fingerprint: model.fingerprint }, this.#fence)
  }
}

const BLANK = { regions: null, takeover: 'auto', generation: null, wanted: null } as const
