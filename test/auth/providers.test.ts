// From nearside.toml to a verdict on a token, with a provider's keys in a file and at a URL.
import { once } from 'node:events'
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { importJWK, SignJWT } from 'jose'
import { afterAll, describe, expect, it } from 'vitest'
import { packagePath } from '../../node/system/package-path.ts'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { readFleetConfig } from '../../ops/fleet/config.ts'
import { writeMachineFiles } from '../../ops/fleet/machine-files.ts'
import { readSecrets } from '../../ops/fleet/secrets.ts'
import { ingestSettingsOf } from '../../ops/fleet/tier-settings.ts'
import { ensureSigningKeys, newSigningKey, publicKeySet, signToken } from '../../ops/keys/signing-keys.ts'
import { Authenticator } from '../../shared/http/authenticator.ts'
import { temporaryFolder } from '../harness/stack.ts'

const folder = temporaryFolder()
cpSync(packagePath('test/fixtures/fleet/v1'), folder, { recursive: true })
const data = new DataFolder(folder)
const path = join(folder, 'nearside.toml')
const released = readFileSync(path, 'utf8')
await writeMachineFiles(data, readFleetConfig(path))

const [ownKey] = await ensureSigningKeys(data)
const providerKey = await newSigningKey()
const keySet = JSON.stringify(publicKeySet([providerKey]))
writeFileSync(join(folder, 'provider.json'), keySet)
const server = createServer((_, response) => response.end(keySet)).listen(0, '127.0.0.1')
await once(server, 'listening')

afterAll(() => {
  server.close()
  rmSync(folder, { recursive: true })
})

const provided = async (claims) =>
  new SignJWT({ aud: 'nearside', sub: 'ada', tenant: 'acme', scope: 'query', ...claims })
    .setProtectedHeader({ alg: 'ES256', kid: providerKey.kid })
    .setExpirationTime('1h')
    .sign(await importJWK(providerKey))
const own = (claims) => signToken(ownKey, { tenant: 'acme', scopes: ['admin'], ttlSeconds: 600, ...claims })

function checker(...lines) {
  writeFileSync(path, released.replace('[auth]', ['[auth]', ...lines].join('\n')))
  const { auth } = ingestSettingsOf(readFleetConfig(path), readSecrets(data, 'ingest'))
  const authenticator = new Authenticator(auth)
  return async (token, scope = 'query') =>
    authenticator
      .authenticate(`Bearer ${await token}`, scope)
      .catch(({ status, message }) => `${status} ${message}`)
}

describe.each([
  ['a file', 'jwksFile = "provider.json"'],
  ['a URL', `jwksUrl = "http://127.0.0.1:${server.address().port}/"`],
])('a provider with its keys at %s', (_, keys) => {
  const audience = 'audience = "nearside"'

  it("is refused without an audience, while the fleet's own tokens work", async () => {
    const check = checker(keys)
    expect(await check(provided())).toMatch(/^401 .*auth\.audience/)
    expect(await check(own(), 'admin')).toMatchObject({ signer: 'fleet' })
  })

  it('must have made the token for this audience', async () => {
    const check = checker(keys, audience)
    expect(await check(provided({ aud: ['mail', 'nearside'] }))).toMatchObject({ tenant: 'acme' })
    for (const aud of ['mail', undefined]) expect(await check(provided({ aud }))).toMatch(/^401 .*"aud"/)
  })

  it('gives "admin" only to the subjects that are named', async () => {
    const scope = 'write admin'
    expect(await checker(keys, audience)(provided({ scope }), 'admin')).toMatch(/^403 .*auth\.adminSubjects/)
    const check = checker(keys, audience, 'adminSubjects = ["ada"]')
    expect(await check(provided({ scope }), 'admin')).toMatchObject({ subject: 'ada', signer: 'provider' })
    expect(await check(provided({ scope: 'write' }), 'admin')).toMatch(/^403/)
    for (const sub of ['bob', undefined]) {
      expect(await check(provided({ scope, sub }), 'admin')).toMatch(/^403/)
      expect((await check(provided({ scope, sub }), 'write')).scopes).toEqual(['write'])
    }
  })

  it("leaves the CLI's tokens working, whatever claims it uses itself", async () => {
    const check = checker(keys, audience, 'issuer = "idp"', 'tenantClaim = "org.id"', 'scopeClaim = "scp"')
    for (const claims of [{}, { issuer: 'idp', audience: 'nearside', tenantClaim: 'org.id' }])
      expect(await check(own(claims), 'admin')).toMatchObject({ tenant: 'acme' })
    expect(await check(own({ audience: 'mail' }), 'admin')).toMatch(/^401/)
    expect(await check(provided({ iss: 'idp', scp: ['query'] }))).toMatch(/^401 .*"org\.id"/)
    expect(await check(provided({ iss: 'idp', org: { id: 'elm' } }))).toMatch(/^403/)
  })

  it.each([
    ['scope', 'tenant', { scope: ['openid', 'query'], tenant: 'elm' }],
    ['scp', 'org.id', { scp: 'openid query', org: { id: 'elm' } }],
    ['realm.roles', 'https://a.test/org', { realm: { roles: ['query'] }, 'https://a.test/org': 'elm' }],
    ['roles', 'https://a.test/org.id', { roles: ['query'], 'https://a.test/org': { id: 'elm' } }],
  ])('may put the scopes in %s and the tenant in %s', async (scopeClaim, tenantClaim, claims) => {
    const check = checker(keys, audience, `scopeClaim = "${scopeClaim}"`, `tenantClaim = "${tenantClaim}"`)
    expect(await check(provided({ scope: 'write', ...claims }))).toMatchObject({ tenant: 'elm' })
    expect(await check(provided({ scope: 'write', ...claims }), 'write')).toMatch(/^403/)
  })
})

it('holds every token to the audience when there is no provider', async () => {
  const check = checker('audience = "nearside"')
  expect(await check(own(), 'admin')).toMatch(/^401/)
  expect(await check(own({ audience: 'nearside' }), 'admin')).toMatchObject({ tenant: 'acme' })
})

it('refuses a query without a filter under requireFilter, but not a write', async () => {
  const check = checker('requireFilter = true')
  const scopes = ['query', 'write']
  expect(await check(own({ scopes }))).toMatch(/^403 .*requireFilter/)
  expect((await check(own({ scopes, filter: { team: 'hr' } }))).filter).toEqual({ team: 'hr' })
  expect(await check(own({ scopes }), 'write')).toMatchObject({ tenant: 'acme' })
})
