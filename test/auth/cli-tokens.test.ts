// The built CLI, against a server that only notes the tokens that it is sent.
import { once } from 'node:events'
import { rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { decodeJwt } from 'jose'
import { afterAll, expect, it, vi } from 'vitest'
import { resolveTarget } from '../../cli/target.ts'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { ensureSigningKeys } from '../../ops/keys/signing-keys.ts'
import { runCli, temporaryFolder } from '../harness/stack.ts'

const folder = temporaryFolder()
const data = new DataFolder(join(folder, 'data'))
await ensureSigningKeys(data)

const seen = []
const server = createServer((request, response) => {
  const { scope, sub, exp, iat } = decodeJwt(request.headers.authorization.split(' ')[1])
  seen.push({ path: request.url, scope, sub, minutes: (exp - iat) / 60 })
  const results = [{ id: 'a.md', status: 'applied' }]
  response.end(
    JSON.stringify({
      documents: [],
      sources: [],
      tenantRegions: ['eu'],
      cursor: null,
      results,
      writeToken: 'w',
    }),
  )
}).listen(0, '127.0.0.1')
await once(server, 'listening')
const url = `http://127.0.0.1:${server.address().port}`

afterAll(() => {
  server.close()
  rmSync(folder, { recursive: true })
})

async function tokensOf(...args) {
  await runCli([...args, '--url', url, '--data', data.root], { env: { ...process.env, USER: 'ada' } })
  return seen.splice(0)
}

it('sends an edge no token that can write or administer, and none that lasts', async () => {
  const minutes = expect.closeTo(5, 1)
  expect(await tokensOf('search', 'kettle', '--explain')).toEqual([
    { path: '/v1/search', scope: 'query explain', minutes },
  ])
  writeFileSync(join(folder, 'a.md'), 'Descale the kettle.')
  expect((await tokensOf('ingest', join(folder, 'a.md'), '--edge-url', url)).slice(-2)).toEqual([
    { path: expect.stringContaining('/v1/changes'), scope: 'write', minutes },
    { path: '/v1/search', scope: 'query', minutes },
  ])
})

it('names who administers', async () => {
  const [first] = await tokensOf('export')
  expect(first).toMatchObject({ scope: 'admin', sub: expect.stringMatching(/^ada@./) })
})

it('has a valid token however long a command runs', async () => {
  const { token } = await resolveTarget({ url, data: data.root }, { tier: 'ingest', scopes: ['write'] })
  vi.setSystemTime(Date.now() + 86_400_000)
  expect(decodeJwt(await token()).exp).toBeGreaterThan(Date.now() / 1000)
  vi.useRealTimers()
})
