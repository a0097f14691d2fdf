import fc from 'fast-check'
import { expect, it } from 'vitest'
import { withCitationsMarked } from '../../web/parts/citations.ts'
import { markedPieces, webLink } from '../../web/parts/text.ts'
import { layOutStages } from '../../web/playground/waterfall.ts'

const cited = (...given) => withCitationsMarked(...given).replace(/\ufdd0(\d+)\ufdd1/g, '<$1>')

it('makes citations only of known sources, outside code', () => {
  expect(cited('Yes [1, 2]. Not [9] or `a[1]`.\n```\nb[2]', [1, 2])).toBe(
    'Yes <1><2>. Not [9] or `a[1]`.\n```\nb[2]',
  )
})

it('takes a subscript for text once the citations are known', () => {
  expect(cited('Use a[1] [1]', [1], [{ n: 1, start: 9, end: 12 }])).toBe('Use a[1] <1>')
})

it('moves a citation out of the way of a fence or a table', () => {
  expect(cited('```\na\n``` [1]\n| a | [1]\n| b | [1]', [1])).toBe(
    '```\na\n```\n\n<1>\n\n| a  <1>|\n| b |\n\n<1>\n',
  )
})

it('marks exactly what the spans cover, however they overlap, and loses no text', () => {
  const spans = fc.array(fc.record({ start: fc.nat(30), end: fc.nat(30) }))
  const property = fc.property(fc.string({ maxLength: 25, size: 'max' }), spans, (text, given) => {
    const pieces = markedPieces(text, given)
    expect(pieces.map((piece) => piece.text).join('')).toBe(text)
    expect(pieces.flatMap((piece) => Array(piece.text.length).fill(piece.isMarked))).toEqual(
      Array.from(text, (_, at) => given.some(({ start, end }) => start <= at && at < end)),
    )
  })
  fc.assert(property, { seed: 3 })
})

it('links only to absolute http and https addresses', () => {
  const others = [
    'javascript:alert(1)',
    ' javascript:1',
    'java\nscript:1',
    'data:text/html,x',
    '//example.com',
    'a.md',
    'http://',
  ]
  expect(others.map((url) => webLink(url))).toEqual(others.map(() => undefined))
  expect(webLink('HTTPS://example.com/a b#c')).toBe('https://example.com/a%20b#c')
})

it("nests the aggregator's stages only if an aggregator answered", () => {
  const stagesMs = { embed: 10, aggregator: 50, rerank: 30, prune: 5, total: 100 }
  const placesOn = (path) =>
    layOutStages({ stagesMs, path }, 'rest').map(({ stage, startMs, nested }) => [stage, startMs, nested])
  expect(placesOn('aggregator')).toEqual([
    ['embed', 0, false],
    ['aggregator', 10, false],
    ['rerank', 10, true],
    ['prune', 40, true],
    ['rest', 60, false],
  ])
  expect(placesOn('edge').slice(2)).toEqual([
    ['rerank', 60, false],
    ['prune', 90, false],
    ['rest', 95, false],
  ])
})

it('invents no time for stages that a frozen clock cannot measure', () => {
  expect(layOutStages({ stagesMs: { embed: null, total: null }, path: 'edge' }, 'rest')).toEqual([
    { stage: 'embed', startMs: 0, ms: null, nested: false },
  ])
})
