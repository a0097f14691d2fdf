// Filters, prefixes and highlights as a client sees them, on a real stack.
import { afterAll, describe, expect, it } from 'vitest'
import { SEARCH_MODES } from '../../shared/wire/search.ts'
import { call, startTestStack } from '../harness/stack.ts'

const stack = await startTestStack({ regions: ['eu'] })
afterAll(() => stack.close())

const tenant = await stack.tenant('garden')
const { writeToken } = await tenant.write(
  ...[
    ['a', 'Fern care in winter', { shelf: 'x', bay: 42, tags: ['shade'], at: { lat: 52.52, lon: 13.4 } }],
    ['b', 'Fern watering', { shelf: 'y', bay: '42', tags: ['shade', 'damp'], at: { lat: 48.85, lon: 2.35 } }],
    ['c', 'Propagation of a fern', { bay: '042', grower: { name: 'Škoda' } }],
  ].map(([id, text, metadata]) => ({ op: 'upsert', id, text, metadata })),
)

describe.each(SEARCH_MODES)('%s search', (mode) => {
  it.each([
    [{ shelf: 'x' }, 'a'],
    [{ bay: 42 }, 'a'],
    [{ bay: { $in: [42] } }, 'a'],
    [{ bay: '042' }, 'c'],
    [{ bay: { $gte: 40, $lt: 50 } }, 'a'],
    [{ tags: { $ne: 'damp' } }, 'ac'],
    [{ $or: [{ shelf: { $exists: false } }, { tags: 'damp' }] }, 'bc'],
    [{ 'grower.name': { $prefix: 'Šk' } }, 'c'],
    [{ at: { $near: { lat: 52.4, lon: 13.06, km: 50 } } }, 'a'],
    [{ shelf: { $in: [] } }, ''],
  ])('obeys %j', async (filter, expected) => {
    expect((await tenant.find('fern watering', { mode, filter })).sort().join('')).toBe(expected)
  })

  it('keeps to the token’s filter, whatever the request asks', async () => {
    const token = await stack.token('garden', ['query'], { filter: { shelf: 'x' } })
    const found = async (filter) => {
      const request = { query: 'fern watering', mode, filter, writeToken, budgetMs: 60_000 }
      const { body } = await call(`${stack.addresses.edges.eu}/v1/search`, token, request)
      return body.candidates.map((candidate) => candidate.documentId)
    }
    // The same search without the token's filter comes first, so that a cache could leak it.
    expect(await tenant.find('fern watering', { mode })).toHaveLength(3)
    expect(await found(undefined)).toEqual(['a'])
    expect(await found({ shelf: 'y' })).toEqual([])
    expect(await found({ $or: [{ shelf: 'y' }, { $not: { shelf: 'y' } }] })).toEqual(['a'])
  })
})

it('refuses an unknown operator, naming its place', async () => {
  const { status, body } = await tenant.search({ query: 'fern', filter: { shelf: { $regex: 'x' } } })
  expect([status, body.code]).toEqual([400, 'invalid_filter'])
  expect(body.detail).toContain('filter.shelf.$regex')
})

it.each(['keyword', 'hybrid'])('completes and highlights a word in %s search', async (mode) => {
  for (const query of ['pr', 'propag', 'propagati']) {
    const { body } = await tenant.search({ query, mode, prefix: true, highlight: true })
    expect(body.candidates[0]).toMatchObject({ documentId: 'c', highlights: [{ start: 0, end: 11 }] })
  }
})
