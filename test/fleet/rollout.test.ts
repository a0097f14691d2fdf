// Two edges of one region: `full` is deployed with the new model, and `bare` is not.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseEnv } from 'node:util'
import { afterAll, beforeAll, expect, test, vi } from 'vitest'
import { STREAMS, subjectCounts } from '../../ingest/stores/streams.ts'
import { Tenants } from '../../ingest/stores/tenants.ts'
import { DEFAULT_EMBEDDER } from '../../node/models/presets.ts'
import { packagePath } from '../../node/system/package-path.ts'
import { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { remove, upsert } from '../e2e/support.ts'
import { type Fleet, freePort, natsNodes, type Service, startFleet } from '../harness/fleet.ts'
import { call, runCli } from '../harness/stack.ts'

const NEW_MODEL = packagePath('test/fixtures/models/tiny/embedder')
const DOCUMENTS = [
  upsert('kettle', 'Descale a kettle with citric acid.', { metadata: { readers: ['ann', 'bob'] } }),
  upsert('fern', 'Keep a fern in the shade.'),
  upsert('drain', 'Clear a drain with a plunger.'),
]

let fleet: Fleet
let ingest: Service
let full: Service
let bare: Service
let aggregatorUrl: string

const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 100 })
const cli = (...args: string[]) => runCli([...args, '--url', ingest.about.url, '--data', fleet.data.root])

beforeAll(async () => {
  aggregatorUrl = `http://127.0.0.1:${await freePort()}`
  fleet = await startFleet({
    nats: { nodes: await natsNodes(1) },
    ingest: { port: await freePort(), threads: 1, upkeepEveryMs: 500, snapshotEveryMs: 2000 },
    regions: { eu: { aggregators: [aggregatorUrl] } },
  })
  const env = parseEnv(readFileSync(fleet.data.path('fleet', 'edge-eu.env'), 'utf8'))
  const edge = (name: string, otherEmbedders: string[]) => {
    const tables = { models: { otherEmbedders }, edge: { name, port: 0, processes: 1 } }
    return fleet.tier(name, ['edge'], { tables, env, data: join(fleet.folder, name) })
  }
  ingest = fleet.tier('ingest', ['ingest'])
  full = edge('full', [NEW_MODEL])
  bare = edge('bare', [])
  await Promise.all([ingest, full, bare].map((service) => service.start()))
})
afterAll(() => fleet?.close())

async function tenant(name: string) {
  const token = await fleet.token(name)
  let writeToken: string | undefined
  async function send(method: string, path: string, body?: object) {
    const reply = await call(`${ingest.about.url}${path}`, token, body, method)
    writeToken = reply.body.writeToken ?? writeToken
    return reply
  }
  const admin = (method: string, body?: object) => send(method, `/v1/tenants/${name}`, body)
  const step = (which: string) => send('POST', `/v1/${which}/${name}`)
  const status = async () => (await admin('GET')).body
  async function search(edge: Service, request = {}) {
    const query = { query: 'limescale in a kettle', mode: 'vector', writeToken, budgetMs: 60_000, ...request }
    const { body } = await call(`${edge.about.url}/v1/search`, token, query)
    expect(body).toHaveProperty('candidates')
    return body
  }
  return {
    admin,
    step,
    status,
    search,
    async write(...changes: object[]) {
      expect((await send('POST', '/v1/changes', { changes })).status).toBe(200)
    },
    async set(settings: object) {
      expect((await admin('PUT', settings)).status).toBe(200)
      return eventually(async () => {
        const now = await status()
        expect(now.building).toBeNull()
        return now
      })
    },
    /** Each document's cosine, which tells the models apart. Nothing may be degraded. */
    async scores(edge: Service, request = {}) {
      const { candidates, metrics } = await search(edge, request)
      expect(metrics.degraded).toEqual([])
      return Object.fromEntries(candidates.map(({ documentId, score }) => [documentId, score]))
    },
    served: async () =>
      Object.fromEntries((await status()).edges.map((edge) => [edge.name, edge.generation])),
  }
}

/** Its prefix gives it a fingerprint of its own. */
function copyOfNewModel(name: string) {
  const folder = join(fleet.folder, name)
  cpSync(NEW_MODEL, folder, { recursive: true })
  writeFileSync(join(folder, 'nearside.json'), JSON.stringify({ queryPrefix: `${name}: ` }))
  return folder
}

async function embeddedChunks() {
  const { body } = await call(`${ingest.about.url}/metrics`, null)
  return Number(body.match(/^nearside_ingest_chunks_total\{vector="embedded"\} (\d+)/m)[1])
}

async function subjectsIn(user: string, stream: string, filter: string) {
  const connection = await fleet.connect(user)
  try {
    return [...(await subjectCounts(await JetStreamHandle.over(connection), stream, filter)).keys()]
  } finally {
    await connection.close()
  }
}

test.concurrent('an edge that lacks the new model gets every write, for as long as it serves the old', async () => {
  const acme = await tenant('lacking')
  await acme.write(...DOCUMENTS)
  const before = await acme.scores(bare)
  await acme.scores(full)
  const { generation: old } = await acme.status()

  const set = await cli('tenant', 'set', 'lacking', '--model', NEW_MODEL)
  expect(set).toMatchObject({ code: 0, stderr: expect.stringContaining(`Some edges lack ${NEW_MODEL}`) })
  expect(set.stdout).toMatch(new RegExp(`edge eu +bare .* serves ${old} \\(previous\\) +lacks `))
  const { generation } = await acme.set({ dropStandby: true })
  expect(await acme.served()).toEqual({ bare: old, full: generation })

  await acme.write(remove('fern'), { ...DOCUMENTS[0], metadata: { readers: ['ann'] } })
  expect(await acme.scores(bare)).toEqual({ kettle: before.kettle, drain: before.drain })
  expect((await acme.scores(full)).kettle).not.toBe(before.kettle)
  for (const edge of [bare, full]) expect(await acme.scores(edge, { filter: { readers: 'bob' } })).toEqual({})

  // A generation that was replaced later, and that no edge serves, goes first.
  await acme.set({ rebuild: true })
  await eventually(async () => expect((await acme.status()).draining).toMatchObject([{ generation: old }]))
  await acme.write(remove('drain'))
  expect(await acme.scores(bare, { maxStalenessMs: 0 })).toEqual({ kettle: before.kettle })
  expect(await subjectsIn('ingest-eu', 'NEARSIDE_LOG_eu', 'nearside.log.eu.lacking.>')).toHaveLength(2)
})

test.concurrent('a canary whose model is lost holds up neither the writes nor its remedy', async () => {
  const acme = await tenant('failing')
  const doomed = copyOfNewModel('doomed-model')
  await acme.write(...DOCUMENTS)
  await acme.set({ model: doomed, canary: true })
  rmSync(doomed, { recursive: true })
  // Opens the models again, as a restart of ingest would.
  await acme.admin('PUT', {})

  await acme.write(upsert('oven', 'Wipe an oven while it is warm.'))
  expect(Object.keys(await acme.scores(full))).toHaveLength(4)
  expect((await acme.status()).standby).toMatchObject({ role: 'canary', generation: null })
  expect((await acme.step('promote')).body).toMatchObject({
    code: 'wrong_state',
    detail: expect.stringContaining('doomed-model'),
  })
  const waited = await cli('tenant', 'set', 'failing', '--takeover', 'auto')
  expect(waited).toMatchObject({ code: 1, stderr: expect.stringContaining('tenant rollback') })

  await acme.write(remove('fern'))
  expect(Object.keys(await acme.scores(full)).sort()).toEqual(['drain', 'kettle', 'oven'])
  expect((await acme.step('rollback')).status).toBe(200)
  expect(await acme.status()).toMatchObject({ model: DEFAULT_EMBEDDER, building: null, standby: null })
  expect(await subjectsIn('ingest', STREAMS.bodies, 'nearside.body.failing.>')).toHaveLength(3)
})

test.concurrent('a change of model that cannot be built, or a model that is lost, is left by a rollback', async () => {
  const acme = await tenant('stuck')
  await acme.write(...DOCUMENTS)
  const connection = await fleet.connect('ingest')
  const tenants = new Tenants(await JetStreamHandle.over(connection))
  await eventually(async () => {
    const { value, revision } = await tenants.get('stuck')
    const model = {
      ...value.generation.model,
      name: join(fleet.folder, 'nowhere'),
      fingerprint: 'e'.repeat(64),
    }
    await tenants.put({ ...value, wanted: { shards: 1, model } }, revision)
  }).finally(() => connection.close())
  await acme.admin('PUT', {})
  await eventually(async () => expect((await acme.status()).building.failure.detail).toContain('nowhere'))
  await acme.write(remove('fern'))
  expect((await acme.step('rollback')).status).toBe(200)
  expect((await acme.status()).building).toBeNull()

  const lost = copyOfNewModel('lost-model')
  await acme.set({ model: lost })
  rmSync(lost, { recursive: true })
  await acme.admin('PUT', {})
  const blocked = acme.write(remove('drain'))
  await eventually(async () => expect((await acme.status()).waitingMessages).toBeGreaterThan(0))
  await sleep(500)
  expect((await acme.step('rollback')).status).toBe(200)
  await blocked
  expect(Object.keys(await acme.scores(bare))).toEqual(['kettle'])
})

test('a canary is compared, promoted, and rolled back with nothing embedded again', async () => {
  const acme = await tenant('canary')
  await acme.write(...DOCUMENTS)
  const before = await acme.scores(full)
  const { generation: old } = await acme.status()
  for (const step of ['promote', 'rollback']) expect((await acme.step(step)).body.code).toBe('wrong_state')

  const set = await cli(
    'tenant',
    'set',
    'canary',
    '--model',
    NEW_MODEL,
    '--shards',
    '2',
    '--canary',
    '--json',
  )
  const { generation, standby } = JSON.parse(set.stdout)
  expect([generation, standby]).toMatchObject([old, { role: 'canary', shardCount: 2, keptUntil: null }])
  await acme.write(upsert('oven', 'Wipe an oven while it is warm.'))
  expect(await acme.scores(full)).toMatchObject(before)

  const queries = join(fleet.folder, 'labelled.jsonl')
  const lines = [{ query: 'limescale in a kettle', relevant: ['kettle'] }, { query: 'a blocked sink' }]
  writeFileSync(queries, lines.map((line) => JSON.stringify(line)).join('\n'))
  const comparison = JSON.parse(
    (await cli('tenant', 'compare', 'canary', queries, '--mode', 'vector', '--json')).stdout,
  )
  expect(comparison).toMatchObject({ overlap: 1, labelledQueries: 1, active: { generation: old, ndcg: 1 } })
  expect(comparison.queries[0].active).toEqual(Object.keys(await acme.scores(full)))
  const rank = comparison.queries[0].standby.indexOf('kettle') + 1
  expect(comparison.standby.ndcg).toBeCloseTo(1 / Math.log2(rank + 1))

  expect((await cli('tenant', 'promote', 'canary')).code).toBe(0)
  const promoted = await acme.scores(full)
  expect(promoted.kettle).not.toBe(before.kettle)
  expect(Object.keys(promoted)).toEqual(comparison.queries[0].standby)
  await acme.write(remove('fern'), remove('oven'), upsert('pan', 'Season a pan with oil.'))

  const embedded = await embeddedChunks()
  expect((await cli('tenant', 'rollback', 'canary')).code).toBe(0)
  expect(await acme.scores(full)).toEqual({
    kettle: before.kettle,
    drain: before.drain,
    pan: expect.any(Number),
  })
  expect(await acme.served()).toEqual({ full: old })
  expect(await acme.status()).toMatchObject({ generation: old, standby: { generation: standby.generation } })
  expect(await embeddedChunks()).toBe(embedded)
})

test('an edge that was away while its generation was dropped leaves it, even without the model', async () => {
  const acme = await tenant('away')
  await acme.write(...DOCUMENTS)
  await acme.scores(bare)
  await bare.stop()
  const { standby } = await acme.set({ model: NEW_MODEL })
  const connection = await fleet.connect('ingest-eu')
  const filter = `nearside.log.eu.away.${standby.generation}.>`
  await ingest.stop()
  await (await JetStreamHandle.over(connection)).manager.streams.purge('NEARSIDE_LOG_eu', { filter })
  await connection.close()
  await ingest.start()
  await acme.set({ dropStandby: true })
  await acme.write(remove('kettle'))

  await bare.start()
  const { candidates, metrics } = await acme.search(bare, { query: 'kettle or fern', mode: 'hybrid' })
  expect(candidates.map(({ documentId }) => documentId)).toEqual(['fern'])
  expect(metrics.degraded).toMatchObject([{ stage: 'vector', reason: 'model_missing' }])
})

test("status shows every tier, given only ingest's address", async () => {
  const { code, stdout } = await cli('status', '--tenant', 'away')
  const tiers = [/ingest +http\S+ +ready/, /nats +nats-1 +ready/, /edge eu +full \(\w+\) +ready/]
  for (const tier of tiers) expect(stdout).toMatch(tier)
  expect(stdout).toMatch(new RegExp(`aggregator eu +${aggregatorUrl} +not ready`))
  expect(code).toBe(1)
})
