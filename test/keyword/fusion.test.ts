import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { fuse, toShardQuery } from '../../shared/shard/fusion.ts'

/** `leg({ a0: 0.9 })` is chunk 0 of document `a`, scoring 0.9. */
const leg = (scores) =>
  Object.entries(scores).map(([id, score]) => ({ documentId: id[0], chunk: Number(id.slice(1)), score }))
const ids = (hits) => hits.map((hit) => `${hit.documentId}${hit.chunk}`).join(' ')

/** What a shard does with a query: its best chunks, within the cap and the depth. */
function answer(hits, { depth, maxPerDocument }) {
  const taken = new Map()
  return hits
    .toSorted((a, b) => b.score - a.score)
    .filter(
      ({ documentId }) =>
        taken.set(documentId, (taken.get(documentId) ?? 0) + 1).get(documentId) <= maxPerDocument,
    )
    .slice(0, depth)
}

describe('fuse', () => {
  it('passes a single leg through with its raw scores, across shards', () => {
    const shards = [leg({ a0: 9, b0: 2 }), leg({ c0: 5 })].map((keyword) => ({ vector: [], keyword }))
    expect(fuse(shards, { topK: 2 })).toEqual([
      { documentId: 'a', chunk: 0, score: 9, keyword: { rank: 1, score: 9 } },
      { documentId: 'c', chunk: 0, score: 5, keyword: { rank: 2, score: 5 } },
    ])
  })

  it('prefers a chunk that both legs rate, and leaves the cosine of one that no word matches', () => {
    const vector = leg({ a0: 0.6, b0: 0.55, d0: 0.2 })
    const hits = fuse([{ vector, keyword: leg({ c0: 1, b0: 0.9 }) }], { topK: 4 })
    expect(hits[0]).toMatchObject({ documentId: 'b', vector: { rank: 2 }, keyword: { rank: 2 } })
    expect(hits.find((hit) => hit.documentId === 'a').score).toBe(0.6)
  })

  it('lets the embedder decide against a slight keyword match, but not against a full one', () => {
    const vector = leg({ a0: 0.7, b0: 0.4, d0: 0.2 })
    const first = (scores) => ids(fuse([{ vector, keyword: leg(scores) }], { topK: 1 }))
    expect(first({ b0: 0.2 })).toBe('a0')
    expect(first({ c0: 1, a0: 0.3 })).toBe('c0')
  })

  it('prefers full matches even when there are more than a leg holds', () => {
    const keyword = Array.from({ length: 100 }, (_, n) => ({ documentId: `k${n}`, chunk: 0, score: 1 }))
    const vector = [...leg({ a0: 0.7 }), { ...keyword[50], score: 0.5 }, ...leg({ d0: 0.2 })]
    expect(fuse([{ vector, keyword }], { topK: 1 })[0].documentId).toBe('k50')
  })

  it('ranks alike whatever the range of the model’s cosines', () => {
    const cosines = { a0: 0.7, b0: 0.5, c0: 0.3, d0: 0.1 }
    const narrow = leg(cosines).map((hit) => ({ ...hit, score: 0.75 + hit.score / 5 }))
    const keyword = leg({ c0: 0.5, b0: 0.1 })
    for (const vector of [leg(cosines), narrow]) {
      expect(ids(fuse([{ vector, keyword }], { topK: 4 }))).toBe('c0 a0 b0 d0')
    }
  })

  it('puts the same chunk first in a list of 1 as in a list of 10', () => {
    const vector = leg({ a0: 0.7, a1: 0.65, b0: 0.5, c0: 0.1 })
    const keyword = leg({ a2: 1, a1: 0.9, b0: 0.8 })
    for (const topK of [1, 2, 10]) {
      const query = toShardQuery({ topK })
      const hits = fuse([{ vector: answer(vector, query), keyword: answer(keyword, query) }], { topK })
      expect(ids(hits.slice(0, 1))).toBe('a1')
    }
  })

  it('makes room beside a long document, but fills the list with it when there is nothing else', () => {
    const long = { a0: 0.9, a1: 0.8, a2: 0.7, a3: 0.6, a4: 0.5 }
    const top = (scores, options?) =>
      ids(fuse([{ vector: leg(scores), keyword: [] }], { topK: 4, ...options }))
    expect(top({ ...long, b0: 0.3, c0: 0.2 })).toBe('a0 a1 b0 c0')
    expect(top({ ...long, b0: 0.3 })).toBe('a0 a1 a2 b0')
    expect(top(long)).toBe('a0 a1 a2 a3')
    expect(top({ ...long, b0: 0.3 }, { maxPerDocument: 1 })).toBe('a0 b0')
    expect(top({ ...long, b0: 0.3 }, { maxPerDocument: 9 })).toBe('a0 a1 a2 a3')
  })

  it('returns as many as the options allow, best first, from one shard or several', () => {
    const chunkCounts = fc.array(fc.oneof(fc.integer({ min: 1, max: 3 }), fc.nat(150)), {
      maxLength: 30,
      size: 'max',
    })
    const options = fc.record({
      topK: fc.integer({ min: 1, max: 100 }),
      maxPerDocument: fc.option(fc.integer({ min: 1, max: 12 }), { nil: undefined }),
    })
    const property = fc.property(chunkCounts, options, (counts, options) => {
      // Distinct scores, with each document's chunks side by side: the worst case for a leg's depth.
      const chunks = counts.flatMap((count, document) =>
        Array.from({ length: count }, (_, chunk) => ({ documentId: String(document), chunk })),
      )
      const query = toShardQuery(options)
      const search = (holds) => ({
        vector: answer(chunks.map((one, at) => ({ ...one, score: 1 / (at + 1) })).filter(holds), query),
        keyword: answer(chunks.map((one, at) => ({ ...one, score: at + 1 })).filter(holds), query),
      })
      const hits = fuse([search(() => true)], options)
      const allowed = counts.reduce((sum, count) => sum + Math.min(count, options.maxPerDocument ?? count), 0)
      expect(hits).toHaveLength(Math.min(options.topK, allowed))
      expect(hits).toEqual(hits.toSorted((a, b) => b.score - a.score))
      const shards = [0, 1, 2].map((shard) => search((hit) => hit.documentId % 3 === shard))
      expect(fuse(shards, options)).toEqual(hits)
    })
    fc.assert(property, { seed: 6, numRuns: 60 })
  })
})
