import fc from 'fast-check'
import { expect, test } from 'vitest'
import { topHits } from '../../shared/shard/keyword/top-hits.ts'

test('the best hits are those of a full sort, whatever the ties, the filter and the cap', () => {
  const cases = fc.record({
    // Few distinct scores make ties at the floor, and few documents make the cap turn most hits away.
    values: fc.array(fc.integer({ min: 1, max: 12 }), { maxLength: 300, size: 'max' }),
    depth: fc.integer({ min: 1, max: 12 }),
    documents: fc.integer({ min: 1, max: 30 }),
    max: fc.option(fc.integer({ min: 1, max: 3 }), { nil: undefined }),
    filtered: fc.boolean(),
  })
  const property = fc.property(cases, ({ values, depth, documents, max, filtered }) => {
    const documentOf = (slot) => slot % documents
    const allows = filtered ? (slot) => slot % 3 === 0 : undefined
    const expected = values
      .map((score, slot) => ({ slot, score }))
      .filter(({ slot }) => allows?.(slot) ?? true)
      .sort((a, b) => b.score - a.score || a.slot - b.slot)
      .filter(
        ({ slot }, at, all) =>
          all.slice(0, at).filter((hit) => documentOf(hit.slot) === documentOf(slot)).length <
          (max ?? depth + at),
      )
      .slice(0, depth)
    const slots = Uint32Array.from([...[...values.keys()].reverse(), 0, 0])
    const limits = { depth, allows, perDocument: max && { max, documentOf } }
    expect(topHits(slots, values.length, Float32Array.from(values), limits)).toEqual(expected)
  })
  fc.assert(property, { seed: 1, numRuns: 500 })
})
