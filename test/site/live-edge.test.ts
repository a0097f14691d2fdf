import { appendFileSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { parse } from 'smol-toml'
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { packagePath } from '../../node/system/package-path.ts'
import { asVariable, cloudflareVariables } from '../../ops/deploying/cloudflare-variables.ts'
import { reachabilityWarning } from '../../ops/deploying/reachability.ts'
import { ensureSecrets } from '../../ops/dev/config.ts'
import { configFrom } from '../../ops/fleet/config.ts'
import { writeMachineFiles } from '../../ops/fleet/machine-files.ts'
import { secretsPath } from '../../ops/fleet/secrets.ts'
import { Miniflare } from '../../ops/site/miniflare.ts'
import { directoryStub, shardHandles } from '../../worker/replica/environment.ts'
import { startTestStack, type TestStack } from '../harness/stack.ts'
import { dryRun } from './wrangler.ts'

const NATS = 'nats.nodes = [{ host = "127.0.0.1" }]\n'

let stack: TestStack
let configText: string

beforeAll(async () => {
  stack = await startTestStack()
  const { data, addresses, nats } = stack
  const links = (region) =>
    `websockets = ["ws://127.0.0.1:${nats.current.websocketPort}"]\naggregators = ["${addresses.aggregators[region]}"]`
  configText = `${NATS}logLevel = "error"
[regions.eu]
${links('eu')}
locationHint = "weur"
[regions.apac]
${links('apac')}
continents = ["AS", "OC"]
countries = ["FJ", "PE"]
`
  await writeMachineFiles(data, configFrom('nearside.toml', parse(configText)))
  // The stack stands in for the fleet's core, so its secrets replace those that `init` made.
  const secretFor = ensureSecrets(data)
  for (const region of ['eu', 'apac']) {
    const lines = [
      `NEARSIDE_NATS_PASSWORD_${region.toUpperCase()}=${secretFor(`nats edge-${region}`)}`,
      `NEARSIDE_TIER_SECRET=${secretFor(`tier ${region}`)}`,
      `NEARSIDE_LLM_API_KEY=key-of-${region}`,
    ]
    appendFileSync(secretsPath(data, `edge-${region}`), `${lines.join('\n')}\n`)
    await stack.edges[region].stop()
  }
})
afterAll(() => stack?.close())

/** Runs the folder as its `wrangler.toml` and `secrets.json` say. */
function run(folder) {
  const config = parse(readFileSync(join(folder, 'wrangler.toml'), 'utf8'))
  const kernels = readdirSync(join(folder, 'worker')).filter((name) => name.endsWith('.wasm'))
  const inSqlite = config.migrations.flatMap((migration) => migration.new_sqlite_classes)
  return new Miniflare({
    cf: false,
    compatibilityDate: config.compatibility_date,
    compatibilityFlags: config.compatibility_flags,
    modulesRoot: folder,
    modules: [
      { type: 'ESModule', path: join(folder, config.main) },
      ...kernels.map((name) => ({ type: 'CompiledWasm', path: join(folder, 'worker', name) })),
    ],
    bindings: { ...config.vars, ...JSON.parse(readFileSync(join(folder, 'secrets.json'), 'utf8')) },
    durableObjects: Object.fromEntries(
      config.durable_objects.bindings.map(({ name, class_name: className }) => [
        name,
        { className, useSQLite: inSqlite.includes(className) },
      ]),
    ),
    assets: {
      directory: join(folder, config.assets.directory),
      binding: config.assets.binding,
      routerConfig: {
        has_user_worker: true,
        invoke_user_worker_ahead_of_assets: config.assets.run_worker_first,
      },
    },
  })
}

it('builds one Worker that wrangler accepts, and that serves each client from their own region', async () => {
  const [config, out] = [stack.data.path('nearside.toml'), stack.data.path('cloudflare')]
  writeFileSync(config, configText)
  const built = await stack.cli('build-edge', '--config', config, '--out', out, '--json')
  expect(JSON.parse(built.stdout)).toMatchObject({ regions: ['eu', 'apac'], homeRegion: 'eu' })
  expect(built.stderr).toContain('Cloudflare cannot reach ws://127.0.0.1')
  expect(statSync(join(out, 'secrets.json')).mode & 0o777).toBe(0o600)
  for (const secret of Object.values(JSON.parse(readFileSync(join(out, 'secrets.json'), 'utf8')))) {
    expect(readFileSync(join(out, 'wrangler.toml'), 'utf8')).not.toContain(secret)
  }
  const { said } = await dryRun(out, stack.data.root, '--secrets-file', 'secrets.json')
  expect(said).toContain('env.SHARDS (ShardObject)')
  expect(said).not.toMatch(/warning/i)

  const acme = await stack.tenant('acme')
  const { writeToken } = await acme.write(
    { op: 'upsert', id: 'euros', text: 'The office in Lyon closes at five.', regions: ['eu'] },
    { op: 'upsert', id: 'yen', text: 'The office in Osaka closes at seven.', regions: ['apac'] },
  )
  const worker = run(out)
  onTestFinished(() => worker.dispose())
  async function seenFrom(country, continent) {
    const response = await worker.dispatchFetch('http://localhost/v1/search', {
      method: 'POST',
      headers: { authorization: `Bearer ${acme.token}` },
      body: JSON.stringify({
        query: 'When does the office close?',
        rerank: true,
        cache: false,
        budgetMs: 60_000,
        writeToken,
      }),
      cf: { country, continent },
    })
    const { candidates, metrics } = await response.json()
    expect(metrics).toMatchObject({ path: 'aggregator', degraded: [] })
    return [metrics.region, ...candidates.map(({ documentId }) => documentId)]
  }
  expect(await seenFrom('FR', 'EU')).toEqual(['eu', 'euros'])
  expect(await seenFrom('JP', 'AS')).toEqual(['apac', 'yen'])
  expect(await seenFrom('PE', 'SA')).toEqual(['apac', 'yen'])
  expect(await seenFrom('T1', undefined)).toEqual(['eu', 'euros'])
})

it("passes wrangler's dry run with the package's own wrangler.toml", async () => {
  const { said } = await dryRun(packagePath(), stack.data.root)
  expect(said).toContain('env.DIRECTORY (DirectoryObject)')
  expect(said).not.toMatch(/warning/i)
})

describe("a Worker's variables", () => {
  const variablesOf = (text, regions = ['eu', 'apac']) =>
    cloudflareVariables(configFrom('nearside.toml', parse(NATS + text)), regions, stack.data)
  const ROUTED = '[regions.apac]\ncontinents = ["AS"]\n'

  it('place every Durable Object by its hint and jurisdiction', async () => {
    const { replica } = variablesOf(
      `${ROUTED}locationHint = "apac"\n[regions.eu]\nlocationHint = "weur"\njurisdiction = "eu"`,
    )
    // Local workerd has neither, so a stand-in records what Cloudflare would be asked.
    const namespace = (jurisdiction) => ({
      jurisdiction: namespace,
      idFromName: () => jurisdiction,
      get: (confinedTo, { locationHint }) => ({ ping: () => [confinedTo, locationHint] }),
    })
    const env = { NEARSIDE_REPLICA: JSON.stringify(replica), DIRECTORY: namespace(), SHARDS: namespace() }
    const placesIn = (region) => {
      const site = { region, replica: 0 }
      const stubs = [
        directoryStub(env, site),
        ...shardHandles(env, site, 'acme', { id: 1, shards: 2 }).map(({ stub }) => stub),
      ]
      return Promise.all(stubs.map((stub) => stub.ping()))
    }
    expect(await placesIn('eu')).toEqual(Array(3).fill(['eu', 'weur']))
    expect(await placesIn('apac')).toEqual(Array(3).fill([undefined, 'apac']))
  })

  it("give each region's LLM its own key, and one region's Worker nothing of another's", () => {
    const llms = 'llms = [{ url = "https://llm.example.com/v1" }]\n'
    const text = `${ROUTED}${llms}[regions.eu]\n${llms}`
    const { edge } = variablesOf(text)
    expect([edge.llms[0].key, edge.regions.apac.llms[0].key]).toEqual(['key-of-eu', 'key-of-apac'])
    expect(JSON.stringify(variablesOf(text, ['eu']))).not.toMatch(/apac/i)
  })

  it('leave out what suits only a private machine', () => {
    const { edge, replica } = variablesOf(
      '[edge]\nopenMetrics = true\nmemoryBytesMax = 1_000_000_000\n[regions.eu]',
      ['eu'],
    )
    expect(edge.openMetrics).toBe(false)
    expect(replica.memoryBytesMax).toBeLessThan(128_000_000)
  })

  it.each([
    ['[regions.eu]\n[regions.apac]', 'say whom each of eu, apac serves'],
    [`${ROUTED}[regions.eu]\ncontinents = ["EU"]`, 'except for exactly one'],
    [`${ROUTED}[regions.eu]\ncontinents = ["AS"]`, 'two regions have "AS"'],
    [`${ROUTED}[regions.eu]\nedge = { public = { tenant = "a" } }`, 'have different settings'],
  ])('are refused for %j', (text, cause) => {
    expect(() => variablesOf(text)).toThrow(cause)
  })

  it("are refused past Cloudflare's size", () => {
    expect(asVariable('NEARSIDE_EDGE', 'é'.repeat(2559))).toHaveLength(2561)
    expect(() => asVariable('NEARSIDE_EDGE', 'é'.repeat(2560))).toThrow('5122 bytes')
  })
})

it('tells from an address alone whether Cloudflare could call it safely', () => {
  const hosts = [
    'localhost',
    'nats',
    '10.0.0.5',
    '172.20.1.1',
    '192.168.0.9',
    '[::1]',
    '[fd00::1]',
    'llm.internal',
  ]
  for (const host of hosts)
    expect(reachabilityWarning(`https://${host}:8000/v1`), host).toContain('cannot reach')
  for (const host of ['203.0.113.5', '[2001:db8::1]'])
    expect(reachabilityWarning(`https://${host}/v1`), host).toContain('cannot fetch an IP address')
  expect(reachabilityWarning('ws://nats.example.com')).toContain('no TLS')
  expect(['wss://10.example.com', 'https://db8.example.com'].map(reachabilityWarning)).toEqual([
    undefined,
    undefined,
  ])
})
