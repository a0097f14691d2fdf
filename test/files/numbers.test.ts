import { expect, it } from 'vitest'
import { read } from './folders.ts'

it.each([
  ['a.jsonl', '{"text": "Order 1234567890123456789.", "n": NUMBER}'],
  ['a.json', '{"documents": [{"text": "Order.", "metadata": {"n": NUMBER}}]}'],
  ['a.md', '---\nn: NUMBER\n---\nOrder.'],
  ['a.md', '+++\nn = NUMBER\n+++\nOrder.'],
  ['a.html', '---\nn: NUMBER\n---\n<p>Order.'],
])('keeps every digit of a large number in %s, and says how to filter on it: %j', async (name, text) => {
  for (const digits of [
    '1234567890123456789',
    '-9007199254740993',
    '9007199254740992',
    '100000000000000000001',
  ]) {
    const { documents, warnings } = await read({ [name]: text.replace('NUMBER', digits) })
    expect(documents[0].metadata).toEqual({ n: digits })
    expect(warnings).toEqual([expect.stringContaining('in quotes')])
  }
  for (const number of [Number.MAX_SAFE_INTEGER, -0.1, 1e-7, 6.02e23]) {
    const { documents, warnings } = await read({ [name]: text.replace('NUMBER', String(number)) })
    expect([documents[0].metadata, warnings]).toEqual([{ n: number }, []])
  }
})

it('keeps as written what only looks like a float', async () => {
  const { documents } = await read({
    'a.csv': 'text,n\nOrder.,1.23457E+18\nOrder.,1234567890123456789\n',
    'b.jsonl': '{"text": "Order.", "n": 1234567890123456789.0}',
    'c.md': '---\nn: 1234e56\n---\nA commit.',
  })
  expect(documents.map(({ metadata }) => metadata.n)).toEqual([
    '1.23457E+18',
    '1234567890123456789',
    '1234567890123456789.0',
    '1234e56',
  ])
})

it('keeps 64-bit ids and versions apart', async () => {
  const line = (n) => `{"id": ${n}, "version": ${n}, "text": "Order."}\n`
  const { documents } = await read({ 'a.jsonl': line('9007199254740993') + line('9007199254740992') })
  expect(documents.map(({ id, version }) => [id, version])).toEqual([
    ['9007199254740993', '9007199254740993'],
    ['9007199254740992', '9007199254740992'],
  ])
})
