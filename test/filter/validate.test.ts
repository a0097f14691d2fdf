import { describe, expect, it } from 'vitest'
import { validateFilter } from '../../shared/shard/filter/validate.ts'
import { DEFAULT_LIMITS } from '../../shared/wire/limits.ts'

const validating = (filter) => () => validateFilter(filter, DEFAULT_LIMITS)
const refusal = (code, words) => expect.objectContaining({ code, message: expect.stringContaining(words) })
const nested = (depth, inner) =>
  Array.from({ length: depth - 1 }).reduce((filter) => ({ $not: filter }), inner)

describe('validateFilter', () => {
  it.each([
    [{ shelf: { $regex: 'x' } }, 'filter.shelf.$regex'],
    [{ $nor: [{}] }, 'filter.$nor'],
    [{ $eq: 1 }, 'filter.$eq'],
    [{ $or: [{ a: 1 }, { b: { $in: [1, {}] } }] }, 'filter.$or[1].b.$in[1]'],
    [{ $or: [] }, 'filter.$or'],
    [{ $and: { a: 1 } }, 'filter.$and'],
    [{ $not: [{ a: 1 }] }, 'filter.$not'],
    [{ tags: ['a'] }, 'filter.tags'],
    [{ author: { name: 'Ada' } }, 'filter.author.name'],
    [{ author: { constructor: 1 } }, 'filter.author.constructor'],
    [{ a: {} }, 'filter.a'],
    [{ a: { $nin: 'x' } }, 'filter.a.$nin'],
    [{ a: { $lt: true } }, 'filter.a.$lt'],
    [JSON.parse('{"a": {"$ne": 1e999}}'), 'filter.a.$ne'],
    [{ a: { $exists: 1 } }, 'filter.a.$exists'],
    [{ a: { $prefix: 4 } }, 'filter.a.$prefix'],
    [{ a: { $near: { lat: 91, lon: 0, km: 1 } } }, 'filter.a.$near'],
    [{ a: { $near: { lat: 0, lon: 0, miles: 1 } } }, 'filter.a.$near'],
    [{ a: { $near: { lat: 0, lon: 0, km: -1 } } }, 'filter.a.$near'],
    [null, 'filter'],
  ])('refuses %j, naming the place', (filter, place) => {
    expect(validating(filter)).toThrow(refusal('invalid_filter', `"${place}"`))
  })

  it('takes the largest exact number, and says how to send a larger one', () => {
    expect(validating({ a: Number.MAX_SAFE_INTEGER, b: { $gt: -Number.MAX_SAFE_INTEGER } })).not.toThrow()
    for (const test of [2 ** 53, { $ne: -(2 ** 63) }, { $nin: [1, 2 ** 64] }, { $not: { $gte: 1e18 } }])
      expect(validating({ a: test })).toThrow(refusal('invalid_filter', 'as a string, in quotes'))
  })

  it('compares a measurement beyond 64 bits by size, and never for equality', () => {
    expect(validating({ a: { $gt: -1e30, $lte: 6.02e23 } })).not.toThrow()
    for (const test of [6.02e23, { $nin: [6.02e23] }, { $gte: 2 ** 100 }])
      expect(validating({ a: test })).toThrow(refusal('invalid_filter', 'as a string, in quotes'))
  })

  it('takes a depth of 8, and no more', () => {
    expect(validating(nested(8, { a: { $gt: 1 } }))).not.toThrow()
    for (const filter of [nested(9, { a: 1 }), nested(50_000, {}), { a: nested(50_000, 1) }]) {
      expect(validating(filter)).toThrow(refusal('limit_exceeded', 'filterDepthMax'))
    }
  })

  it('takes 1,000 values in all, and no more', () => {
    const thousand = { a: { $in: Array(999).fill(1) }, b: 2 }
    expect(validating(thousand)).not.toThrow()
    for (const filter of [{ ...thousand, c: 3 }, { $or: Array(1001).fill({}) }]) {
      expect(validating(filter)).toThrow(refusal('limit_exceeded', 'filterValuesMax'))
    }
  })

  it('takes a path of 256 characters, and no more', () => {
    expect(validating({ ['k'.repeat(256)]: 1 })).not.toThrow()
    expect(validating({ ['k'.repeat(257)]: 1 })).toThrow(refusal('limit_exceeded', '256'))
  })
})
