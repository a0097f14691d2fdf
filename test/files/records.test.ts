import { expect, it } from 'vitest'
import { read } from './folders.ts'

const jsonl = (...records) => records.map((record) => `${JSON.stringify(record)}\n`).join('')
const readRecords = (records, options) => read({ 'a.jsonl': jsonl(...records) }, options)

const RECORDS = [
  { id: 'a', text: 'One' },
  { id: 2, text: 'Two', shelf: 'x' },
]

it("reads BEIR's layout", async () => {
  const { documents } = await readRecords([{ _id: 'd1', title: 'Tea', text: 'Brew it.', metadata: { n: 3 } }])
  expect(documents).toEqual([
    { id: 'd1', title: 'Tea', format: 'text', text: 'Brew it.', metadata: { n: 3 } },
  ])
})

it.each(
  Object.entries({
    'an array': ['a.json', JSON.stringify(RECORDS, null, 2)],
    'an envelope': ['a.json', JSON.stringify({ total: 2, documents: RECORDS })],
    'lines named .json': ['a.json', jsonl(...RECORDS)],
    'an array named .jsonl': ['a.jsonl', JSON.stringify(RECORDS, null, 2)],
    'two files joined, each with a BOM': ['a.jsonl', RECORDS.map((one) => `\ufeff${jsonl(one)}\n`).join('')],
    'upper-case keys': ['a.jsonl', jsonl({ ID: 'a', TEXT: 'One' }, { Id: 2, Text: 'Two', shelf: 'x' })],
  }),
)('reads the same records from %s', async (_, [name, text]) => {
  const result = await read({ [name]: text })
  expect(result.ids).toEqual(['a', '2'])
  expect(result).toEqual(await readRecords(RECORDS))
})

it('describes JSON that has no text field by its paths', async () => {
  const { documents } = await read({ 'shop.json': '{"hours": {"open": 9}, "tags": ["tea", "cake"]}' })
  expect(documents).toMatchObject([{ id: 'shop.json', text: 'hours.open: 9\ntags: tea, cake' }])
})

it('keeps a field called __proto__ as data', async () => {
  const { documents } = await read({ 'a.jsonl': '{"text": "One", "__proto__": {"admin": true}}' })
  expect(JSON.stringify(documents[0].metadata)).toBe('{"__proto__":{"admin":true}}')
})

it('names each bad line without quoting it, and reads the others', async () => {
  const deep = `{"text": "x", "a": ${'['.repeat(5000)}${']'.repeat(5000)}}`
  const lines = ['{"id":"a","text":"One"}', '{"text": private}', '7', '{"id":1.5,"text":"x"}']
  const more = [deep, '{"op":"delete","id":"a"}', '{"id":"c"}', '{"id":"b","text":"Two"}']
  const { ids, refused } = await read({ 'a.jsonl': [...lines, ...more].join('\n') })
  expect(ids).toEqual(['a', 'b'])
  expect(refused).toEqual(
    [
      'line 2: it is not valid JSON',
      'line 3: it is not a JSON object',
      'line 4: its "id" is neither a string nor a whole number',
      'line 5: it is nested more than 32 deep',
      'line 6: it is a delete',
      'line 7: its "text" is empty',
    ].map((cause) => expect.stringContaining(cause)),
  )
  expect(refused.join()).not.toContain('private')
})

it.each(['{"text": NaN}', '{"text": "Two",}'])('names the line of %s in an array', async (record) => {
  const { refused } = await read({ 'a.json': `[\n{"text": "One"},\n${record},\n{"text": "Three"}\n]` })
  expect(refused).toEqual([expect.stringContaining('a.json: it is not valid JSON at line 3: ')])
})
