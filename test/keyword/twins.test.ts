// What skips work, against what does not.
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { KeywordIndex } from '../../shared/shard/keyword/keyword-index.ts'

it('finds with MaxScore what scoring every posting finds', () => {
  // Word n is about n times rarer than the first, as in real text.
  const wordAt = (draw) => `w${Math.floor(Math.exp((7 * draw) / 1000))}`
  const draws = (minLength, maxLength) =>
    fc.array(fc.noBias(fc.nat(1000)), { minLength, maxLength, size: 'max' })
  const index = new KeywordIndex()
  for (const [slot, text] of fc.sample(draws(3, 30), { seed: 4, numRuns: 8000 }).entries()) {
    index.add(slot, text.map(wordAt).join(' '))
    if (slot % 50 === 49) index.remove(slot - 20)
    if (slot % 500 === 0) while (index.maintain());
  }
  const property = fc.property(
    draws(1, 8),
    fc.integer({ min: 1, max: 60 }),
    fc.nat(3),
    (words, depth, kind) => {
      const query = words.map(wordAt).join(' ')
      const limits = {
        depth,
        allows: kind & 1 ? (slot) => slot % 7 < 2 : undefined,
        perDocument: kind & 2 ? { max: 2, documentOf: (slot) => slot >> 8 } : undefined,
      }
      expect(index.search(query, limits)).toEqual(index.search(query, { ...limits, onMatch: () => {} }))
    },
  )
  fc.assert(property, { seed: 5, numRuns: 400 })
})

/** Edits between two words, where swapping two neighbours is one. */
function distance(a, b) {
  if (a === '' || b === '') return a.length + b.length
  if (a[0] === b[0]) return distance(a.slice(1), b.slice(1))
  const isSwapped = a[0] === b[1] && a[1] === b[0]
  const rests = [
    [a.slice(1), b],
    [a, b.slice(1)],
    [a.slice(1), b.slice(1)],
    ...(isSwapped ? [[a.slice(2), b.slice(2)]] : []),
  ]
  return 1 + Math.min(...rests.map(([one, other]) => distance(one, other)))
}

it('suggests the words that comparing with every word would', () => {
  const word = fc.string({ unit: fc.constantFrom('b', 'k', 'q', 'z', 'x'), minLength: 4, maxLength: 6 })
  const property = fc.property(
    fc.uniqueArray(word, { minLength: 60, maxLength: 120 }),
    word,
    (words, typed) => {
      fc.pre(!words.includes(typed))
      const index = new KeywordIndex()
      for (const [slot, text] of words.entries()) index.add(slot, text)
      const near = words.filter((one, slot) => slot % 4 > 0 && distance(one, typed) === 1)
      const [{ suggestions }] = index.unknownWords([typed], 'en', undefined, (slot) => slot % 4 > 0)
      expect(suggestions).toHaveLength(Math.min(5, near.length))
      expect(near).toEqual(expect.arrayContaining(suggestions.map((one) => one.word)))
    },
  )
  fc.assert(property, { seed: 6, numRuns: 150 })
})
