import fc from 'fast-check'
import { expect, it } from 'vitest'
import { decide } from '../../ingest/writing/decide.ts'
import { mayTakeOver } from '../../worker/replica/takeover.ts'

const RULES = { fleetRegions: ['apac', 'eu'], tenantRegions: ['apac', 'eu'], tenantIsConfined: false }

const upsert = (fields = {}) => ({ op: 'upsert', id: 'a', text: 'x', ...fields })

function replay(changes, rules = RULES) {
  let head = null
  const statuses = changes.map((change, at) => {
    const decision = decide(change, at + 1, head, rules)
    if (decision.action === 'commit') head = decision.head
    return decision.status
  })
  return { head, statuses }
}

it('ends on the highest version, in whatever order and however often versions come', () => {
  const changeOf = (version: number) =>
    version % 3 === 0
      ? { op: 'delete', id: 'a', version }
      : upsert({ version: String(version), title: `v${version}` })
  const property = fc.property(fc.array(fc.nat(12), { minLength: 1 }), (versions) => {
    const highest = Math.max(...versions)
    const { head } = replay(versions.map(changeOf))
    expect([Number(head.version), head.document?.title]).toEqual([highest, changeOf(highest).title])
  })
  fc.assert(property, { seed: 7 })
})

it('compares versions past 2^53 exactly', () => {
  const versions = ['9007199254740993', '9007199254740992', '09007199254740993']
  expect(replay(versions.map((version) => upsert({ version }))).statuses).toEqual([
    'applied',
    'stale',
    'unchanged',
  ])
})

it('keeps the stored version and regions when a change names none', () => {
  const { head } = replay([upsert({ version: 4, regions: ['eu'] }), upsert({ text: 'y' })])
  expect(head).toMatchObject({ version: 4, regions: ['eu'], position: 2 })
})

it('takes a backup without a version for older than any stored version', () => {
  const restored = [upsert({ text: 'old' }), { op: 'delete', id: 'a' }]
  const { head, statuses } = replay([upsert({ version: 9 }), ...restored], { ...RULES, restore: true })
  expect([statuses, head.position]).toEqual([['applied', 'stale', 'stale'], 1])
})

it('restores over a stored edit or delete only what has a higher version, unless told to overwrite', () => {
  const restoreOver = (stored, change, rules = {}) =>
    decide(change, 9, replay(stored).head, { ...RULES, restore: true, ...rules }).status
  const erase = { op: 'delete', id: 'a' }
  const cases = [
    [[upsert({ text: 'edited' })], upsert()],
    [[upsert(), erase], upsert()],
    [[erase], upsert({ version: 3 })],
    [[upsert({ version: 3 }), erase], upsert({ version: 3 })],
    [[upsert({ regions: ['eu'] })], upsert({ regions: ['eu', 'apac'] })],
    [[upsert()], erase],
  ]
  for (const [stored, change] of cases) {
    expect(restoreOver(stored, change)).toBe('stale')
    expect(restoreOver(stored, change, { overwrite: true })).toBe('applied')
  }
  expect(restoreOver([upsert({ version: 3 })], upsert({ version: 4 }))).toBe('applied')
  expect(restoreOver([upsert()], upsert())).toBe('unchanged')
})

it('publishes a redelivered change again, and skips one that has been overtaken', () => {
  const { head } = replay([upsert(), upsert({ text: 'y' })])
  expect([1, 2].map((position) => decide(upsert(), position, head, RULES).action)).toEqual([
    'skip',
    'republish',
  ])
})

it('leaves a document free to reach later regions only while nothing has limited it', () => {
  expect(replay([upsert()]).head.regions).toBeNull()
  expect(
    replay([upsert()], { ...RULES, tenantRegions: ['eu'], tenantIsConfined: true }).head.regions,
  ).toEqual(['eu'])
  const pinned = replay([upsert({ version: 1 }), upsert({ version: 1, regions: ['eu', 'apac'] })])
  expect([pinned.statuses[1], pinned.head.regions]).toEqual(['unchanged', ['apac', 'eu']])
})

it.each([
  ['auto', 1000, 499, false],
  ['auto', 1000, 500, true],
  ['auto', 101, 1, true],
  ['auto', 102, 1, false],
  ['auto', 3, 0, false],
  ['hold', 1, 1000, false],
  ['force', 1000, 0, true],
] as const)(
  'with takeover %s, an edge that holds %i and is offered %i switches: %s',
  (takeover, held, offered, expected) => {
    expect(mayTakeOver(takeover, held, offered)).toBe(expected)
  },
)
