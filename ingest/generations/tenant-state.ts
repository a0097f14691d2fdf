import { isDeepStrictEqual } from 'node:util'
import { randomHex } from '../../shared/bytes.ts'
import { NearsideError } from '../../shared/errors.ts'
import {
  DESCRIPTOR_FORMAT,
  type Generation,
  type TenantDescriptor,
} from '../../shared/replication/descriptor.ts'
import type { Position } from '../../shared/replication/position.ts'
import { descriptorSubject, generationSubject, regionStreams } from '../../shared/replication/subjects.ts'
import type { IngestContext } from '../context.ts'
import type { Core } from '../stores/core.ts'
import type { TenantUpdate } from '../stores/intake.ts'
import { type Row, Table } from '../stores/table.ts'
import { allowedRegions, type TenantRecord } from '../stores/tenants.ts'

/** Whether the tenant is served otherwise than it should be. */
export function needsRebuild(record: TenantRecord, core: Core): boolean {
  if (record.generation === null) return false
  const regionsDiffer = !isDeepStrictEqual(record.generation.regions, allowedRegions(record, core.regions))
  return record.wanted !== null || regionsDiffer || record.coreId !== core.id
}

/**
 * A tenant's record, as the process that holds its lease changes it. Each change is saved first
 * and carried out by `settle`, which can be repeated after a crash.
 */
export class TenantState {
  readonly #context: IngestContext
  #row: Row<TenantRecord>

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

  async configure(update: TenantUpdate): Promise<void> {
    const { generation, regions, takeover } = this.record
    const current = this.#nextShape()
    const shape = { shards: update.shards ?? current.shards, model: update.model ?? current.model }
    const asBuilt =
      generation?.shards === shape.shards && generation.model.fingerprint === shape.model.fingerprint
    await this.#save({
      regions: update.regions === undefined ? regions : update.regions,
      takeover: update.takeover ?? takeover,
      wanted: asBuilt && !update.rebuild ? null : shape,
    })
    await this.#settle()
  }

  /** Lists a new generation among the leftovers, so that a crash does not orphan its logs. */
  async beginGeneration(): Promise<Generation> {
    const regions = allowedRegions(this.record, this.#context.core.regions)
    const generation = { ...this.#nextShape(), id: randomHex(8), regions }
    await this.#save({ leftovers: [...this.record.leftovers, generation] })
    return generation
  }

  async switchTo(generation: Generation, since: Position): Promise<void> {
    const leftovers = this.#allGenerations().filter(({ id }) => id !== generation.id)
    await this.#save({ generation, since, leftovers, wanted: null, coreId: this.#context.core.id })
    await this.#settle()
  }

  async delete(since: Position): Promise<void> {
    // An operator's delete also covers the copies that edges hold from an earlier core.
    await this.#save({
      ...BLANK,
      since,
      deletedThrough: since,
      leftovers: this.#allGenerations(),
      takeover: 'force',
      coreId: this.#context.core.id,
    })
    await this.#settle()
  }

  #allGenerations(): Generation[] {
    const { generation, leftovers } = this.record
    return generation === null ? leftovers : [...leftovers, generation]
  }

  #nextShape(): Pick<Generation, 'shards' | 'model'> {
    const standard = { shards: 1, model: this.#context.models.standard.embedder.identity }
    const { shards, model } = this.record.wanted ?? this.record.generation ?? standard
    return { shards, model }
  }

  async #save(changes: Partial<TenantRecord>): Promise<void> {
    this.#row = await this.#context.core.tenants.put({ ...this.record, ...changes }, this.#row.revision)
  }

  /** A successor saves the record before it writes anything that settling would undo. */
  readonly #fence = async (): Promise<void> => {
    if ((await this.#context.core.tenants.get(this.record.tenant))?.revision === this.#row.revision) return
    throw new NearsideError('unavailable', 'Another ingest process has taken over.')
  }

  async #settle(): Promise<void> {
    const { core } = this.#context
    const { tenant, generation, leftovers, since } = this.record
    // Before its first generation a tenant is not announced, lest edges take it for deleted.
    if (generation !== null || since > 0)
      await Promise.all(core.regions.map((region) => this.#announce(region)))
    if (leftovers.length === 0) return
    if (generation === null && since > 0)
      await Promise.all([core.heads.purge(tenant, this.#fence), core.rejections.purge(tenant, this.#fence)])
    for (const leftover of leftovers) await this.#purge(leftover)
    await this.#save({ leftovers: [] })
  }

  async #announce(region: string): Promise<void> {
    const { coreId, tenant, generation, since, deletedThrough, takeover } = this.record
    const descriptor: TenantDescriptor = {
      format: DESCRIPTOR_FORMAT,
      coreId,
      tenant,
      generation,
      since,
      ...(deletedThrough !== undefined && { deletedThrough }),
      takeover,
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

  async #purge({ id, regions, model }: Generation): Promise<void> {
    const { core } = this.#context
    const { tenant, generation, wanted } = this.record
    for (const region of regions.filter((name) => core.regions.includes(name))) {
      const { streams } = core.region(region).manager
      const names = regionStreams(region)
      const address = { region, tenant, generation: id }
      await streams.purge(names.log, { filter: `${generationSubject('log', address)}.>` })
      await streams.purge(names.snapshots, { filter: `${generationSubject('manifest', address)}.>` })
      await streams.purge(names.snapshots, { filter: `${generationSubject('snapshot', address)}.>` })
    }
    // An interrupted change of model keeps its vectors, and resumes from them.
    const inUse = [generation, wanted].some((shape) => shape?.model.fingerprint === model.fingerprint)
    if (!inUse) await core.bodies.purgeShelf({ tenant, fingerprint: model.fingerprint }, this.#fence)
  }
}

const BLANK = { regions: null, takeover: 'auto', generation: null, wanted: null } as const
