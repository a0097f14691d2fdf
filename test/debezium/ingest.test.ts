// The fixtures are what Debezium's PostgreSQL connector made of fixtures/debezium/changes.sql.
import { readFileSync } from 'node:fs'
import { jetstreamManager } from '@nats-io/jetstream'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { NearsideClient } from '../../shared/client/index.ts'
import { eventually, type Fleet, natsNodes, startFleet } from '../harness/fleet.ts'

const SHAPES = ['wrapped', 'plain', 'unwrapped']
const TOAST = '__debezium_unavailable_value'

let fleet: Fleet
let url: string

const articles = (table: string) => ({
  table: `public.${table}`,
  id: 'id',
  idPrefix: `${table}/`,
  tenantColumn: 'org',
  title: 'title',
  text: ['summary', 'body'],
  metadata: ['tags'],
  jsonMetadata: ['attrs'],
  regionsColumn: 'regions',
})

beforeAll(async () => {
  const notes = { table: 'notes', id: 'id', tenant: 'solo', title: 'title', text: 'body' }
  fleet = await startFleet({
    nats: { nodes: await natsNodes(1) },
    ingest: { threads: 1, port: 0, vectorCache: 'vectors', debezium: [...SHAPES.map(articles), notes] },
    regions: { eu: {}, apac: {} },
  })
  url = (await fleet.tier('ingest', ['ingest']).start()).about.url
})
afterAll(() => fleet?.close())

/** Each shape as a table of its own. Never parsed, which would round the 64-bit key. */
function recorded(shape: string) {
  const text = readFileSync(new URL(`../fixtures/debezium/${shape}.jsonl`, import.meta.url), 'utf8')
  // The bodies were long only to be TOASTed, and would be slow to embed.
  const lines = text
    .replace(/(\w[\w ]+\. )\1+/g, '$1')
    .replaceAll('articles', shape)
    .trim()
    .split('\n')
  return lines.map((line) => line.match(/^\["(?<subject>.*?)",(?<event>.*)\]$/).groups)
}

async function call(path: string, body?: string, tenant = 'solo', scopes?: string[]) {
  const headers = { authorization: `Bearer ${await fleet.token(tenant, scopes)}` }
  const response = await fetch(`${url}${path}`, {
    method: body === undefined ? 'GET' : 'POST',
    headers,
    body,
  })
  return { ...(await response.json()), http: response.status }
}

const statusesOf = async (...events: unknown[]) =>
  (await call('/v1/debezium?table=notes', JSON.stringify(events))).results.map(({ status }) => status)

async function documentsOf(shape: string) {
  const found = {}
  for (const tenant of ['acme', 'globex']) {
    await call('/v1/changes', '{"changes":[]}', tenant)
    for (const { id } of (await call(`/v1/documents?source=debezium:public.${shape}`, undefined, tenant))
      .documents) {
      const { title, text, regions, metadata } = await call(`/v1/documents/${id}`, undefined, tenant)
      found[`${tenant} ${id.split('/')[1]}`] = [title, text, regions, metadata]
    }
  }
  return found
}

const TABLE_AT_THE_END = {
  'acme 1': [
    'Kettle care',
    'Monthly care\n\nDescale the kettle with citric acid. ',
    ['eu'],
    { tags: ['kitchen'], attrs: { shelf: 'x' } },
  ],
  'acme 6': ['Stains', 'Blot a stain.', ['eu'], {}],
  'globex 3': ['Radiators', 'Heating\n\nBleed the radiator with a key. ', ['eu'], {}],
  'globex 9007199254740993': ['Fridges', 'Defrost the fridge.', ['apac'], {}],
}

test.each(['plain', 'unwrapped'])('%s events over NATS, sent twice, give the table', async (shape) => {
  const [publisher, core] = [await fleet.connect('publisher'), await fleet.connect('ingest')]
  const [client, manager] = [(await jetstreamManager(publisher)).jetstream(), await jetstreamManager(core)]
  for (const { subject, event } of [...recorded(shape), ...recorded(shape)])
    await client.publish(subject, event === 'null' ? '' : event)
  await eventually(
    'the events are taken',
    async () => (await manager.streams.info('NEARSIDE_DEBEZIUM')).state.messages === 0,
  )
  await Promise.all([publisher.close(), core.close()])
  expect(await documentsOf(shape)).toEqual(TABLE_AT_THE_END)
})

test('wrapped events over HTTP give the table, and a replay of their start changes nothing', async () => {
  const events = recorded('wrapped').map(({ event }) => event)
  for (const event of events) expect((await call('/v1/debezium', event)).http).toBe(200)
  const { results } = await call('/v1/debezium', `[${events.slice(0, 4)}]`)
  expect(results.map(({ status }) => status)).toEqual(Array(4).fill('stale'))
  expect(await documentsOf('wrapped')).toEqual(TABLE_AT_THE_END)
})

test('what cannot be mapped is on the dead-letter list once, with its reason', async () => {
  expect((await call('/v1/debezium', '{"op":')).results[0].error.code).toBe('invalid_json')
  const { rejected } = await call('/v1/status')
  expect(rejected.filter(({ id }) => id?.startsWith('plain/'))).toMatchObject([
    {
      id: 'plain/4',
      tenant: null,
      detail: expect.stringContaining('"org"'),
      payload: expect.stringContaining('without a tenant'),
    },
    // A new key is a new row, and the event does not carry its large value.
    { id: 'plain/8', tenant: 'acme', detail: expect.stringContaining('REPLICA IDENTITY FULL') },
  ])
  for (const reason of [/No mapping fits the table ".*audit"/, /not JSON/])
    expect(rejected.map(({ detail }) => detail)).toContainEqual(expect.stringMatching(reason))
})

test('flat rows without positions apply in the order that they arrive', async () => {
  const rows = [
    { id: 1, title: 'Old', body: 'Kept' },
    { id: 1, title: 'New', body: TOAST },
    { id: 2, title: null, body: 'Gone' },
    { id: 2, __deleted: 'true' },
  ]
  expect(await statusesOf(...rows, null)).toEqual(['applied', 'applied', 'applied', 'applied', 'unchanged'])
  expect(await call('/v1/documents/1')).toMatchObject({ title: 'New', text: 'Kept' })
  expect((await call('/v1/documents/2')).http).toBe(404)
})

test('a row that was deleted before it was ever seen stays deleted', async () => {
  expect(
    await statusesOf(
      { id: 3, __op: 'd', __lsn: 20 },
      { id: 3, title: null, body: 'Late', __op: 'c', __lsn: 10 },
    ),
  ).toEqual(['unchanged', 'stale'])
})

test('a key that tenants share is refused, rather than taken for a move', async () => {
  const event = (org, __lsn) => ({
    id: 50,
    org,
    title: null,
    summary: null,
    body: 'Mine',
    regions: ['eu'],
    tags: null,
    attrs: null,
    __op: 'c',
    __lsn,
  })
  const { results } = await call(
    '/v1/debezium?table=plain',
    JSON.stringify([event('acme', 1), event('globex', 2)]),
  )
  expect(results).toMatchObject([
    { status: 'applied' },
    { error: { detail: expect.stringContaining('whole primary key') } },
  ])
})

test('without row states, as after a restore, a delete still finds its tenant', async () => {
  const core = await fleet.connect('ingest')
  await (await jetstreamManager(core)).streams.purge('NEARSIDE_DEBEZIUM_ROWS')
  await core.close()
  const { results, writeTokens } = await call(
    '/v1/debezium?table=plain',
    '{"op":"d","before":{"id":3,"org":""}}',
  )
  expect([results[0].status, Object.keys(writeTokens)]).toEqual(['applied', ['globex']])
})

test("a token without admin writes only to its own tenant's tables", async () => {
  const send = async (table, tenant) =>
    (await call(`/v1/debezium?table=${table}`, '{"id":9,"__op":"d"}', tenant, ['write'])).http
  expect([await send('notes', 'solo'), await send('notes', 'acme'), await send('plain', 'acme')]).toEqual([
    200, 403, 403,
  ])
})

test('rows far over 1 MiB pass through NATS, and one that is too large blocks nothing', async () => {
  const MIB = 1024 * 1024
  const [publisher, edge] = [await fleet.connect('publisher'), await fleet.connect('ingest-eu')]
  const client = (await jetstreamManager(publisher)).jetstream()
  const update = (id, body, attachment) => {
    const row = { id, title: null, body, attachment }
    return client.publish('debezium.public.notes', JSON.stringify({ op: 'u', before: row, after: row }))
  }
  // Together more than the 64 MiB that NATS buffers for a connection.
  await Promise.all([100, 101, 102, 103].map((id) => update(id, 'Scanned.', 'x'.repeat(9 * MIB))))
  await update(104, 'x'.repeat(9 * MIB), null)
  await update(105, `Long.${' '.repeat(2 * MIB)}`, null)
  await eventually('the last row is stored', async () => (await call('/v1/documents/105')).http === 200)
  for (const id of [100, 103]) expect((await call(`/v1/documents/${id}`)).text).toBe('Scanned.')
  expect((await call('/v1/status')).rejected.at(-1)).toMatchObject({ id: '104', code: 'too_large' })
  expect(edge.info.max_payload).toBe(MIB)
  await Promise.all([publisher.close(), edge.close()])
})

test("a deleted tenant's row states go with it, so that a snapshot brings its rows back", async () => {
  const core = await fleet.connect('ingest')
  const { streams } = await jetstreamManager(core)
  const stateCount = async () => (await streams.info('NEARSIDE_DEBEZIUM_ROWS')).state.messages
  const blank = { title: null, summary: null, tags: null, attrs: null, regions: ['eu'], body: 'Tea.' }
  const send = async (...rows) =>
    (await call('/v1/debezium?table=plain', JSON.stringify(rows))).results.map(({ status }) => status)
  const snapshot = (id, org) => ({ ...blank, id, org, __op: 'r', __lsn: 5 })
  const before = await stateCount()
  await send(snapshot(70, 'leaving'), snapshot(71, 'leaving'), snapshot(72, 'acme'), {
    id: 71,
    __op: 'd',
    __lsn: 6,
  })
  expect(await stateCount()).toBe(before + 3)
  const client = new NearsideClient({ ingestUrl: url, token: await fleet.token('leaving') })
  await client.putSource({ source: 'files:/srv/leaving#', regions: ['eu'] })

  const headers = { authorization: `Bearer ${await fleet.token('leaving')}` }
  expect((await fetch(`${url}/v1/tenants/leaving`, { method: 'DELETE', headers })).status).toBe(200)
  expect(await stateCount()).toBe(before + 1)
  expect((await client.listSources()).sources).toEqual([])
  expect(await send(snapshot(70, 'leaving'), snapshot(72, 'acme'))).toEqual(['applied', 'stale'])
  await core.close()
})

test("a truncate deletes its table's documents in every tenant, but none that came after it", async () => {
  const blank = { title: null, summary: null, tags: null, attrs: null, regions: ['eu'], body: 'Tea.' }
  const source = (lsn) => ({ schema: 'public', table: 'unwrapped', lsn })
  const row = (op, id, lsn) => ({ op, source: source(lsn), after: { ...blank, id, org: 'acme' } })
  const truncate = { op: 't', before: null, after: null, source: source(9e9) }
  const send = (events, scopes) => call('/v1/debezium', JSON.stringify(events), 'acme', scopes)
  const others = await documentsOf('wrapped')
  expect((await send([truncate], ['write'])).http).toBe(403)
  const { results } = await send([
    row('c', 80, 8e9),
    truncate,
    row('c', 81, 9e9 + 1),
    row('r', 82, 9e9 + 2),
    truncate,
  ])
  expect(results.map(({ status }) => status)).toEqual(['applied', 'applied', 'applied', 'applied', 'stale'])
  expect(Object.keys(await documentsOf('unwrapped'))).toEqual(['acme 81', 'acme 82'])
  expect(await documentsOf('wrapped')).toEqual(others)
})
