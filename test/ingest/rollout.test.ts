import { describe, expect, it } from 'vitest'
import {
  afterBuild,
  afterDamage,
  afterExpiry,
  afterFailure,
  afterPromotion,
  afterRequest,
  afterRollback,
  dueBuild,
  pendingBuilds,
  withinRegions,
} from '../../ingest/generations/rollout.ts'
import { liveGenerations } from '../../ingest/stores/tenants.ts'

const FLEET = { id: 'core', regions: ['apac', 'eu'] }
const MOMENT = { nowMs: 0, rollbackKeptMs: 60_000 }
const model = (name: string) => ({ name, fingerprint: name, pooling: 'mean', dimension: 2 })
const FIRST = { id: 'a1', model: model('a'), shards: 1, regions: FLEET.regions }
const TENANT = { tenant: 't', coreId: 'core', regions: null, generation: FIRST, wanted: null, leftovers: [] }

const ask = (record, update) => afterRequest(record, update, FIRST, 0)
const live = (record) => liveGenerations(record).map(({ id }) => id)

/** Builds what is due. Its id is its model and shard count. */
function build(record, suffix = '') {
  const goal = dueBuild(record, FLEET, 0)
  const id = `${goal.shape.model.name}${goal.shape.shards}${suffix}`
  return afterBuild(record, goal, { ...goal.shape, id, regions: FLEET.regions }, true, MOMENT)
}

describe('a replaced generation', () => {
  const changed = build(ask(TENANT, { model: model('b') }))

  it('can be rolled back to until its time is up, and then lasts while an edge serves it', () => {
    expect(afterExpiry(changed, new Set(), 59_999)).toBe(changed)
    const expired = afterExpiry(changed, new Set(), 60_000)
    expect(() => afterRollback(expired, FLEET, MOMENT)).toThrow('no previous generation')
    expect(live(afterExpiry(expired, new Set(['a1']), 1e9))).toEqual(['b1', 'a1'])
    expect(live(afterExpiry(expired, new Set(['b1']), 1e9))).toEqual(['b1'])
  })

  it('is still the one to roll back to after a repair', () => {
    const repaired = build(afterDamage(changed, 'b1'), '-new')
    expect(afterRollback(repaired, FLEET, MOMENT).generation.id).toBe('a1')
  })

  it('is not switched away from again by a rollback that is sent twice', () => {
    const once = afterRollback(changed, FLEET, MOMENT)
    expect(afterPromotion(once, FLEET, MOMENT).generation.id).toBe('b1')
    expect(afterRollback(once, FLEET, MOMENT).generation.id).toBe('a1')
  })

  it('is built again before a rollback if it was damaged, or lacks a region', () => {
    const narrowed = withinRegions({ ...changed, regions: ['eu'] }, FLEET)
    for (const record of [afterDamage(changed, 'a1'), { ...narrowed, regions: null }]) {
      expect(() => afterRollback(record, FLEET, MOMENT)).toThrow('still being built')
      expect(afterRollback(build(record, '-new'), FLEET, MOMENT).generation.id).toBe('a1-new')
    }
  })
})

describe('a canary', () => {
  const tried = build(ask(TENANT, { model: model('b'), canary: true }))

  it('is built once, never expires, and outlasts a change of shards', () => {
    expect(pendingBuilds(ask(tried, { model: model('b'), canary: true }), FLEET)).toEqual([])
    expect(afterExpiry(tried, new Set(), 1e12)).toBe(tried)
    const spread = build(ask(tried, { shards: 4 }))
    expect([spread.generation.id, spread.standby.generation.id]).toEqual(['a4', 'b1'])
  })

  it('must differ from the active generation', () => {
    expect(() => ask(TENANT, { model: model('a'), canary: true })).toThrow('a canary needs another')
  })
})

describe('a change of model that keeps failing', () => {
  const asked = ask(TENANT, { model: model('b') })
  const failed = afterFailure(asked, asked.wanted, 'no such folder', 0)

  it('waits longer each time', () => {
    const again = afterFailure(failed, asked.wanted, 'no such folder', 0)
    expect([failed, again].map((record) => dueBuild(record, FLEET, 1000)?.shape)).toEqual([
      asked.wanted,
      undefined,
    ])
  })

  it('holds up no repair, and is cancelled by a rollback', () => {
    const repaired = build(afterDamage(failed, 'a1'), '-new')
    expect([repaired.generation.id, repaired.wanted]).toEqual(['a1-new', asked.wanted])
    expect(pendingBuilds(afterRollback(repaired, FLEET, MOMENT), FLEET)).toEqual([])
  })
})
