import fc from 'fast-check'
import { expect, test } from 'vitest'
import { CitationFilter, withoutCitations, withoutOwnMarkers } from '../../shared/answer/prompt/citations.ts'

const GIVEN = 'Values lie in [1, 2]. See argv[7]. The shape [8] is flat.'

function filtered(pieces: Iterable<string>) {
  const filter = new CitationFilter(3, GIVEN)
  const text = [...pieces].map((piece) => filter.push(piece)).join('') + filter.flush()
  return {
    text,
    cited: filter.citations.map(({ n, start, end }) => `${n}=${text.slice(start, end)}`).join(' '),
  }
}

test.each([
  ['Acid [S1]. Rinse [S3].', 'Acid [1]. Rinse [3].', '1=[1] 3=[3]'],
  ['Acid [S1, S9, S2] or [S2-3].', 'Acid [1][2] or [2][3].', '1=[1] 2=[2] 2=[2] 3=[3]'],
  ['Acid【1】, soda 【9】.', 'Acid[1], soda.', '1=[1]'],
  ['Acid 【2†source】 [Source 1] [source 8].', 'Acid [2] [1].', '2=[2] 1=[1]'],
  ['Acid [1]. Soda [9]. Salt [2][9].', 'Acid [1]. Soda. Salt [2].', '1=[1] 2=[2]'],
])('the citations of %j are checked, whole or a character at a time', (text, expected, cited) => {
  expect(filtered([text])).toEqual({ text: expected, cited })
  expect(filtered(text)).toEqual({ text: expected, cited })
})

test.each([
  ['Valid values are [1, 100] [1].', '1=[1]'],
  ['Valid values are [1, 2].', ''],
  ['They lie within [1, 2] [3].', '3=[3]'],
  ['Take speakers[0] and argv[1], or grid[2][9].', ''],
  ['It returns [42]. The default is [5]. Flatten [8].', ''],
  ['Pass [4] as input, in [2024] or 【2024】.', ''],
  ['Match [^0-9] or [^1].', ''],
  ['Use `list[9]` or `[S9]`.', ''],
  ['1. ```js\n   list [9]\n   ```\nDone.', ''],
  ['See [S3](https://example.com), [x] and [', ''],
  ['【注意】 [[9]7]', ''],
])('%j arrives unchanged', (text, cited) => {
  expect(filtered([text])).toEqual({ text, cited })
  expect(filtered(text)).toEqual({ text, cited })
})

test('once the LLM has cited as it was asked to, every plain bracket is its own text', () => {
  expect(filtered('Acid [S1]. Try [2]. Or [9].')).toEqual({
    text: 'Acid [1]. Try [2]. Or [9].',
    cited: '1=[1]',
  })
})

test('every citation points to a source, wherever the stream is split', () => {
  const piece = fc.constantFrom(...'[]137 0,-^a\n.S【】`', '[9]', '[2]', '[S2]', '[S7]', 'source ')
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 30, size: 'max' }), (pieces) => {
      const result = filtered(pieces)
      expect(result).toEqual(filtered([pieces.join('')]))
      expect(result.cited).toMatch(/^(?:[123]=\[[\d, -]+\] ?)*$/)
    }),
    { seed: 1, numRuns: 3000 },
  )
})

test("a document's footnote marks cannot pass for citations, and its subscripts stay", () => {
  expect(withoutOwnMarkers('It boils.[2][3] See [1], argv[1], [0, 1] and `x [1]`.')).toBe(
    'It boils. See [ 1 ], argv[1], [0, 1] and `x [1]`.',
  )
})

test('an earlier answer loses its citations, and nothing else', () => {
  expect(withoutCitations('Use acid [1][2] on list[0]. It is [5].')).toBe('Use acid on list[0]. It is [5].')
})
