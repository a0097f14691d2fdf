import { describe, expect, test } from 'vitest'
import { loadShardKernel } from '../../node/shard-kernel.ts'
import { quantize } from '../../shared/shard/sq8.ts'
import { VectorIndex } from '../../shared/shard/vector-index.ts'
import { axis, clusteredVectors, near, randomVector, seededRandom } from '../harness/vectors.ts'
import { documentOf, ShardPair, settle, THROUGH_GRAPH, times } from './setup.ts'

const DIMENSION = 64
/** A narrow beam shows damage to the graph that the default would hide. */
const NARROW = { efSearch: 40, margin: 0 }

function idsOf(pair, vector, depth) {
  return pair.shard
    .search({ vector, depth }, { ...THROUGH_GRAPH, ...NARROW })
    .vector.map((hit) => hit.documentId)
}

test.each([3, 20, 384])('finds the nearest vectors in %i dimensions', (dimension) => {
  const draw = clusteredVectors(1, dimension, 30)
  const pair = new ShardPair(dimension)
  for (let id = 0; id < 3000; id++) pair.put(id, draw())
  expect(pair.recall(times(40, draw))).toBeGreaterThan(0.98)
})

test('the margin widens the beam among near-ties', () => {
  const random = seededRandom(9)
  const draw = () => randomVector(random, DIMENSION)
  const pair = new ShardPair(DIMENSION)
  for (let id = 0; id < 3000; id++) pair.put(id, draw())
  const queries = times(30, draw)
  expect(pair.recall(queries, { efSearch: 10, margin: 0 })).toBeLessThan(0.8)
  expect(pair.recall(queries, { efSearch: 10 })).toBeGreaterThan(0.95)
})

describe.each([
  ['before maintenance', () => {}],
  ['after maintenance', settle],
])('%s', (_, maintain) => {
  test('deletes do not end the search', () => {
    const random = seededRandom(2)
    const pair = new ShardPair(DIMENSION)
    const vectors = times(400, () => randomVector(random, DIMENSION))
    for (const [id, vector] of vectors.entries()) pair.put(id, vector)
    // Twenty disjoint sets of survivors: whichever node is the entry, it is deleted in nineteen.
    for (let round = 0; round < 20; round++) {
      const copy = new ShardPair(DIMENSION)
      for (const [id, vector] of vectors.entries()) copy.put(id, vector)
      const ranked = pair.twin.search({ vector: vectors[0], depth: 400 }).map((hit) => hit.documentId)
      for (const id of ranked.toSpliced(round * 20, 20)) copy.delete(id)
      maintain(copy.shard)
      expect(idsOf(copy, vectors[0], 10)).toEqual(ranked.slice(round * 20, round * 20 + 10))
    }

    for (const id of vectors.keys()) pair.delete(id)
    maintain(pair.shard)
    expect(idsOf(pair, vectors[0], 10)).toEqual([])
    pair.put('only', vectors[7])
    expect(idsOf(pair, vectors[0], 10)).toEqual(['only'])
  })

  test.each([0, 150, 300])('an outlier inserted as number %i stays reachable', (position) => {
    const random = seededRandom(position)
    const draw = () => near(random, axis(DIMENSION, 0), 0.3)
    const pair = new ShardPair(DIMENSION)
    const outlier = axis(DIMENSION, 1)
    for (let id = 0; id <= 300; id++) pair.put(id, id === position ? outlier : draw())
    expect(idsOf(pair, outlier, 1)).toEqual([String(position)])
    for (let id = 0; id <= 300; id++) {
      if (id !== position) pair.put(id, draw())
      maintain(pair.shard)
      expect(idsOf(pair, outlier, 1)).toEqual([String(position)])
    }
  })

  test('the survivors of a mass delete are all found', () => {
    const draw = clusteredVectors(3, DIMENSION, 20)
    const pair = new ShardPair(DIMENSION)
    for (let id = 0; id < 5000; id++) pair.put(id, draw())
    for (let id = 0; id < 5000; id++) if (id % 10 !== 0) pair.delete(id)
    maintain(pair.shard)
    expect(pair.recall(times(40, draw), NARROW)).toBeGreaterThan(0.98)
  })
})

test.each([
  ['identical', 0],
  ['near-identical', 0.05],
  ['templated', 0.25],
])('a crowd of %s vectors hides neither its members nor the others', (_, spread) => {
  const random = seededRandom(4)
  const draw = clusteredVectors(4, DIMENSION, 20)
  const boilerplate = draw()
  const pair = new ShardPair(DIMENSION)
  const fill = () => {
    for (let id = 0; id < 4500; id++) {
      pair.put(id, id % 3 === 0 ? draw() : near(random, boilerplate, spread), { rare: id % 20 === 1 })
    }
  }
  const check = () => {
    expect(pair.recall(times(30, draw))).toBeGreaterThan(0.97)
    const nearby = times(20, () => near(random, boilerplate, 1))
    expect(pair.recall(nearby)).toBeGreaterThan(0.95)
    expect(pair.recall(nearby, { filter: { rare: true } })).toBeGreaterThan(0.95)
  }
  fill()
  check()
  fill()
  check()
})

test('a hub that is nearest to everything leaves no node unreachable', () => {
  const random = seededRandom(5)
  const pair = new ShardPair(DIMENSION)
  const vectors = [axis(DIMENSION, 0), ...times(500, () => near(random, axis(DIMENSION, 0), 0.6))]
  for (const [id, vector] of vectors.entries()) pair.put(id, vector)
  const lost = vectors.filter((vector, id) => idsOf(pair, vector, 1)[0] !== String(id))
  expect(lost).toHaveLength(0)
})

test('five replacements of everything, with no pause for maintenance, cost neither recall nor memory', () => {
  const draw = clusteredVectors(6, DIMENSION, 10)
  const churned = new ShardPair(DIMENSION)
  for (let write = 0; write < 6 * 4000; write++) churned.put(write % 4000, draw())
  const fresh = new ShardPair(DIMENSION)
  for (const document of churned.twin.documents.values()) fresh.upsert(document)

  const queries = times(200, draw)
  expect(churned.recall(queries, NARROW)).toBeGreaterThan(fresh.recall(queries, NARROW) - 0.01)
  expect(churned.shard.bytes).toBeLessThan(fresh.shard.bytes * 1.2)
})

test('maintenance between writes sweeps for many deletes at once, and leaves the rest to a thorough one', () => {
  const draw = clusteredVectors(7, DIMENSION, 10)
  const index = new VectorIndex(loadShardKernel(), DIMENSION)
  const put = (slot) => {
    index.add(slot, quantize(draw()))
    index.reveal(slot)
  }
  times(5000, put)
  const sweptAfter = []
  for (let slot = 0; slot < 70; slot++) {
    index.remove(slot)
    put(slot)
    if (index.maintain(false)) sweptAfter.push(slot + 1)
    while (index.maintain(false));
  }
  // One node in 256 is twenty of these.
  expect(sweptAfter).toEqual([20, 40, 60])
  expect(index.maintain(true)).toBe(true)
})

describe('filters', () => {
  const draw = clusteredVectors(7, DIMENSION, 40)
  const pair = new ShardPair(DIMENSION)
  for (let id = 0; id < 8000; id++) {
    const vector = draw()
    pair.put(id, vector, { lot: ((id * 3571) % 8000) / 8000, lean: vector[0] })
  }
  const leans = [...pair.twin.documents.values()].map(({ metadata }) => metadata.lean).sort((a, b) => a - b)

  test.each([0.5, 0.05, 0.005, 0.0005])('keep recall and length when %f of the chunks match', (share) => {
    const filters = [{ lot: { $lt: share } }, { lean: { $lt: leans[share * leans.length] } }]
    // These queries lean the other way than the second filter.
    const queries = times(60, draw).filter((vector) => vector[0] > 0)
    for (const filter of filters) {
      expect(pair.recall(queries, { filter })).toBeGreaterThan(0.95)
      for (const vector of queries) {
        const query = { vector, filter, depth: 10 }
        expect(pair.shard.search(query).vector).toHaveLength(pair.twin.search(query).length)
      }
    }
  })
})

test('a long document that fills the beam gives way to others', () => {
  const random = seededRandom(8)
  const topic = randomVector(random, DIMENSION)
  const pair = new ShardPair(DIMENSION)
  pair.upsert(
    documentOf(
      'long',
      times(5000, () => near(random, topic, 0.5)),
    ),
  )
  for (let id = 0; id < 50; id++) pair.put(id, randomVector(random, DIMENSION))
  const query = { vector: topic, depth: 20, maxPerDocument: 3 }
  const ids = (hits) => hits.map((hit) => hit.documentId)
  for (const effort of [{}, THROUGH_GRAPH]) {
    expect(ids(pair.shard.search(query, effort).vector)).toEqual(ids(pair.twin.search(query)))
  }
})
