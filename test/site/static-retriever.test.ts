import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { afterAll, describe, expect, it } from 'vitest'
import { loadShardKernel } from '../../node/shard-kernel.ts'
import { packagePath } from '../../node/system/package-path.ts'
import {
  decodePage,
  pageFiles,
  pageOf,
  parseSiteManifest,
  passageIn,
} from '../../shared/replication/site-format.ts'
import { SiteStore } from '../../worker/site/site-store.ts'
import { StaticRetriever } from '../../worker/site/static-retriever.ts'
import { VirtualClock } from '../edge/support/virtual-clock.ts'
import { temporaryFolder } from '../harness/stack.ts'
import { axis, writeSample } from './sample-site.ts'

const FIXTURE = packagePath('test/fixtures/site/v1')
const fixtureManifest = JSON.parse(readFileSync(join(FIXTURE, 'manifest.json'), 'utf8'))
const PATIENT = { waitMs: 1000, coldWaitMs: 1000 }

const scratch = temporaryFolder()
afterAll(() => rmSync(scratch, { recursive: true }))

/** `intercept` may answer for a file instead of the folder. */
function openSite(folder, manifest, intercept = (_name, _bytes) => undefined) {
  const fetched = []
  const clock = new VirtualClock()
  const assets = {
    async fetch(url) {
      const path = join(folder, new URL(url).pathname)
      const name = url.split('/').at(-1)
      fetched.push(name)
      if (!existsSync(path)) return new Response(null, { status: 404 })
      return intercept(name, readFileSync(path)) ?? new Response(readFileSync(path))
    },
  }
  const store = new SiteStore(parseSiteManifest(manifest), loadShardKernel())
  async function search(query, tenant = 'demo') {
    const index = await new StaticRetriever(store, assets, clock).open(tenant, PATIENT)
    return index.search({ topK: 10, ...query }, PATIENT)
  }
  return { search, fetched, clock }
}

describe('a site of format 1', () => {
  it('is searched by keyword, vector and filter', async () => {
    const { search } = openSite(FIXTURE, fixtureManifest)
    expect((await search({ text: 'citric' })).candidates).toEqual([
      {
        id: 'kettle.md#1',
        documentId: 'kettle.md',
        version: 7,
        score: expect.any(Number),
        title: 'Kettles',
        url: 'https://example.com/kettle#descaling',
        headings: ['Descaling'],
        text: 'Use citric acid.',
        metadata: { room: 'kitchen' },
      },
    ])
    const [last] = (await search({ text: 'step9' })).candidates
    expect(last).toMatchObject({ id: '手册.pdf#9', page: 10, version: null })
    expect((await search({ vector: axis(1), topK: 1 })).candidates[0].documentId).toBe('手册.pdf')
    const filtered = await search({ vector: axis(1), filter: { room: 'kitchen' } })
    expect(filtered.candidates.map(({ id }) => id)).toEqual(['kettle.md#0', 'kettle.md#1'])
  })

  it('shows nothing to another tenant', async () => {
    const { search, fetched } = openSite(FIXTURE, fixtureManifest)
    expect((await search({ text: 'citric' }, 'other')).candidates).toEqual([])
    expect(fetched).toEqual([])
  })

  it('is loaded once for requests that arrive together, which are told that it was cold', async () => {
    const { search, fetched } = openSite(FIXTURE, fixtureManifest)
    const together = await Promise.all([search({ text: 'citric' }), search({ text: 'step1' })])
    expect(together.map(({ cold }) => cold)).toEqual([true, true])
    expect(fetched.filter((name) => name.startsWith('shard'))).toEqual(['shard-0.bin'])
    expect((await search({ text: 'citric' })).cold).toBe(false)
  })

  it('is loaded again when the request that was loading it has died', async () => {
    let hangs = 1
    const { search, clock } = openSite(FIXTURE, fixtureManifest, () =>
      hangs-- > 0 ? new Promise(() => {}) : undefined,
    )
    void search({ text: 'citric' })
    await clock.run(clock.io(40_000))
    expect(hangs).toBe(0)
    expect((await clock.run(search({ text: 'citric' }))).candidates).toHaveLength(1)
  })

  const flipped = (bytes) => new Response(bytes.map((byte, at) => (at === 60 ? byte ^ 1 : byte)))
  it.each([
    ['shard-0.bin', flipped, 'corrupt_data'],
    ['text-0.bin', flipped, 'corrupt_data'],
    ['text-0.bin', () => new Response(null, { status: 404 }), 'corrupt_data'],
    ['shard-0.bin', () => new Response(null, { status: 500 }), 'unavailable'],
  ])('refuses a bad reply for %s, and recovers with a good one', async (file, spoil, code) => {
    let isBad = true
    const { search } = openSite(FIXTURE, fixtureManifest, (name, bytes) =>
      isBad && name === file ? spoil(bytes) : undefined,
    )
    const error = await search({ text: 'citric' }).catch((failure) => failure)
    expect(error.code).toBe(code)
    expect(error.message).not.toContain(fixtureManifest.revision)
    isBad = false
    expect((await search({ text: 'citric' })).candidates).toHaveLength(1)
  })
})

it('refuses a later format, whatever its shape', () => {
  expect(() => parseSiteManifest({ format: 2 })).toThrow(/format 2.*upgrade/)
})

it('finds every passage on the page that its id leads to', async () => {
  const ids = fc.uniqueArray(fc.string({ unit: 'grapheme', minLength: 1 }), { minLength: 1, maxLength: 12 })
  await fc.assert(
    fc.asyncProperty(ids, fc.integer({ min: 1, max: 40 }), async (names, length) => {
      const documents = names.map((id) => ({
        id,
        fields: { version: null, title: id, metadata: {} },
        chunks: Array.from({ length }, (_, at) => ({ text: `${at} ${id}`.padEnd(500), headings: [] })),
      }))
      const pages = []
      for await (const bytes of pageFiles(documents)) pages.push(await decodePage(bytes))
      const found = documents.map(({ id, chunks }) =>
        chunks.map((_, at) => passageIn(pages[pageOf(id, at, pages.length)], id, at).chunk),
      )
      expect(found).toEqual(documents.map(({ chunks }) => chunks))
    }),
    { seed: 7, numRuns: 20 },
  )
})

it('cuts a large site into small files, reads only the pages that it needs, and keeps only some', async () => {
  const wordOf = (at) => `w${at}`.replace(/\d/g, (digit) => 'bcdfghjkmp'[digit])
  // Long ids make a large shard at little cost.
  const documents = Array.from({ length: 150 }, (_, at) => ({
    id: `${at}`.padEnd(60_000, '.'),
    fields: { version: null, metadata: {} },
    chunks: [{ text: wordOf(at), headings: [] }],
  }))
  const manifest = await writeSample(scratch, documents)
  const folder = join(scratch, 'sites', manifest.revision)
  expect(manifest.shardFiles).toBeGreaterThan(1)
  expect(
    Math.max(...readdirSync(folder).map((name) => statSync(join(folder, name)).size)),
  ).toBeLessThanOrEqual(8 * 2 ** 20)

  const { search, fetched } = openSite(scratch, manifest)
  const pagesFetchedFor = async (at) => {
    fetched.length = 0
    expect((await search({ text: wordOf(at) })).candidates[0].text).toBe(wordOf(at))
    return fetched.filter((name) => name.startsWith('text')).length
  }
  expect([await pagesFetchedFor(0), await pagesFetchedFor(0)]).toEqual([1, 0])
  const firstPage = pageOf(documents[0].id, 0, manifest.pages)
  for (let at = 1; at < 90; at++) {
    if (pageOf(documents[at].id, 0, manifest.pages) !== firstPage) await pagesFetchedFor(at)
  }
  expect(await pagesFetchedFor(0)).toBe(1)
})
