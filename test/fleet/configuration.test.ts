import { cpSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { parse } from 'smol-toml'
import { afterAll, describe, expect, test, vi } from 'vitest'
import { tierSecretCheck } from '../../aggregator/tier-secret.ts'
import { packagePath } from '../../node/system/package-path.ts'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { claimStack } from '../../ops/data/running-stack.ts'
import { chooseRegion, configFrom, readFleetConfig } from '../../ops/fleet/config.ts'
import { configTemplate } from '../../ops/fleet/config-template.ts'
import { readCredentials } from '../../ops/fleet/credentials.ts'
import { writeMachineFiles } from '../../ops/fleet/machine-files.ts'
import { natsServers, natsWebsockets } from '../../ops/fleet/nats-nodes.ts'
import { replaceNatsPasswords, rotate } from '../../ops/fleet/rotation.ts'
import { readSecrets } from '../../ops/fleet/secrets.ts'
import { aggregatorSettingsOf, edgeConfigurationOf, ingestSettingsOf } from '../../ops/fleet/tier-settings.ts'
import { ensureSigningKeys, signToken } from '../../ops/keys/signing-keys.ts'
import { Authenticator } from '../../shared/http/authenticator.ts'

const folder = mkdtempSync(join(tmpdir(), 'nearside-config-'))
afterAll(() => rmSync(folder, { recursive: true }))

const template = configTemplate({ regions: ['eu', 'apac'], natsHosts: ['a', 'b', 'c'] })
const config = configFrom('nearside.toml', parse(template))
const edited = (from: string, to: string) => configFrom('nearside.toml', parse(template.replace(from, to)))

async function initialized(name: string) {
  const data = new DataFolder(join(folder, name))
  await writeMachineFiles(data, config)
  return data
}

describe('nearside.toml', () => {
  test('every example in the template is valid', () => {
    const { ingest, regions } = configFrom(
      'nearside.toml',
      parse(template.replace(/^# (\w+ = .*|\[\[.*)$/gm, '$1')),
    )
    expect([ingest.debezium.length, regions.eu.llms.length, regions.apac.edge.pinned]).toEqual([
      1,
      1,
      ['acme'],
    ])
  })

  test('a region overrides single keys of [edge], and inherits the rest', () => {
    const tables = parse(
      `${template}\n[edge.caches]\nttlMs = 5\nsemantic = true`.replace(
        'port = 8788',
        'port = 1, caches.ttlMs = 7',
      ),
    )
    const { eu, apac } = configFrom('nearside.toml', tables).regions
    expect([eu.edge.caches.ttlMs, apac.edge.caches.ttlMs, apac.edge.caches.semantic]).toEqual([5, 7, true])
  })

  test.each([
    ['[edge]', '[edge]\nproceses = 2', 'Unknown field "edge.proceses"'],
    ['port = 8788', 'port = "80"', '"regions.apac.edge.port"'],
    ['[regions.apac]', '[regions.APAC]', 'regions.APAC'],
    ['{ host = "a"', '# {', '"nats.nodes": must list one node'],
    ['host = "a"', 'host = "a:4222"', 'without a port'],
    ['# llms = [{', 'llms = [{ key = "sk",', 'set NEARSIDE_LLM_API_KEY instead'],
    ['[auth]', '[auth]\nownKeys = false', 'needs "jwksFile" or "jwksUrl"'],
    ['format = 1', 'format = 2', 'newer Nearside'],
  ])('%s as %j is refused', (from, to, message) => expect(() => edited(from, to)).toThrow(message))

  test('a file that is not TOML is refused with its line, and one saved on Windows is read', () => {
    const path = join(folder, 'saved.toml')
    writeFileSync(path, '\n\nlogLevel = info')
    expect(() => readFleetConfig(path)).toThrow(/saved.toml, line 3/)
    for (const encoding of ['utf8', 'utf16le'] as const) {
      writeFileSync(path, `\ufeff${template.replaceAll('\n', '\r\n')}`, encoding)
      expect(readFleetConfig(path).regions).toEqual(config.regions)
    }
  })

  test('with TLS at NATS, no tier is sent to a plain address', () => {
    const secure = edited('# tls =', 'tls =')
    expect([natsServers(secure)[0], natsWebsockets(secure, 'eu')[0]]).toEqual([
      'tls://a:4222',
      'wss://a:9222',
    ])
  })

  test('a region is never guessed', () => {
    expect(() => chooseRegion(config, undefined)).toThrow('one of eu, apac')
    expect(() => chooseRegion(config, 'us')).toThrow('no region "us"')
  })
})

describe('secrets', () => {
  test("a machine's file holds nothing of another tier or region, and no signing key", async () => {
    const data = await initialized('separate')
    const { natsPasswords, regions } = readCredentials(data)
    const [{ d }] = await ensureSigningKeys(data)
    const tiers = Object.entries(regions).map(([region, { tier }]) => [`tier ${region}`, tier[0]])
    const secrets = [...Object.entries(natsPasswords), ...tiers, ['signing key', d]]
    const heldBy = (role: string) => {
      const keys = Buffer.from(readSecrets(data, role).get('NEARSIDE_PUBLIC_KEYS') ?? '', 'base64url')
      const text = readFileSync(data.path('fleet', `${role}.env`), 'utf8') + keys
      return secrets.filter(([, secret]) => text.includes(secret)).map(([name]) => name)
    }
    expect(heldBy('edge-eu')).toEqual(['edge-eu', 'tier eu'])
    expect(heldBy('aggregator-apac')).toEqual(['tier apac'])
    expect(heldBy('ingest')).toEqual(['ingest', 'ingest-eu', 'ingest-apac'])
    expect(heldBy('publisher')).toEqual(['publisher'])
    expect(statSync(data.path('fleet', 'edge-eu.env')).mode & 0o077).toBe(0)
  })

  test("writing again keeps every secret and the operator's own variables", async () => {
    const data = await initialized('again')
    writeFileSync(data.path('fleet', 'edge-eu.env'), 'NEARSIDE_LLM_API_KEY=mine\n', { flag: 'a' })
    expect(await writeMachineFiles(data, config)).toEqual([])
    replaceNatsPasswords(data, readCredentials(data), ['edge-eu'])
    const changed = (await writeMachineFiles(data, config)).map((path) => path.split('/').at(-1))
    expect(changed).toEqual(['nats-1.conf', 'nats-2.conf', 'nats-3.conf', 'edge-eu.env'])
    expect(readSecrets(data, 'edge-eu').get('NEARSIDE_LLM_API_KEY')).toBe('mine')
  })

  test('a variable wins over the file, and a missing secret is named', async () => {
    const secrets = readSecrets(await initialized('variables'), 'edge-eu')
    expect(() => edgeConfigurationOf(config, 'apac', secrets)).toThrow(
      'NEARSIDE_NATS_PASSWORD_APAC is not set',
    )
    vi.stubEnv('NEARSIDE_NATS_PASSWORD_EU', 'from-a-vault')
    expect(edgeConfigurationOf(config, 'eu', secrets).natsPassword).toBe('from-a-vault')
    vi.unstubAllEnvs()
  })

  test('a private key in "jwksFile" is refused', async () => {
    const data = await initialized('private')
    const withFile = edited('[auth]', `[auth]\njwksFile = '${data.path('keys', 'signing.json')}'`)
    expect(() => ingestSettingsOf(withFile, readSecrets(data, 'ingest'))).toThrow('is a private key')
  })

  test('the first formats of nearside.toml and fleet.json are still read', async () => {
    cpSync(packagePath('test/fixtures/fleet/v1'), join(folder, 'v1'), { recursive: true })
    const [data, released] = [
      new DataFolder(join(folder, 'v1')),
      readFleetConfig(join(folder, 'v1', 'nearside.toml')),
    ]
    await writeMachineFiles(data, released)
    expect(edgeConfigurationOf(released, 'eu', readSecrets(data, 'edge-eu')).natsPassword).toBe(
      'example-edge-eu',
    )
  })
})

test('machines one step of a rotation apart accept each other, and at its end the old key is refused', async () => {
  const data = await initialized('rotation')
  async function machines() {
    await writeMachineFiles(data, config)
    const edge = edgeConfigurationOf(config, 'eu', readSecrets(data, 'edge-eu'))
    const { secrets, auth } = aggregatorSettingsOf(config, 'eu', readSecrets(data, 'aggregator-eu'))
    const token = await signToken((await ensureSigningKeys(data))[0], {
      tenant: 'acme',
      scopes: ['query'],
      ttlSeconds: 600,
    })
    const checks = [
      async (other) => tierSecretCheck(secrets)(`Bearer ${other.edge.tierSecret}`),
      (other) => new Authenticator(auth).authenticate(`Bearer ${other.token}`, 'query'),
    ]
    const accepts = async (other) =>
      (await Promise.allSettled(checks.map((check) => check(other)))).map(
        ({ status }) => status === 'fulfilled',
      )
    return { edge, token, accepts }
  }
  const first = await machines()
  await expect(rotate(data, readCredentials(data), 'finish')).rejects.toThrow(
    'The next step is `nearside rotate begin`',
  )
  let before = first
  for (const step of ['begin', 'switch', 'finish'] as const) {
    await rotate(data, readCredentials(data), step)
    const after = await machines()
    expect([step, ...(await before.accepts(after)), ...(await after.accepts(before))]).toEqual([
      step,
      true,
      true,
      true,
      true,
    ])
    before = after
  }
  expect(await before.accepts(first)).toEqual([false, false])
})

test.runIf(process.platform === 'linux')(
  'after a reboot, a folder is not held by a stranger with the same process id',
  () => {
    const data = new DataFolder(join(folder, 'rebooted')).create()
    const heldBy = (holder: object) =>
      writeFileSync(data.path('stack.json'), JSON.stringify({ ...holder, addresses: null }))
    heldBy({ pid: process.ppid })
    expect(() => claimStack(data)).toThrow('already runs')
    heldBy({ pid: process.ppid, started: 'before the reboot' })
    expect(() => claimStack(data)).not.toThrow()
  },
)

test("the Compose file's configuration is valid", () => {
  expect(Object.keys(readFleetConfig(packagePath('deploy/nearside.toml')).regions)).toEqual(['eu', 'apac'])
})
