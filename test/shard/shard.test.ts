import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { loadShardKernel } from '../../node/shard-kernel.ts'
import { quantize, Shard } from '../../shared/shard/index.ts'
import { axis, dot, near, randomVector, seededRandom } from '../harness/vectors.ts'
import { documentOf, modelOf, settle, times } from './setup.ts'

const DIMENSION = 32
const random = seededRandom(1)
const KETTLE = axis(DIMENSION, 0)
const BICYCLE = axis(DIMENSION, 1)

const newShard = () => Shard.create(loadShardKernel(), modelOf(DIMENSION))
const withCode = (code) => expect.objectContaining({ code })

function found(shard, query) {
  const { vector, keyword } = shard.search({ depth: 10, ...query })
  const names = (hits) => hits.map((hit) => `${hit.documentId}#${hit.chunk}`).sort()
  return { vector: names(vector), keyword: names(keyword) }
}

describe('filters', () => {
  test('apply during the search, not after it', () => {
    const shard = newShard()
    for (let id = 0; id < 2000; id++) {
      shard.upsert(documentOf(`k${id}`, [near(random, KETTLE, 0.5)], { owner: 'big' }, 'kettle note'))
    }
    for (const id of 'abc')
      shard.upsert(documentOf(id, [near(random, BICYCLE, 0.5)], { owner: 'small' }, 'bicycle note'))
    const bicycles = ['a#0', 'b#0', 'c#0']
    const query = { vector: KETTLE, text: 'kettle note', filter: { owner: 'small' }, depth: 3 }
    expect(found(shard, query)).toEqual({ vector: bicycles, keyword: bicycles })
  })

  test('bind both legs, and follow a replaced document', () => {
    const shard = newShard()
    shard.upsert(documentOf('a', [KETTLE], { shelf: 'x' }, 'fern care'))
    shard.upsert(documentOf('b', [BICYCLE], { shelf: 'y' }, 'fern watering'))
    const query = { vector: BICYCLE, text: 'fern watering', filter: { shelf: 'x' } }
    expect(found(shard, query)).toEqual({ vector: ['a#0'], keyword: ['a#0'] })
    shard.upsert(documentOf('a', [KETTLE], {}, 'fern care'))
    expect(found(shard, query)).toEqual({ vector: [], keyword: [] })
  })
})

describe('writes', () => {
  test('a shorter version leaves nothing of the longer one, and appears only at its commit', () => {
    const shard = newShard()
    const texts = ['toast', 'butter', 'tea', 'marmalade']
    shard.upsert({
      id: 'd',
      chunks: texts.map((text, index) => ({ text, vector: quantize(axis(DIMENSION, index)) })),
    })
    const query = { vector: axis(DIMENSION, 3), text: 'marmalade' }
    const staged = shard.stage('d')
    staged.add({ vector: quantize(KETTLE), text: 'porridge' })
    expect(found(shard, query)).toEqual({ vector: ['d#0', 'd#1', 'd#2', 'd#3'], keyword: ['d#3'] })
    expect(found(shard, { text: 'porridge' }).keyword).toEqual([])
    staged.commit({})
    expect(found(shard, query)).toEqual({ vector: ['d#0'], keyword: [] })
    expect(found(shard, { text: 'porridge' }).keyword).toEqual(['d#0'])
  })

  test('a document may have no chunks', () => {
    const shard = newShard()
    shard.upsert(documentOf('d', [KETTLE]))
    shard.upsert(documentOf('d', []))
    expect([shard.has('d'), shard.documentCount, shard.chunkCount]).toEqual([true, 1, 0])
    expect([shard.delete('d'), shard.delete('d'), shard.has('d')]).toEqual([true, false, false])
  })

  test.each([
    ['model_mismatch', quantize(axis(DIMENSION + 1, 0))],
    ['invalid_request', { codes: new Int8Array(DIMENSION), scale: Number.NaN }],
  ])('a bad vector is refused as %s, and the earlier version stays', (code, vector) => {
    const shard = newShard()
    shard.upsert(documentOf('d', [KETTLE], {}, 'old'))
    const chunks = [quantize(BICYCLE), vector].map((vector) => ({ vector, text: 'new' }))
    expect(() => shard.upsert({ id: 'd', chunks })).toThrow(withCode(code))
    expect(found(shard, { vector: BICYCLE, text: 'old new' })).toEqual({ vector: ['d#0'], keyword: ['d#0'] })
    expect([...shard.serialize()]).toHaveLength(1)
  })

  test('any id comes back as it went in', () => {
    const anyId = fc.array(fc.nat(0xffff), { maxLength: 8 }).map((units) => String.fromCharCode(...units))
    const property = fc.property(fc.uniqueArray(anyId, { maxLength: 200, size: 'max' }), (ids) => {
      const shard = newShard()
      for (const id of ids) shard.upsert(documentOf(id, [KETTLE]))
      const kept = ids.filter((id, index) => index % 4 === 0 || !shard.delete(id))
      expect(ids.filter((id) => shard.has(id))).toEqual(kept)
      expect(found(shard, { vector: KETTLE, depth: 200 }).vector).toEqual(kept.map((id) => `${id}#0`).sort())
    })
    fc.assert(property, { seed: 1, numRuns: 30 })
  })

  test('a finished stage and a disposed shard refuse further use', () => {
    const shard = newShard()
    const [committed, pending] = [shard.stage('a'), shard.stage('b')]
    committed.commit({})
    committed.abort()
    expect(shard.has('a')).toBe(true)
    expect(() => committed.commit({})).toThrow(/after its commit/)
    shard.dispose()
    shard.dispose()
    expect(() => pending.commit({})).toThrow(/disposal/)
    pending.abort()
    expect(() => shard.search({ text: 'a', depth: 1 })).toThrow(/disposal/)
    expect(shard.bytes).toBe(0)
  })
})

test.each([
  ['model_mismatch', { vector: axis(DIMENSION - 1, 0) }],
  ['invalid_request', { vector: new Float32Array(DIMENSION).fill(Number.NaN) }],
  ['invalid_request', { depth: 0 }],
  ['invalid_request', { maxPerDocument: 0.5 }],
  ['invalid_filter', { filter: { shelf: { $like: 'x' } } }],
])('a bad query is refused as %s (%#)', (code, query) => {
  expect(() => newShard().search({ vector: KETTLE, depth: 1, ...query })).toThrow(withCode(code))
})

test.each([{ efSearch: 0 }, { margin: -1 }, { margin: Number.NaN }])('the effort %o is refused', (effort) => {
  expect(() => newShard().search({ vector: KETTLE, depth: 1 }, effort)).toThrow(withCode('invalid_request'))
})

describe('arithmetic', () => {
  test('quantizing keeps direction and length', () => {
    const vector = randomVector(random, 384)
    const { codes, scale } = quantize(vector)
    expect(dot(vector, codes) * scale).toBeGreaterThan(0.9999)
    expect(dot(codes, codes) * scale * scale).toBeCloseTo(1, 5)
    expect(quantize(new Float32Array(3))).toEqual({ codes: new Int8Array(3), scale: 0 })
    expect(() => quantize(Float32Array.of(1, Number.NaN))).toThrow(withCode('invalid_request'))
  })

  test.each([1, 15, 4096, 20_000])(
    'the largest possible sum does not overflow in %i dimensions',
    (dimension) => {
      const shard = Shard.create(loadShardKernel(), modelOf(dimension))
      const flat = new Float32Array(dimension).fill(dimension ** -0.5)
      shard.upsert(documentOf('d', [flat, flat.map((value) => -value), new Float32Array(dimension)]))
      const scores = shard.search({ vector: flat, depth: 3 }).vector.map((hit) => hit.score)
      expect(scores).toEqual([expect.closeTo(1, 2), 0, expect.closeTo(-1, 2)])
    },
  )
})

describe('memory', () => {
  const model = modelOf(384)
  const filled = (kernel, count, prefix = '') => {
    const shard = Shard.create(kernel, model)
    const vectors = times(count, () => randomVector(random, 384))
    for (const [id, vector] of vectors.entries()) shard.upsert(documentOf(`${prefix}${id}`, [vector]))
    settle(shard)
    return { shard, vectors }
  }

  test('500 tiny shards stay small, and apart though they share an instance', () => {
    const kernel = loadShardKernel()
    const tenants = times(500, (tenant) => filled(kernel, 10, `${tenant}/`))
    for (const [tenant, { shard, vectors }] of tenants.entries()) {
      expect(shard.bytes).toBeLessThan(20_000)
      const [hit] = shard.search({ vector: vectors[3], depth: 1 }).vector
      expect(hit).toEqual({ documentId: `${tenant}/3`, chunk: 0, score: expect.closeTo(1, 3) })
    }
  })

  test('the memory of a disposed shard serves the next, or is trimmed', async () => {
    const kernel = loadShardKernel()
    const [first, second] = [filled(kernel, 1200), filled(kernel, 1000)]
    const parts = [...second.shard.serialize()]
    first.shard.dispose()
    expect(kernel.idleBytes).toBeGreaterThan(1200 * 512)
    const loaded = await Shard.load(kernel, parts, model)
    expect(kernel.idleBytes).toBe(0)
    const query = { vector: first.vectors[1100], depth: 1200 }
    expect(loaded.search(query)).toEqual(second.shard.search(query))

    loaded.dispose()
    second.shard.dispose()
    const both = kernel.idleBytes
    kernel.trim(both - 1)
    expect(kernel.idleBytes).toBeGreaterThan(both / 2)
    expect(kernel.idleBytes).toBeLessThan(both)
    kernel.trim(0)
    expect(kernel.idleBytes).toBe(0)
  })

  test('deleting most documents gives memory back', () => {
    const { shard, vectors } = filled(loadShardKernel(), 3000)
    const before = shard.bytes
    for (let id = 0; id < 3000; id++) if (id % 5 !== 0) shard.delete(String(id))
    settle(shard)
    expect(shard.bytes).toBeLessThan(before * 0.4)
    expect(found(shard, { vector: vectors[2995], depth: 1 }).vector).toEqual(['2995#0'])
  })
})
