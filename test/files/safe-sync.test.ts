import { mkdirSync, renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { jetstreamManager } from '@nats-io/jetstream'
import { connect } from '@nats-io/transport-node'
import { afterAll, describe, expect, it, onTestFinished, vi } from 'vitest'
import { EXAMPLES } from '../../ops/dev/seed.ts'
import { ingestPaths } from '../../ops/sync/ingest-paths.ts'
import { watchPaths } from '../../ops/sync/watch-paths.ts'
import { NearsideClient } from '../../shared/client/index.ts'
import { startTestStack } from '../harness/stack.ts'
import { folderOf, writeFiles } from './folders.ts'

const stack = await startTestStack()
afterAll(() => stack.close())

const { edges, ingest: ingestUrl } = stack.addresses
const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 100 })
const notes = (count, folder = '') =>
  Object.fromEntries(Array.from({ length: count }, (_, at) => [`${folder}${at}.txt`, 'Tea.']))

async function tenantNamed(name) {
  const tenant = await stack.tenant(name)
  const client = new NearsideClient({ ingestUrl, token: tenant.token })
  async function stored() {
    const regionsById = {}
    for await (const { id, regions } of client.listDocuments()) regionsById[id] = regions.join()
    return regionsById
  }
  return {
    ...tenant,
    client,
    stored,
    count: async () => Object.keys(await stored()).length,
    cli: (...args) => stack.cli(...args, '--tenant', name),
    ingest: (path, options = {}) => ingestPaths({ paths: [path].flat(), client, ...options }),
  }
}

describe('--regions', () => {
  it('holds for new, edited and renamed files when a later run leaves it out', async () => {
    const { cli, find } = await tenantNamed('remembers')
    const folder = folderOf({ 'a.txt': 'Payroll in euros.', 'b.txt': 'Payroll in crowns.' })
    await cli('ingest', folder, '--regions', 'eu', '--sync')
    writeFiles(folder, { 'a.txt': 'Payroll in francs.', 'new/c.txt': 'Payroll in zloty.' })
    renameSync(join(folder, 'b.txt'), join(folder, 'd.txt'))
    expect(await cli('ingest', folder, '--sync')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('in eu, as before'),
    })
    expect((await find('payroll', {}, 'eu')).sort()).toEqual(['a.txt', 'd.txt', 'new/c.txt'])
    expect(await find('payroll', {}, 'apac')).toEqual([])
  })

  it('holds for a part of the folder, through its parent, and after it was emptied, until it is changed', async () => {
    const { ingest, stored, client } = await tenantNamed('paths')
    const root = folderOf({ 'hr/a.txt': 'Pay.', 'hr-open/b.txt': 'Tea.' })
    const hr = join(root, 'hr')
    await ingest(hr, { regions: ['eu'] })
    rmSync(join(hr, 'a.txt'))
    await ingest(hr, { sync: true, allowMassDelete: true })
    writeFiles(hr, {
      'sub/c.txt': 'Pay.',
      'd.md': '---\nregions: [eu, apac]\n---\nPay.',
      'e.md': '---\nregions: apac\n---\nPay.',
    })
    await ingest(join(hr, 'sub/c.txt'))
    const { refused } = await ingest(root)
    expect(refused).toMatchObject([{ reason: expect.stringContaining('an earlier --regions (eu)') }])
    expect(await stored()).toEqual({
      'c.txt': 'eu',
      'hr/sub/c.txt': 'eu',
      'hr/d.md': 'eu',
      'hr-open/b.txt': 'apac,eu',
    })

    await ingest(hr, { regions: ['eu', 'apac'] })
    const { id, ...fields } = await client.getDocument('sub/c.txt')
    await client.putDocument({ id, ...fields, regions: ['eu'] })
    writeFiles(hr, { 'f.txt': 'Pay.' })
    await ingest(hr)
    expect(await stored()).toMatchObject({ 'sub/c.txt': 'eu', 'e.md': 'apac', 'f.txt': 'apac,eu' })
    await expect(ingest(hr, { regions: ['mars'] })).rejects.toMatchObject({ code: 'unknown_region' })
  })

  it('is worked out from the documents where it was never recorded, as after a restore', async () => {
    const [original, restored] = [await tenantNamed('original'), await tenantNamed('restored')]
    const folder = folderOf({ 'a.txt': 'Pay.' })
    await original.ingest(folder, { regions: ['eu'] })
    await restored.client.putDocument(await original.client.getDocument('a.txt'))
    writeFiles(folder, { 'b.txt': 'Pay.', 'c.txt': 'Pay.' })
    await restored.ingest(join(folder, 'b.txt'))
    await restored.ingest(folder)
    expect(await restored.stored()).toEqual({ 'a.txt': 'eu', 'b.txt': 'eu', 'c.txt': 'eu' })
  })

  it('follows a folder that has moved, and not another that shares a name with it', async () => {
    const { ingest, stored } = await tenantNamed('moved')
    await ingest(folderOf(notes(2)), { regions: ['eu'] })
    await ingest(folderOf({ ...notes(2), 'moved.txt': 'Pay.' }))
    await ingest(folderOf({ ...notes(1), 'other.txt': 'Tea.' }))
    expect(await stored()).toMatchObject({ 'moved.txt': 'eu', 'other.txt': 'apac,eu' })
  })

  it("is not taken from one file's own regions", async () => {
    const { ingest, stored } = await tenantNamed('own')
    const folder = folderOf({ 'a.md': '---\nregions: eu\n---\nPay.' })
    await ingest(folder)
    writeFiles(folder, { 'b.md': 'Tea.' })
    await ingest(folder)
    expect(await stored()).toEqual({ 'a.md': 'eu', 'b.md': 'apac,eu' })
  })
})

describe('a sync', () => {
  it('deletes nothing of an empty folder without --allow-mass-delete', async () => {
    const { ingest, cli, count } = await tenantNamed('empty')
    const folder = folderOf(notes(2))
    await ingest(folder)
    for (const name of Object.keys(notes(2))) rmSync(join(folder, name))
    expect(await cli('ingest', folder, '--sync')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/would leave 0 of its 2 documents.*--allow-mass-delete/),
    })
    expect(await count()).toBe(2)
    expect((await cli('ingest', folder, '--sync', '--allow-mass-delete')).code).toBe(0)
    expect(await count()).toBe(0)
  })

  it('keeps a folder that is mostly gone, and a part that is empty, but follows a move', async () => {
    const { ingest, count } = await tenantNamed('mostly')
    const rows = 'id,text\na,Tea.\nb,Tea.\nc,Tea.\n'
    const folder = folderOf({ ...notes(7, 'old/'), ...notes(3, 'share/'), 'rows.csv': rows })
    const sync = (options) => ingest(folder, { sync: true, ...options })
    await sync()
    mkdirSync(join(folder, 'new'))
    for (const name of Object.keys(notes(7))) renameSync(join(folder, 'old', name), join(folder, 'new', name))
    expect(await sync()).toMatchObject({ deleted: 7, refused: [] })
    for (const dryRun of [undefined, () => {}])
      expect(await sync({ exclude: ['new'], dryRun })).toMatchObject({
        deleted: 0,
        refused: [{ path: folder }],
      })

    for (const name of Object.keys(notes(3, 'share/'))) rmSync(join(folder, name))
    writeFiles(folder, { 'rows.csv': 'id,text\n' })
    const { refused } = await sync()
    expect(refused.map(({ path }) => path)).toEqual([join(folder, 'share'), join(folder, 'rows.csv')])
    expect(await count()).toBe(13)
  })

  it('that watches outlasts a folder that goes away, and takes no id that was written meanwhile', async () => {
    const { client, count } = await tenantNamed('watching')
    const folder = join(folderOf(notes(3, 'docs/')), 'docs')
    const stop = new AbortController()
    const said = []
    const watching = watchPaths(
      { paths: [folder], client, signal: stop.signal },
      {
        onReport: async ({ refused }) => void said.push(...refused.map(({ reason }) => reason)),
        onError: (error) => said.push(error.message),
      },
    ).catch(() => {})
    onTestFinished(() => stop.abort() ?? watching)
    await eventually(async () => expect(await count()).toBe(3))
    rmSync(folder, { recursive: true })
    mkdirSync(folder)
    await eventually(() => expect(said.join()).toContain('--allow-mass-delete'))
    expect(await count()).toBe(3)

    await client.putDocument({ id: 'theirs.txt', text: 'Theirs.' })
    writeFiles(folder, { ...notes(4), 'theirs.txt': 'Mine.' })
    await eventually(async () => expect(await count()).toBe(5))
    await eventually(() => expect(said.join()).toContain('belongs to another source'))
    expect((await client.getDocument('theirs.txt')).text).toBe('Theirs.')
  })
})

describe("another source's id", () => {
  it('is taken only with --replace, and a sync that is refused it keeps its own copy', async () => {
    const { ingest, cli, client } = await tenantNamed('clash')
    const root = folderOf({ 'a/index.md': 'First.', 'b/index.md': 'Second.', 'b/more.md': 'More.' })
    const [a, b] = [join(root, 'a'), join(root, 'b')]
    const textOf = async (id) => (await client.getDocument(id)).text
    await ingest([a, b])
    expect(await cli('ingest', b)).toMatchObject({ code: 1, stderr: expect.stringContaining('--id-prefix') })
    await ingest(b, { sync: true })
    expect([await textOf('index.md'), await textOf('b/index.md')]).toEqual(['First.', 'Second.'])
    expect(await ingest(b, { replace: true })).toMatchObject({ replaced: ['index.md'], refused: [] })
    expect(await textOf('index.md')).toBe('Second.')
  })

  it('is noticed among any number of documents', async () => {
    const client = {
      async *listDocuments() {
        for (let at = 0; at < 50_000; at++) yield { id: `${at}.txt`, source: 'api', regions: ['eu'] }
      },
      listSources: async () => ({ sources: [], tenantRegions: ['eu'] }),
      putSource: async () => {},
    }
    const report = await ingestPaths({ paths: [folderOf({ '49999.txt': 'Mine.' })], client })
    expect(report.refused).toMatchObject([{ reason: expect.stringContaining('belongs to api') }])
  })

  it("is free if it is only one of `dev`'s examples", async () => {
    const { ingest } = await tenantNamed('examples')
    await ingest(folderOf({ 'kettle.md': 'An example.' }), { sourceName: EXAMPLES.sourceName })
    expect(await ingest(folderOf({ 'kettle.md': 'Mine.' }))).toMatchObject({ applied: 1, refused: [] })
  })
})

describe('a 64-bit number', async () => {
  const { cli, client, token, find, stored } = await tenantNamed('numbers')
  const [BIG, NEAR] = ['1234567890123456789', '1234567890123456788']
  const REMEDY = 'as a string, in quotes'
  /** `body` is sent as it is, since JavaScript would round the number. */
  async function send(url, body, { method = 'POST', as = token } = {}) {
    const headers = {
      authorization: `Bearer ${as}`,
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
    }
    return (await fetch(url, { method, headers, body })).text()
  }

  it('stays exact from a file, and is refused with the remedy in every filter', async () => {
    const line = (id, owner) => `{"id":"${id}","text":"An order.","owner":${owner}}\n`
    await cli('ingest', folderOf({ 'a.jsonl': line('a', BIG) + line('b', NEAR) }))
    expect(await find('order', { filter: { owner: BIG } })).toEqual(['a'])

    const filter = `{"owner":{"$ne":${BIG}}}`
    const request = `{"query":"order","filter":${filter}}`
    const toolCall = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search","arguments":${request}}}`
    const replies = [
      await send(`${edges.eu}/v1/search`, request),
      await send(`${edges.eu}/v1/answer`, request),
      await send(`${edges.eu}/mcp`, toolCall),
      await send(`${edges.eu}/v1/search`, '{"query":"order"}', {
        as: await stack.token('numbers', ['query'], { filter: JSON.parse(filter) }),
      }),
      await send(`${ingestUrl}/v1/documents/delete`, `{"filter":${filter}}`),
      (await cli('token', '--filter', filter)).stderr,
      (await cli('search', 'order', '--filter', filter)).stderr,
    ]
    expect(replies).toEqual(replies.map(() => expect.stringContaining(REMEDY)))
  })

  it('is not confused with a measurement, which stays a number', async () => {
    const { cli, find } = await tenantNamed('measures')
    await cli(
      'ingest',
      folderOf({ 'a.csv': 'id,text,kg\nearth,A planet.,5.97e+24\nmars,A planet.,6.42e+23\n' }),
    )
    expect(await find('planet', { filter: { kg: { $gt: 1e24 } } })).toEqual(['earth'])
  })

  it('is refused in metadata, over HTTP and NATS, and costs only its own change', async () => {
    const fields = `"text":"An order.","metadata":{"acl":[{"owner":${BIG}}]}`
    const change = (id) => `{"op":"upsert","id":"${id}",${fields}}`
    const batch = `{"changes":[${change('c')},{"op":"upsert","id":"d","text":"Fine."}]}`
    expect(await send(`${ingestUrl}/v1/changes`, batch)).toContain('metadata.acl.0.owner')
    expect(await send(`${ingestUrl}/v1/documents/e`, `{${fields}}`, { method: 'PUT' })).toContain(REMEDY)
    const connection = await connect({ servers: stack.addresses.nats })
    await (await jetstreamManager(connection)).jetstream().publish('nearside.changes.numbers', change('f'))
    await connection.close()
    await client.waitForWrites()
    expect(Object.keys(await stored()).sort()).toEqual(['a', 'b', 'd'])
    expect((await stack.cli('status', '--json')).stdout).toMatch(/"id":\s*"f"[^}]*in quotes/)
  })
})
