import fc from 'fast-check'
import { expect, test } from 'vitest'
import { near, randomVector, seededRandom } from '../harness/vectors.ts'
import { documentOf, ShardPair, settle, THROUGH_GRAPH, times } from './setup.ts'

const id = fc.constantFrom('a', 'b', 'c', 'd', 'e', 'f', 'g', '', '茶', '\ud800', '\udc00', 'a\0')
const shelf = fc.constantFrom('x', 'y', 'z')
const step = fc.oneof(
  { weight: 5, arbitrary: fc.record({ op: fc.constant('stage'), id, shelf, chunks: fc.nat(60) }) },
  { weight: 5, arbitrary: fc.record({ op: fc.constant('commit'), pick: fc.nat() }) },
  fc.record({ op: fc.constant('abort'), pick: fc.nat() }),
  { weight: 2, arbitrary: fc.record({ op: fc.constant('delete'), id }) },
  fc.record({ op: fc.constantFrom('maintain', 'tidy', 'settle', 'reload') }),
)

test('behaves like its plain twin under any order of writes, maintenance and reloads', async () => {
  const scenario = fc.record({
    dimension: fc.constantFrom(2, 7, 16, 33, 384, 1000),
    seed: fc.integer(),
    steps: fc.array(step, { minLength: 20, maxLength: 60 }),
  })
  const property = fc.asyncProperty(scenario, async ({ dimension, seed, steps }) => {
    const random = seededRandom(seed)
    const boilerplate = randomVector(random, dimension)
    const draw = () => (random() < 0.3 ? near(random, boilerplate, 0.05) : randomVector(random, dimension))
    const pair = new ShardPair(dimension)
    const staged = []

    for (const [index, step] of steps.entries()) {
      if (step.op === 'stage') {
        const document = documentOf(step.id, times(step.chunks, draw), { shelf: step.shelf }, `all v${index}`)
        const handle = pair.shard.stage(step.id)
        for (const chunk of document.chunks) handle.add(chunk)
        staged.push({ document, handle })
      } else if ((step.op === 'commit' || step.op === 'abort') && staged.length > 0) {
        const [{ document, handle }] = staged.splice(step.pick % staged.length, 1)
        if (step.op === 'abort') handle.abort()
        else {
          handle.commit(document.metadata)
          pair.twin.upsert(document)
        }
      } else if (step.op === 'delete') expect(pair.shard.delete(step.id)).toBe(pair.twin.delete(step.id))
      else if (step.op === 'maintain') pair.shard.maintain()
      else if (step.op === 'tidy') pair.shard.maintain({ thorough: false })
      else if (step.op === 'settle') settle(pair.shard)
      else if (step.op === 'reload' && staged.length === 0) await pair.reload()

      const query = {
        vector: draw(),
        text: 'all',
        depth: 1 + Math.floor(random() * 12),
        filter: random() < 0.5 ? { shelf: 'x' } : undefined,
        maxPerDocument: random() < 0.5 ? 2 : undefined,
      }
      const truth = pair.twin.search(query)
      const everything = pair.twin.search({ ...query, depth: 10_000, maxPerDocument: undefined })
      const scores = new Map(everything.map((hit) => [`${hit.chunk} ${hit.documentId}`, hit.score]))
      // A beam as wide as the shard must reach every node.
      for (const effort of [{}, { ...THROUGH_GRAPH, efSearch: 4000 }]) {
        const { vector, keyword } = pair.shard.search(query, effort)
        const keys = vector.map((hit) => `${hit.chunk} ${hit.documentId}`)
        expect(new Set(keys).size).toBe(truth.length)
        const errors = vector.flatMap((hit, rank) => [
          hit.score - truth[rank].score,
          hit.score - scores.get(keys[rank]),
        ])
        expect(Math.max(0, ...errors.map(Math.abs))).toBeLessThan(2e-4)
        expect(keyword.filter((hit) => scores.has(`${hit.chunk} ${hit.documentId}`))).toHaveLength(
          truth.length,
        )
      }
      const documents = [...pair.twin.documents.values()]
      expect(pair.shard.documentCount).toBe(documents.length)
      expect(pair.shard.chunkCount).toBe(documents.flatMap((document) => document.chunks).length)
    }
  })
  await fc.assert(property, { seed: 2, numRuns: 60 })
})
