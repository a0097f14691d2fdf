import { expect, it } from 'vitest'
import { read } from './folders.ts'

const regionsIn = ({ documents }) => documents.map(({ regions }) => regions)

it.each([
  ['a.md', '---\nregions: [eu]\n---\nPay.'],
  ['a.md', '---\nRegions: EU\n---\nPay.'],
  ['a.md', '---\nregions:\n  - eu\n---\nPay.'],
  ['a.md', '\ufeff---\r\nregions: eu\r\n---\r\nPay.'],
  ['a.md', '---\nLast edited: May\nregions: eu\n---\nPay.'],
  ['a.md', '+++\nregions = ["eu"]\n+++\nPay.'],
  ['a.md', '{\n  "regions": ["eu"]\n}\nPay.'],
  ['a.mdx', '---\nregions: eu\n---\nPay.'],
  ['a.adoc', '---\nregions: eu\n---\nPay.'],
  ['a.html', '---\nregions: eu\n---\n<p>Pay.</p>'],
  ['a.html', '<meta name="Regions" content="eu"><p>Pay.</p>'],
  ['a.csv', 'id,text,regions\n1,Pay.,eu\n'],
  ['a.csv', 'id;text; Regions \n1;Pay.;"[""eu""]"\n'],
  ['a.tsv', 'name\tregions\nPay\teu\n'],
  ['a.jsonl', '{"text": "Pay.", "regions": ["eu"]}'],
  ['a.jsonl', '{"TEXT": "Pay.", "Regions": "eu"}'],
  ['a.jsonl', '{"title": "No text field", "regions": ["eu"]}'],
  ['a.jsonl', '{"person": {"pay": 5, "regions": ["eu"]}}'],
  ['a.json', '{"pay": 5, "regions": ["eu"]}'],
  ['a.json', '{"regions": ["eu"], "documents": [{"text": "Pay."}]}'],
  ['a.json', '{"regions": ["eu"], "rows": [{"pay": 5}]}'],
  ['a.json', '{"meta": {"regions": ["eu"]}, "documents": [{"text": "Pay."}]}'],
  ['a.json', '{"regions": ["eu", "us"], "documents": [{"text": "Pay.", "regions": ["eu", "apac"]}]}'],
  ['a.json', '{"data": {"documents": [{"text": "Pay.", "regions": ["eu"]}, {"text": "Tea."}]}}'],
])('confines %s that holds %j', async (name, text) => {
  const result = await read({ [name]: text })
  expect(regionsIn(result)).toEqual([['eu']])
  expect(JSON.stringify(result.documents[0].metadata ?? {})).not.toMatch(/^\{"regions/i)
})

it('reads several regions from a cell, and none from an empty one', async () => {
  const result = await read({ 'a.csv': 'id,text,regions\n1,A,"eu, apac"\n2,B,eu|apac\n3,C,\n' })
  expect(regionsIn(result)).toEqual([['eu', 'apac'], ['eu', 'apac'], undefined])
})

it.each([
  ['a.md', '---\nregions:\n---\nPay.', 'not a list of regions'],
  ['a.md', '---\nregions: []\n---\nPay.', 'not a list of regions'],
  ['a.md', '---\nregions: {eu: true}\n---\nPay.', 'not a list of regions'],
  ['a.md', '---\nregions: eu\n\nPay.', 'no closing line'],
  ['a.md', `---\nregions: eu\nnote: ${'x'.repeat(70_000)}\n---\nPay.`, 'no closing line'],
  ['a.md', '---\nLast edited: May: late\nregions: eu\n---\nPay.', 'not valid YAML'],
  ['a.csv', 'id,text,regions\n1,Pay.,eu/apac\n', 'not a list of regions'],
  ['a.jsonl', '{"text": "Pay.", "regions": null}', 'not a list of regions'],
  ['a.json', '{"regions": 7, "documents": [{"text": "Pay."}]}', 'not a list of regions'],
  ['a.json', '{"regions": ["eu"], "documents": [{"text": "Pay.", "regions": ["us"]}]}', "outside the file's"],
  ['a.json', '{"a": {"regions": ["eu"]}, "b": {"regions": ["us"]}}', 'outside its other'],
])('refuses regions that it cannot honour: %#', async (name, text, cause) => {
  expect(await read({ [name]: text })).toMatchObject({ ids: [], refused: [expect.stringContaining(cause)] })
})

it('takes regions for data when they are named as metadata', async () => {
  const files = { 'a.md': '---\nregions: Côte d’Or\n---\nWine.', 'b.csv': 'text,regions\nWine.,Côte d’Or\n' }
  const result = await read(files, { columns: { metadata: ['regions'] } })
  expect(result.documents.map(({ metadata }) => metadata)).toEqual(Array(2).fill({ regions: 'Côte d’Or' }))
  expect(regionsIn(result)).toEqual([undefined, undefined])
})

it('lets the flag and a file narrow each other, never widen', async () => {
  const result = await read(
    { 'a.md': '---\nregions: [eu, apac]\n---\nA', 'b.md': '---\nregions: [apac]\n---\nB', 'c.md': 'C' },
    { regions: ['eu', 'us'] },
  )
  expect(regionsIn(result)).toEqual([['eu'], ['eu', 'us']])
  expect(result.refused).toEqual(['b.md: its regions (apac) are all outside --regions (eu, us)'])
})
