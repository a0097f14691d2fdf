// Paging, facets, boosts and snippets, on a live edge with three shards and on a built site.
import { mkdirSync, writeFileSync } from 'node:fs'
import { afterAll, describe, expect, it } from 'vitest'
import { startPreview } from '../../ops/site/preview.ts'
import { SEARCH_MODES } from '../../shared/wire/search.ts'
import { call, startTestStack } from '../harness/stack.ts'

const stack = await startTestStack({ regions: ['eu'] })
afterAll(() => stack.close())

const PLANTS = ['moss', 'ivy', 'orchid', 'cactus', 'bamboo', 'tulip', 'basil']
const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 10)
const docs = stack.data.path('docs')
mkdirSync(`${docs}/kitchen`, { recursive: true })
writeFileSync(
  `${docs}/notes.jsonl`,
  Array.from({ length: 150 }, (_, n) =>
    JSON.stringify({
      id: `n${n}`,
      text: `Water the fern beside the ${PLANTS[n % 7]} in bay ${n}.`,
      metadata: { shelf: 'xyz'[n % 3], lot: n, updated: daysAgo(n === 77 ? 1 : 3000) },
    }),
  ).join('\n'),
)
writeFileSync(
  `${docs}/kitchen/kettle.md`,
  `# Kettles\n\n${'It boils quickly. '.repeat(15)}\n\n- Run \`descale --now\` **monthly**.\n\n| Part | Acid |\n|---|---|\n| Lid | Citric |\n\n## Lid\n\nWipe the kettle's lid.`,
)

await (await stack.tenant('demo')).admin('PUT', { shards: 3 })
const out = stack.data.path('site')
expect((await stack.cli('ingest', docs)).code).toBe(0)
expect((await stack.cli('build', docs, '--out', out)).code).toBe(0)
const preview = await startPreview(out, 0)
afterAll(() => preview.close())

const token = await stack.token('demo')
const ids = ({ candidates }) => candidates.map(({ documentId }) => documentId)

describe.each([
  ['a live edge', stack.addresses.edges.eu],
  ['a built site', preview.url],
])('%s', (_, url) => {
  const post = (request, as = token) =>
    call(`${url}/v1/search`, as, { query: 'fern', budgetMs: 60_000, ...request })
  const search = async (request, as = token) => (await post(request, as)).body

  describe.each(SEARCH_MODES)('in %s mode', (mode) => {
    it.each([
      ['plain', {}],
      ['boosted', { boost: [{ filter: { shelf: 'y' }, weight: 2 }] }],
      ['reranked', { rerank: true }],
    ])('pages through %s results with no repeat and no gap', async (_, request) => {
      const seen = []
      for (let offset = 0; offset < 180; offset += 30) {
        const page = { mode, topK: 30, offset, filter: { lot: { $gte: 0 } }, ...request }
        seen.push(...ids(await search(page)))
      }
      expect(seen).toHaveLength(150)
      expect(new Set(seen).size).toBe(150)
    })

    it("counts documents, inside the request's filter and the token's", async () => {
      const limited = await stack.token('demo', ['query'], { filter: { shelf: { $ne: 'z' } } })
      const request = { mode, topK: 1, facets: ['shelf', 'absent'], filter: { lot: { $lt: 10 } } }
      expect((await search(request, limited)).facets).toEqual({
        shelf: [
          { value: 'x', count: 4 },
          { value: 'y', count: 3 },
        ],
        absent: [],
      })
    })

    it.each([
      [{ filter: { lot: 14 }, weight: 100 }, 'n14'],
      [{ field: 'updated', halfLifeDays: 30 }, 'n77'],
    ])('prefers %j', async (boost, wanted) => {
      expect(ids(await search({ mode, query: 'fern moss' }))[0]).not.toBe(wanted)
      expect(ids(await search({ mode, query: 'fern moss', boost: [boost] }))[0]).toBe(wanted)
    })

    it('leaves out irrelevant hits when asked', async () => {
      expect(ids(await search({ mode, query: 'xqzvk jjwpf', relevantOnly: true }))).toEqual([])
      expect(ids(await search({ mode, query: 'kettle lid', relevantOnly: true }))).toContain(
        'kitchen/kettle.md',
      )
    })
  })

  it('keeps a boost after a rerank', async () => {
    const request = { query: 'fern moss', rerank: true, boost: [{ filter: { lot: 14 }, weight: 1000 }] }
    expect(ids(await search(request))[0]).toBe('n14')
  })

  it("filters and counts by a file's folder", async () => {
    const found = await search({ query: 'kettle', filter: { folder: 'kitchen' }, facets: ['path'] })
    expect(found.candidates).toHaveLength(2)
    expect(found.facets).toEqual({ path: [{ value: 'kitchen/kettle.md', count: 1 }] })
  })

  it('gives a plain snippet around the match, and only the fields asked for', async () => {
    const [hit] = (await search({ query: 'monthly citric', fields: ['url', 'snippet'] })).candidates
    const { text, highlights } = hit.snippet
    expect(Object.keys(hit)).toEqual(['url', 'snippet'])
    expect(text).toMatch(/^….* Run descale --now monthly\. Part · Acid; Lid · Citric;$/)
    expect(highlights.map(({ start, end }) => text.slice(start, end))).toEqual(['monthly', 'Citric'])
  })

  it.each([
    [{ offset: -1 }, 'offset'],
    [{ offset: 991 }, 'offset'],
    [{ facets: 'shelf' }, 'facets'],
    [{ facets: Array(11).fill('shelf') }, 'facets'],
    [{ boost: [{ filter: { shelf: 'x' } }] }, 'boost'],
    [{ boost: [{ filter: { shelf: { $like: 'x' } }, weight: 2 }] }, 'boost'],
    [{ boost: [{ field: 'updated', halfLifeDays: 0 }] }, 'boost'],
    [{ fields: ['body'] }, 'fields'],
    [{ typos: 'no' }, 'typos'],
  ])('refuses %j by name', async (request, name) => {
    expect(await post(request)).toMatchObject({
      status: 400,
      body: { detail: expect.stringContaining(name) },
    })
  })
})

it('compresses a long reply for a client that takes gzip', async () => {
  const encodingFor = async (accepted) => {
    const response = await fetch(`${stack.addresses.edges.eu}/v1/search`, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, 'accept-encoding': accepted },
      body: JSON.stringify({ query: 'fern', budgetMs: 60_000 }),
    })
    expect((await response.json()).candidates).toHaveLength(10)
    return response.headers.get('content-encoding')
  }
  expect([await encodingFor('br, gzip'), await encodingFor('identity')]).toEqual(['gzip', null])
})
