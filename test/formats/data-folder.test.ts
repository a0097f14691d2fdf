// The fixture holds every format that a stack stores: keys, streams, bodies, logs, snapshots and edge storage.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'
import { unzipSync } from 'fflate'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { eventually, statuses, upsert } from '../e2e/support.ts'
import { startTestStack, type TestStack, temporaryFolder } from '../harness/stack.ts'

const fixture = (name: string) => fileURLToPath(new URL(`../fixtures/formats/${name}`, import.meta.url))

const KETTLE = {
  id: 'kettle#0',
  version: '9007199254740993',
  title: 'Kettles',
  url: 'https://example.com/kettle#care',
  headings: ['Care'],
  text: 'Descale with citric acid.',
  metadata: { shelf: 'x', bays: [1, 2] },
}

describe.each([1, 2])('a data folder of version %i', (version) => {
  const data = new DataFolder(temporaryFolder())
  let stack: TestStack
  let acme: Awaited<ReturnType<TestStack['tenant']>>

  function unpack(prefix: string) {
    rmSync(data.path(prefix), { recursive: true, force: true })
    for (const [path, bytes] of Object.entries(
      unzipSync(readFileSync(fixture(`data-folder-v${version}.zip`))),
    )) {
      if (!path.startsWith(prefix)) continue
      mkdirSync(dirname(data.path(path)), { recursive: true })
      writeFileSync(data.path(path), bytes)
    }
  }

  async function expectSearchable(ids: string[]) {
    const { writeToken } = JSON.parse(readFileSync(fixture(`token-v${version}.json`), 'utf8'))
    for (const request of [
      { query: 'remove limescale', mode: 'vector' },
      { query: 'descaling', mode: 'keyword', filter: { bays: 2 } },
    ]) {
      expect((await acme.search({ ...request, writeToken })).body.candidates[0]).toMatchObject(KETTLE)
    }
    await eventually(async () => expect((await acme.find('anything', { writeToken })).sort()).toEqual(ids))
  }

  beforeAll(async () => {
    unpack('')
    stack = await startTestStack({ data, logLevel: 'silent' })
    acme = await stack.tenant('acme.1')
  })
  afterAll(async () => {
    await stack?.close()
    rmSync(data.root, { recursive: true })
  })

  it('opens whole, and applies what waited in the intake', async () => {
    await expectSearchable(['fern', 'kettle', 'queued', '茶'])
    await eventually(async () =>
      expect((await acme.find('anything', {}, 'apac')).sort()).toEqual(['kettle', 'queued', '茶']),
    )
    const { tenants, rejected } = JSON.parse((await stack.cli('status', '--json')).stdout)
    expect([tenants[0].shardCount, rejected[0].id]).toEqual([2, 'bad'])
    const lines = (text: string) => text.split('\n').filter((line) => !/queued|"end"/.test(line))
    expect(lines((await stack.cli('export')).stdout)).toEqual(
      lines(readFileSync(fixture(`backup-v${version}.jsonl`), 'utf8')),
    )
  })

  it('gains the newest keywords, which hold the spellings for typos', async () => {
    await eventually(async () =>
      expect((await acme.search({ query: 'citirc', mode: 'keyword' })).body.correctedQuery).toBe('citric'),
    )
  })

  it("serves from the edge's storage alone", async () => {
    await stack.edges.eu.stop()
    await stack.nats.stop()
    unpack('edges/eu')
    await stack.restartEdge('eu')
    await expectSearchable(['fern', 'kettle', '茶'])
    await stack.nats.restart()
  })

  it('fills a new edge from its snapshots and logs', async () => {
    await stack.edges.eu.stop()
    rmSync(data.path('edges', 'eu'), { recursive: true })
    await stack.restartEdge('eu')
    await expectSearchable(['fern', 'kettle', 'queued', '茶'])
  })

  it('has a backup that restores', async () => {
    await acme.admin('DELETE')
    expect((await stack.cli('import', fixture(`backup-v${version}.jsonl`))).stdout).toContain('4 applied')
    expect(statuses(await acme.write(upsert('old', 'Too late.', { version: 4 })))).toEqual(['stale'])
    await expectSearchable(['fern', 'kettle', '茶'])
  })
})

it('refuses a data folder from a later release', () => {
  const root = temporaryFolder()
  writeFileSync(`${root}/format.json`, '{"format":2}')
  expect(() => new DataFolder(root)).toThrow(/format 2.*upgrade/)
  rmSync(root, { recursive: true })
})
