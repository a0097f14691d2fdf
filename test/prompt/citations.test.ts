import fc from 'fast-check'
import { expect, test } from 'vitest'
import { citationFilter, withoutCitations, withoutOwnMarkers } from '../../shared/prompt/citations.ts'

const SOURCES = ['Values lie in [0, 1].', 'See argv[7].', 'Plain.']

function filtered(pieces: Iterable<string>) {
  const filter = citationFilter(SOURCES)
  return [...pieces].map((piece) => filter.push(piece)).join('') + filter.flush()
}

test.each([
  ['Acid [1]. Rinse [3].', 'Acid [1]. Rinse [3].'],
  ['Acid [4]. Rinse[0], dry [99999999999999999999].', 'Acid. Rinse, dry.'],
  ['Acid [1, 9, 2] or [2-900000000].', 'Acid [1][2] or [2][3].'],
  ['Acid [9][1].', 'Acid[1].'],
  ['Acid [Source 2] [^1] [source 8].', 'Acid [2] [1].'],
  ['They lie in [0, 1] [1], as argv[7] does.', 'They lie in [ 0, 1 ] [1], as argv[ 7 ] does.'],
  ['Use `list[9]` [9].', 'Use `list[9]`.'],
  ['```js\nlist[9]\n```\nDone [9].', '```js\nlist[9]\n```\nDone.'],
  ['A stray ` mark [9]\nand ``` too [9].', 'A stray ` mark\nand ``` too.'],
  ['A [link](url), [x] and [', 'A [link](url), [x] and ['],
  ['[[9]7]', '[[ 9 ]7]'],
])('%j becomes %j, whole or a character at a time', (text, expected) => {
  expect(filtered([text])).toBe(expected)
  expect(filtered(text)).toBe(expected)
})

test('outside code, no citation points past the sources, wherever the stream is split', () => {
  const piece = fc.constantFrom(
    '[',
    ']',
    '1',
    '3',
    '7',
    '0',
    ' ',
    ',',
    '-',
    '^',
    'a',
    '\n',
    '[9]',
    '[2]',
    'source ',
  )
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 30, size: 'max' }), (pieces) => {
      const text = filtered(pieces)
      expect(text).toBe(filtered([pieces.join('')]))
      for (const [, n] of text.matchAll(/\[(\d+)\]/g)) expect(['1', '2', '3']).toContain(n)
    }),
    { seed: 1, numRuns: 3000 },
  )
})

test("a document's footnote marks cannot pass for citations", () => {
  expect(withoutOwnMarkers('It boils.[2][3] See argv[1] and `x[1]`.')).toBe(
    'It boils. See argv[ 1 ] and `x[1]`.',
  )
})

test('an earlier answer loses its citations', () => {
  expect(withoutCitations('Use acid [1][2].')).toBe('Use acid.')
})
