import { once } from 'node:events'
import { mkdirSync, readFileSync } from 'node:fs'
import { createServer, type Server } from 'node:http'
import { join } from 'node:path'
import { parseEnv } from 'node:util'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { packagePath } from '../../node/system/package-path.ts'
import { newSigningKey, publicKeySet, type SigningKey, signToken } from '../../ops/keys/signing-keys.ts'
import { eventually, type Fleet, freePort, natsNodes, type Service, startFleet } from '../harness/fleet.ts'
import { type ScriptedLlm, startScriptedLlm } from '../harness/scripted-llm.ts'
import { call, runCli } from '../harness/stack.ts'

const QUESTION = { query: 'How do I descale a kettle?', budgetMs: 60_000, cache: false }

let fleet: Fleet
let llm: ScriptedLlm
let provider: Server
let providerKey: SigningKey
let firstProcessPort: number
let token: string
let writeToken: string
let ingest: Service
let aggregator: Service
let edge: Service

const variablesOf = (role: string) => parseEnv(readFileSync(fleet.data.path('fleet', `${role}.env`), 'utf8'))

/** As on a machine of its own: an empty data folder, and its secrets in variables. */
function machine(name: string, role: string, own: { env?: object; tables?: object } = {}) {
  const env = { ...variablesOf(role), ...own.env }
  return fleet.tier(name, [role.split('-')[0]], { tables: own.tables, env, data: join(fleet.folder, name) })
}

const processes = async () => (await call(`${edge.about.adminUrl}/healthz`, null)).body.processes

beforeAll(async () => {
  llm = await startScriptedLlm()
  providerKey = await newSigningKey()
  provider = createServer((_, response) => response.end(JSON.stringify(publicKeySet([providerKey]))))
  await once(provider.listen(0, '127.0.0.1'), 'listening')
  const port = await freePort()
  firstProcessPort = await freePort(2)
  const tables = {
    nats: { nodes: await natsNodes(1) },
    auth: { jwksUrl: `http://127.0.0.1:${provider.address().port}/jwks`, audience: 'nearside' },
    ingest: { port: 0, threads: 1 },
    edge: { port: 0, processes: 2, firstProcessPort },
    aggregator: { port, threads: 1 },
    regions: {
      eu: {
        aggregators: [`http://127.0.0.1:${port}`],
        llms: [{ url: llm.url, cacheSalt: true }],
        jurisdiction: 'eu',
      },
    },
  }
  fleet = await startFleet(tables)
  token = await fleet.token('acme')
  ingest = machine('ingest', 'ingest')
  aggregator = machine('aggregator', 'aggregator-eu', { env: { NEARSIDE_LLM_API_KEY: 'llm-key' } })
  edge = machine('edge', 'edge-eu')
  await Promise.all([ingest, aggregator, edge].map((tier) => tier.start()))
  const changes = [{ op: 'upsert', id: 'kettle', text: 'Descale a kettle with citric acid.' }]
  writeToken = (await call(`${ingest.about.url}/v1/changes`, token, { changes })).body.writeToken
})

afterAll(async () => {
  provider?.close()
  await Promise.all([llm?.close(), fleet?.close()])
})

test('nearside init writes a fleet, and running it again changes nothing', async () => {
  const cwd = join(fleet.folder, 'new')
  mkdirSync(cwd)
  const first = await runCli(['init', '--regions', 'us', '--nats', 'a,b,c', '--json'], { cwd })
  expect(JSON.parse(first.stdout).written).toEqual(
    expect.arrayContaining(['nearside.toml', '.nearside/fleet/nats-3.conf', '.nearside/fleet/edge-us.env']),
  )
  expect((await runCli(['init'], { cwd })).stdout).toBe('Every file is up to date.\n')
})

test('an answer passes through every tier', async () => {
  for (const url of [ingest.about.url, aggregator.about.url, edge.about.url, edge.about.adminUrl])
    expect((await call(`${url}/readyz`, null)).status).toBe(200)
  const { body } = await call(`${edge.about.url}/v1/answer`, token, { ...QUESTION, writeToken })
  expect(body).toMatchObject({
    generator: 'llm',
    sources: [{ documentId: 'kettle' }],
    metrics: { degraded: [] },
  })
  expect(llm.requests.at(-1)).toMatchObject({
    headers: { authorization: 'Bearer llm-key' },
    body: { cache_salt: expect.any(String) },
  })
})

test("an identity provider's token is accepted, and a stranger's is not", async () => {
  const claims = {
    tenant: 'acme',
    scopes: ['query', 'write'] as const,
    ttlSeconds: 600,
    audience: 'nearside',
  }
  for (const [key, status] of [
    [providerKey, 200],
    [await newSigningKey(), 401],
  ]) {
    const bearer = await signToken(key, claims)
    expect((await call(`${edge.about.url}/v1/search`, bearer, QUESTION)).status).toBe(status)
    expect((await call(`${ingest.about.url}/v1/documents`, bearer)).status).toBe(status)
  }
})

test("the admin port has every process's metrics, behind the token", async () => {
  const url = `${edge.about.adminUrl}/metrics`
  expect((await call(url, token)).status).toBe(401)
  const { body } = await call(url, variablesOf('edge-eu').NEARSIDE_METRICS_TOKEN)
  expect(body).toContain(
    '# TYPE nearside_edge_in_flight gauge\nnearside_edge_in_flight{process="0"} 0\nnearside_edge_in_flight{process="1"} 0\n',
  )
  expect(body).toMatch(/^nearside_edge_requests_total\{process="\d",route=/m)
})

test("the alert rules cover the manual's Watch table, with metrics that the tiers serve", async () => {
  const namesIn = (text: string) =>
    new Set(text.match(/nearside_\w+/g).map((name) => name.replace(/_bucket$/, '')))
  const [table] = readFileSync(packagePath('docs/operating.md'), 'utf8').match(/^\| Watch .*?\n\n/ms)
  const alerted = namesIn(readFileSync(packagePath('deploy/alerts.yaml'), 'utf8'))
  expect([...alerted]).toEqual(expect.arrayContaining([...namesIn(table)]))

  const pages = await Promise.all([
    call(`${edge.about.adminUrl}/metrics`, variablesOf('edge-eu').NEARSIDE_METRICS_TOKEN),
    ...[ingest, aggregator].map(({ about }) => call(`${about.url}/metrics`, null)),
  ])
  const served = namesIn(pages.map(({ body }) => body).join('\n'))
  expect([...alerted].filter((name) => !served.has(name))).toEqual([])
})

test('while a killed workerd is restarted, the port goes on answering', async () => {
  const [{ pid }] = await processes()
  process.kill(pid, 'SIGKILL')
  await eventually('its death is noticed', async () => (await processes())[0].pid !== pid)
  expect(
    (await call(`${edge.about.url}/v1/search`, token, { ...QUESTION, writeToken })).body.candidates,
  ).toHaveLength(1)
  await eventually('it is warm again', async () => (await processes())[0].ready)
  expect((await processes()).map(({ restarts, url }) => [restarts, url])).toEqual([
    [1, `http://127.0.0.1:${firstProcessPort}`],
    [0, `http://127.0.0.1:${firstProcessPort + 1}`],
  ])
})

test("a second edge is refused the first one's storage", async () => {
  await expect(machine('edge', 'edge-eu').start()).rejects.toThrow(/already runs from/)
})

// The running tiers serve the same two APIs as vLLM, with the same weights.
test('ingest embeds, and an aggregator reranks, on remote servers', async () => {
  const [remoteIngest, remoteAggregator] = await Promise.all([
    machine('remote-ingest', 'ingest', {
      env: { NEARSIDE_EMBEDDING_API_KEY: token },
      tables: { ingest: { port: 0, embeddingServer: { url: `${edge.about.url}/v1` } } },
    }).start(),
    machine('remote-aggregator', 'aggregator-eu', {
      env: { NEARSIDE_RERANK_API_KEY: token },
      tables: {
        aggregator: { port: 0 },
        regions: { eu: { rerankServer: { url: `${aggregator.about.url}/v1` } } },
      },
    }).start(),
  ])
  expect(await ingest.stop('SIGTERM')).toBe(0)
  const embeddings = async () => {
    const { body } = await call(
      `${edge.about.adminUrl}/metrics`,
      variablesOf('edge-eu').NEARSIDE_METRICS_TOKEN,
    )
    return [...body.matchAll(/^nearside_edge_requests_total.*embeddings.* (\d+)$/gm)].reduce(
      (sum, [, count]) => sum + Number(count),
      0,
    )
  }
  const before = await embeddings()
  const written = await call(
    `${remoteIngest.about.url}/v1/documents/drain`,
    token,
    { text: 'Use a plunger.' },
    'PUT',
  )
  expect([written.body.status, await embeddings()]).toEqual(['applied', before + 1])

  const ranked = await call(`${remoteAggregator.about.url}/v1/rerank`, token, {
    query: QUESTION.query,
    documents: ['Use a plunger.', 'Descale it with acid.'],
  })
  expect(ranked.body.results.map(({ index }) => index)).toEqual([1, 0])
  expect((await call(`${aggregator.about.url}/metrics`, null)).body).toMatch(
    /route="\/v1\/rerank",status="200"/,
  )
})

test('on SIGTERM an answer under way is finished, and the tiers exit cleanly', async () => {
  llm.script({ text: 'Use citric acid, and then rinse it twice [1].', tokenMs: 150 })
  const answering = call(`${edge.about.url}/v1/answer`, token, { ...QUESTION, writeToken })
  await eventually('the LLM is asked', () => llm.open() === 1)
  const exits = [edge, aggregator].map((tier) => tier.stop('SIGTERM'))
  expect((await answering).body).toMatchObject({
    answer: 'Use citric acid, and then rinse it twice [1].',
    finishReason: 'stop',
  })
  expect(await Promise.all(exits)).toEqual([0, 0])
  await expect(fetch(`${edge.about.url}/healthz`)).rejects.toThrow()
  for (const line of [...edge.log, ...aggregator.log, ...ingest.log])
    expect(JSON.stringify(JSON.parse(line))).not.toMatch(/descale/i)
})
