import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { compileFilter } from '../../shared/shard/filter/match.ts'
import { MetadataIndex } from '../../shared/shard/filter/metadata-index.ts'
import { allOf } from '../../shared/shard/filter/validate.ts'
import { restoreFixture } from '../postings/stored-pieces.ts'

function slotsOf(set) {
  const slots = []
  set.forEach((slot) => void slots.push(slot))
  expect(set.size).toBe(slots.length)
  return slots
}

const MATCHERS = {
  compileFilter: (documents, filter) =>
    Object.keys(documents).filter((id) => compileFilter(filter)(documents[id])),
  MetadataIndex: (documents, filter) => {
    const ids = Object.keys(documents)
    const index = new MetadataIndex()
    for (const [slot, id] of ids.entries()) index.set(slot, documents[id])
    return slotsOf(index.match(filter)).map((slot) => ids[slot])
  },
}

describe.each(Object.entries(MATCHERS))('%s', (_, match) => {
  /** Each case is a filter and the one-letter ids that match it. */
  function check(documents, ...cases) {
    for (const [filter, ids] of cases)
      expect(match(documents, filter).join(''), JSON.stringify(filter)).toBe(ids)
  }

  it('never coerces a type', () => {
    check(
      {
        a: { bay: 42 },
        b: { bay: '42' },
        c: { bay: '042' },
        d: { bay: true },
        e: { bay: 'true' },
        f: { bay: 1 },
      },
      [{ bay: 42 }, 'a'],
      [{ bay: { $in: [42] } }, 'a'],
      [{ bay: '042' }, 'c'],
      [{ bay: true }, 'd'],
      [{ bay: { $gt: 0 } }, 'af'],
      [{ bay: { $lt: '5' } }, 'bc'],
      [{ bay: { $prefix: '4' } }, 'b'],
    )
  })

  it('tells missing from null and from empty', () => {
    check(
      { a: {}, b: { x: null }, c: { x: [] }, d: { x: {} }, e: { x: '' }, f: { x: 0 } },
      [{}, 'abcdef'],
      [{ x: null }, 'b'],
      [{ x: { $ne: null } }, 'acdef'],
      [{ x: { $exists: true } }, 'bcdef'],
      [{ x: { $exists: false } }, 'a'],
      [{ x: { $lte: 0 } }, 'f'],
      [{ x: { $prefix: '' } }, 'e'],
      [{ x: { $in: [] } }, ''],
      [{ x: { $nin: [0, ''] } }, 'abcd'],
    )
  })

  it('matches an array by any element, and negates that exactly', () => {
    check(
      { a: { n: [1, 9] }, b: { n: [[5]] }, c: { by: [{ name: 'Ada' }, { name: ['Bo'] }] } },
      [{ n: 9 }, 'a'],
      [{ n: { $ne: 9 } }, 'bc'],
      [{ n: { $gt: 2, $lt: 8 } }, 'ab'],
      [{ n: { $not: { $gt: 8 } } }, 'bc'],
      [{ 'by.name': 'Bo' }, 'c'],
      [{ 'n.0': 1 }, ''],
    )
  })

  it('reads a dotted path through nesting and through keys with dots', () => {
    check({ a: { x: { y: 1 } }, b: { 'x.y': 1 }, c: { x: 1 }, d: { xy: 1 } }, [{ 'x.y': 1 }, 'ab'])
  })

  it('treats the names of Object.prototype as plain keys', () => {
    check(
      { a: JSON.parse('{"__proto__": {"x": 1}, "constructor": "c"}'), b: { text: 'abc' } },
      [JSON.parse('{"__proto__": {"$exists": true}}'), 'a'],
      [{ '__proto__.x': 1 }, 'a'],
      [{ x: 1 }, ''],
      [{ constructor: { $exists: true } }, 'a'],
      [{ 'text.length': 3 }, ''],
    )
  })

  it('orders numbers of any sign and size, and dates as strings', () => {
    check(
      {
        a: { n: -1e300 },
        b: { n: -0.5 },
        c: { n: -0 },
        d: { n: 5e-324 },
        e: { n: 2 ** 53 },
        f: { n: '2024-03-01' },
      },
      [{ n: 0 }, 'c'],
      [{ n: { $lt: 0 } }, 'ab'],
      [{ n: { $gte: -0.5, $lt: 2 ** 53 } }, 'bcd'],
      [{ n: { $gt: '2024', $lte: '2024-03-01' } }, 'f'],
    )
  })

  it('measures distance over the globe', () => {
    const at = (lat, lon) => ({ at: { lat, lon } })
    const near = (lat, lon, km) => ({ at: { $near: { lat, lon, km } } })
    check(
      { a: at(51.5074, -0.1278), b: at(0, 179.95), c: at(89.99, 10), d: at('51.5', '-0.1') },
      // Paris is 343.6 km from London.
      [near(48.8566, 2.3522, 344), 'a'],
      [near(48.8566, 2.3522, 343), ''],
      [near(51.5074, -0.1278, 0), 'a'],
      [near(0, -179.95, 12), 'b'],
      [near(89.99, -170, 3), 'c'],
      [near(0, 0, 30_000), 'abc'],
    )
  })

  it('lets no filter widen a token’s', () => {
    const token = { team: 'red' }
    check(
      { a: { team: 'red' }, b: { team: 'blue' } },
      [allOf(token, { team: 'blue' }), ''],
      [allOf(token, { $or: [{}, { team: 'blue' }] }), 'a'],
      [allOf({ $and: [token] }, { $and: [{}] }), 'a'],
      [allOf(token, { $not: token }), ''],
      [allOf(token, undefined), 'a'],
    )
  })

  it('takes metadata nested as deeply as its size allows', () => {
    const lists = JSON.parse(`{"x":${'['.repeat(8000)}1${']'.repeat(8000)}}`)
    const objects = JSON.parse(`${'{"x":'.repeat(2500)}1${'}'.repeat(2500)}`)
    check({ a: lists, b: objects }, [{ x: 1 }, 'a'], [{ 'x.x': { $exists: true } }, 'b'])
  })
})

describe('MetadataIndex', () => {
  const key = fc.constantFrom('a', 'b', 'a.b', '__proto__', '')
  const text = fc.string({ unit: fc.constantFrom('a', 'b', '\0', '\uffff'), maxLength: 3 })
  const number = fc.oneof(
    fc.integer({ min: -2, max: 2 }),
    fc.double({ noNaN: true, noDefaultInfinity: true }),
  )
  const scalar = fc.oneof(text, number, fc.boolean(), fc.constant(null))
  const point = fc.record({
    lat: fc.double({ min: -90, max: 90, noNaN: true }),
    lon: fc.integer({ min: -180, max: 180 }),
  })
  const objectOf = (value) => fc.array(fc.tuple(key, value), { maxLength: 4 }).map(Object.fromEntries)
  const test = fc.oneof(
    fc.tuple(fc.constantFrom('$eq', '$ne'), scalar),
    fc.tuple(fc.constantFrom('$in', '$nin'), fc.array(scalar, { maxLength: 3 })),
    fc.tuple(fc.constantFrom('$lt', '$lte', '$gt', '$gte'), fc.oneof(text, number)),
    fc.tuple(fc.constant('$exists'), fc.boolean()),
    fc.tuple(fc.constant('$prefix'), text),
    fc.tuple(point, fc.nat(12_000)).map(([centre, km]) => ['$near', { ...centre, km }]),
  )
  const { value, filter } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      scalar,
      point,
      fc.array(tie('value'), { maxLength: 3 }),
      objectOf(tie('value')),
    ),
    filter: fc.oneof(
      { maxDepth: 2 },
      fc.tuple(key, test).map(([path, entry]) => ({ [path]: Object.fromEntries([entry]) })),
      fc.record({ $not: tie('filter') }),
      fc.record({ $or: fc.array(tie('filter'), { minLength: 1, maxLength: 3 }) }),
      fc.record({ $and: fc.array(tie('filter'), { minLength: 1, maxLength: 2 }) }),
    ),
  }))

  it('agrees with compileFilter through any writes and reloads', () => {
    const step = fc.tuple(fc.nat(70), fc.option(objectOf(value)), filter)
    const property = fc.property(fc.array(step, { size: 'medium' }), (steps) => {
      let index = new MetadataIndex()
      const documents = []
      for (const [slot, metadata, filter] of steps) {
        documents[slot] = metadata
        if (metadata) index.set(slot, metadata)
        else index.remove(slot)
        if (slot % 16 === 0) {
          const pieces = index.serialize()
          index = new MetadataIndex()
          for (const piece of pieces) index.restore(piece)
        }
        const matches = compileFilter(filter)
        expect(slotsOf(index.match(filter))).toEqual(
          documents.flatMap((one, slot) => (one && matches(one) ? slot : [])),
        )
      }
    })
    fc.assert(property, { seed: 5, numRuns: 100 })
  })

  it('reads wide ranges, but refuses hundreds of them in one filter', () => {
    const index = new MetadataIndex()
    for (let slot = 0; slot < 20_000; slot++) index.set(slot, { n: slot / 4, path: `/docs/${slot}` })
    expect(index.match({ n: { $gte: 100, $lt: 4000 } }).size).toBe(15_600)
    expect(index.match({ path: { $prefix: '/docs/1' } }).size).toBe(11_111)
    const ranges = (count) => ({ $or: Array.from({ length: count }, (_, n) => ({ n: { $gte: n } })) })
    expect(index.match(ranges(50)).size).toBe(20_000)
    expect(() => index.match(ranges(1000))).toThrow(expect.objectContaining({ code: 'limit_exceeded' }))
  })

  it('opens format 1', () => {
    const index = restoreFixture(new MetadataIndex(), 'filter/index-v1.json')
    const near = { at: { $near: { lat: 51, lon: 0, km: 100 } } }
    for (const filter of [{ shelf: 'x' }, { 'size.cm': { $lt: -1 } }, { tags: null }, near]) {
      expect(slotsOf(index.match(filter))).toEqual([2])
      expect(slotsOf(index.match({ $not: filter }))).toEqual([0])
    }
  })
})
