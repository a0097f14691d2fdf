/** How a tenant's generations change roles. Each function takes a record and returns the next. */
import { isDeepStrictEqual } from 'node:util'
import { NearsideError } from '../../shared/base/errors.ts'
import type { Generation } from '../../shared/wire/descriptor.ts'
import type { TenantUpdate } from '../stores/intake.ts'
import {
  allowedRegions,
  type BuildFailure,
  liveGenerations,
  type Shape,
  type Standby,
  type TenantRecord,
} from '../stores/tenants.ts'

const RETRY_MS = 1000
const RETRY_MAX_MS = 5 * 60_000
// Time for an edge that has just begun to search a generation to say so.
const DRAIN_MS_MIN = 4000

/** A generation that has yet to be built. */
export interface BuildGoal {
  role: 'active' | Standby['role']
  shape: Shape
}

/** The core's id, and the fleet's regions. */
export interface Fleet {
  id: string
  regions: readonly string[]
}

export function shapeOf({ shards, model }: Shape): Shape {
  return { shards, model }
}

function sameModel(a: Shape, b: Shape): boolean {
  return a.model.fingerprint === b.model.fingerprint
}

function sameShape(a: Shape, b: Shape): boolean {
  return a.shards === b.shards && sameModel(a, b)
}

/** The shapes whose model's bodies are kept. An interrupted change of model keeps its vectors, and resumes from them. */
export function shapesInUse(record: TenantRecord): Shape[] {
  return [...liveGenerations(record), record.wanted ?? [], record.standby?.shape ?? []].flat()
}

/** `fingerprint` may be cut short, as it is in a body's subject. */
export function usesModel(record: TenantRecord, fingerprint: string): boolean {
  return shapesInUse(record).some(({ model }) => model.fingerprint.startsWith(fingerprint))
}

export function hasRightRegions(generation: Generation, record: TenantRecord, fleet: Fleet): boolean {
  return isDeepStrictEqual(generation.regions, allowedRegions(record, fleet.regions))
}

/** What replaces an active generation that cannot stay. It never waits for a new model, which may not work. */
export function repairGoal({ generation, wanted }: TenantRecord, standard: Shape): BuildGoal {
  const embedsNothing = wanted !== null && (generation === null || sameModel(wanted, generation))
  return { role: 'active', shape: embedsNothing ? wanted : shapeOf(generation ?? standard) }
}

/** The most urgent first. */
export function pendingBuilds(record: TenantRecord, fleet: Fleet): BuildGoal[] {
  const { generation, wanted, standby } = record
  if (generation === null) return []
  const goals: BuildGoal[] = []
  if (record.damaged || record.coreId !== fleet.id || !hasRightRegions(generation, record, fleet))
    goals.push(repairGoal(record, generation))
  if (wanted !== null) goals.push({ role: 'active', shape: wanted })
  if (standby && !(standby.generation && hasRightRegions(standby.generation, record, fleet)))
    goals.push({ role: standby.role, shape: standby.shape })
  return goals
}

export function failureOf({ failures }: TenantRecord, { model }: Shape): BuildFailure | undefined {
  return failures?.[model.fingerprint]
}

function withFailure(
  record: TenantRecord,
  { model }: Shape,
  failure: BuildFailure | undefined,
): TenantRecord {
  return { ...record, failures: { ...record.failures, [model.fingerprint]: failure } }
}

/** The first pending build that is not waiting out a failure. */
export function dueBuild(record: TenantRecord, fleet: Fleet, nowMs: number): BuildGoal | undefined {
  return pendingBuilds(record, fleet).find(({ shape }) => (failureOf(record, shape)?.retryAtMs ?? 0) <= nowMs)
}

export function afterFailure(
  record: TenantRecord,
  shape: Shape,
  detail: string,
  nowMs: number,
): TenantRecord {
  const attempts = (failureOf(record, shape)?.attempts ?? 0) + 1
  const retryAtMs = nowMs + Math.min(RETRY_MAX_MS, RETRY_MS * 2 ** (attempts - 1))
  return withFailure(record, shape, { detail, attempts, retryAtMs })
}

function drain(record: TenantRecord, generation: Generation | null | undefined, nowMs: number): TenantRecord {
  return generation
    ? { ...record, draining: [{ generation, sinceMs: nowMs }, ...(record.draining ?? [])] }
    : record
}

function withStandby(record: TenantRecord, standby: Standby | undefined, nowMs: number): TenantRecord {
  return { ...drain(record, record.standby?.generation, nowMs), standby }
}

export function afterRequest(
  record: TenantRecord,
  update: TenantUpdate,
  standard: Shape,
  nowMs: number,
): TenantRecord {
  const next = update.dropStandby ? withStandby(record, undefined, nowMs) : record
  if (update.shards === undefined && update.model === undefined && !update.rebuild) return next
  const { generation, standby, wanted } = next
  const canary = update.canary && standby?.role === 'canary' ? standby.shape : undefined
  const base = canary ?? wanted ?? generation ?? standard
  const shape = { shards: update.shards ?? base.shards, model: update.model ?? base.model }
  const isNew = (built: Shape | null | undefined): boolean =>
    !built || !sameShape(built, shape) || !!update.rebuild
  if (!update.canary) return { ...next, failures: undefined, wanted: isNew(generation) ? shape : null }
  if (!isNew(generation ?? standard)) {
    throw new NearsideError(
      'wrong_state',
      'The tenant already has that model and shard count; a canary needs another.',
    )
  }
  const asked = { ...next, failures: undefined, wanted: null }
  if (standby && !isNew(standby.shape))
    return { ...asked, standby: { ...standby, role: 'canary', untilMs: undefined } }
  return withStandby(asked, { role: 'canary', shape, generation: null }, nowMs)
}

export interface Moment {
  nowMs: number
  rollbackKeptMs: number
}

/** `oldIsWhole` says whether the logs of the active generation can still be written to. */
export function afterBuild(
  record: TenantRecord,
  { role }: BuildGoal,
  generation: Generation,
  oldIsWhole: boolean,
  { nowMs, rollbackKeptMs }: Moment,
): TenantRecord {
  const { generation: old, standby, wanted } = record
  const built = failureOf(record, generation) ? withFailure(record, generation, undefined) : record
  if (role !== 'active') return standby ? withStandby(built, { ...standby, generation }, nowMs) : built
  const next = {
    ...built,
    generation,
    damaged: undefined,
    wanted: wanted && sameShape(wanted, generation) ? null : wanted,
  }
  if (old === null) return next
  const replaced = oldIsWhole ? old : null
  const sparesCanary =
    standby?.role === 'canary' && sameModel(old, generation) && !sameModel(standby.shape, old)
  if (sameShape(old, generation) || sparesCanary) return drain(next, replaced, nowMs)
  const previous = { role: 'previous', shape: shapeOf(old), untilMs: nowMs + rollbackKeptMs } as const
  if (!record.damaged) return withStandby(next, { ...previous, generation: replaced }, nowMs)
  return withStandby(drain(next, replaced, nowMs), { ...previous, generation: null }, nowMs)
}

function swap(record: TenantRecord, standby: Standby, fleet: Fleet, moment: Moment): TenantRecord {
  const { generation: old } = record
  const { generation, role, shape } = standby
  if (old === null || generation === null || !hasRightRegions(generation, record, fleet)) {
    const cause = failureOf(record, shape)?.detail
    const state =
      cause === undefined ? 'is still being built; try again when it is whole.' : `cannot be built: ${cause}`
    throw new NearsideError('wrong_state', `The ${role} generation ${state}`)
  }
  const other: Standby = {
    role: role === 'canary' ? 'previous' : 'canary',
    shape: shapeOf(old),
    generation: record.damaged ? null : old,
    untilMs: moment.nowMs + moment.rollbackKeptMs,
  }
  const next = { ...record, generation, standby: other, wanted: null, damaged: undefined }
  return record.damaged ? drain(next, old, moment.nowMs) : next
}

export function afterPromotion(record: TenantRecord, fleet: Fleet, moment: Moment): TenantRecord {
  if (record.standby?.role === 'canary') return swap(record, record.standby, fleet, moment)
  const remedy = 'Build one with `nearside tenant set TENANT --model NAME --canary`.'
  throw new NearsideError('wrong_state', `The tenant has no canary to promote. ${remedy}`)
}

/** Undoes the last step: a change that is still being built, a canary, or a switch. */
export function afterRollback(record: TenantRecord, fleet: Fleet, moment: Moment): TenantRecord {
  const { generation, wanted, standby } = record
  if (generation && wanted && !sameShape(wanted, generation))
    return { ...record, wanted: null, failures: undefined }
  if (standby?.role === 'canary')
    return withStandby({ ...record, failures: undefined }, undefined, moment.nowMs)
  if (standby) return swap(record, standby, fleet, moment)
  const remedy = 'Use `nearside tenant set TENANT --model NAME`, which embeds it again.'
  throw new NearsideError('wrong_state', `The tenant has no previous generation to go back to. ${remedy}`)
}

/** For generations that cannot be kept current. A standby is then built again, from the vectors that it had. */
export function without(record: TenantRecord, ids: readonly string[]): TenantRecord {
  const { standby, draining } = record
  const lost = standby?.generation && ids.includes(standby.generation.id)
  return {
    ...record,
    standby: lost ? { ...standby, generation: null } : standby,
    draining: draining?.filter(({ generation }) => !ids.includes(generation.id)),
  }
}

export function afterDamage(record: TenantRecord, id: string): TenantRecord {
  return record.generation?.id === id ? { ...record, damaged: true } : without(record, [id])
}

/** Ends a standby whose time is up, and drops the replaced generations that no edge serves any more. */
export function afterExpiry(record: TenantRecord, served: ReadonlySet<string>, nowMs: number): TenantRecord {
  const expired = (record.standby?.untilMs ?? Infinity) <= nowMs
  const next = expired ? withStandby(record, undefined, nowMs) : record
  const unused = (next.draining ?? []).flatMap(({ generation: { id }, sinceMs }) =>
    served.has(id) || nowMs - sinceMs < DRAIN_MS_MIN ? [] : id,
  )
  return unused.length === 0 ? next : without(next, unused)
}

/** No generation but the active one, which is rebuilt, may stay in a region that the tenant has left. */
export function withinRegions(record: TenantRecord, fleet: Fleet): TenantRecord {
  const allowed = allowedRegions(record, fleet.regions)
  const narrow = (generation: Generation): Generation => ({
    ...generation,
    regions: generation.regions.filter((region) => allowed.includes(region)),
  })
  const { standby, draining } = record
  return {
    ...record,
    standby: standby && { ...standby, generation: standby.generation && narrow(standby.generation) },
    draining: draining?.map((each) => ({ ...each, generation: narrow(each.generation) })),
  }
}
