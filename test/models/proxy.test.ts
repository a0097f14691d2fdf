import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'
import { createServer as createHttpServer } from 'node:http'
import { createServer as createHttpsServer } from 'node:https'
import { connect } from 'node:net'
import { join } from 'node:path'
import { expect, it, onTestFinished, vi } from 'vitest'
import { downloadRelease } from '../../ops/nats/release.ts'
import { folderOf } from '../files/folders.ts'
import { runCli } from '../harness/stack.ts'
import { localServer } from './local-server.ts'
import { fixture } from './tiny.ts'

const NO_PROXIES = { http_proxy: '', https_proxy: '', HTTP_PROXY: '', HTTPS_PROXY: '', no_proxy: undefined }

async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => server.close().closeAllConnections())
  return server.address().port
}

/** A hub with TLS, and a proxy that opens tunnels to it alone. */
async function hubBehindProxy() {
  const cwd = folderOf({})
  const request = 'req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=hub'.split(' ')
  execFileSync('openssl', [...request, '-addext', 'subjectAltName=IP:127.0.0.1'], { cwd, stdio: 'ignore' })
  const tls = { key: readFileSync(join(cwd, 'key.pem')), cert: readFileSync(join(cwd, 'cert.pem')) }
  const hubPort = await listening(
    createHttpsServer(tls, ({ url }, response) => {
      const path = fixture(`tiny/embedder/${url.replace(/^.*?\/resolve\/.*?\//, '')}`)
      if (existsSync(path)) response.setHeader('x-repo-commit', 'c'.repeat(40)).end(readFileSync(path))
      else response.writeHead(404).end()
    }),
  )
  const tunnels = []
  const proxy = createHttpServer().on('connect', ({ url, headers }, client) => {
    tunnels.push([url, atob(headers['proxy-authorization'].split(' ')[1])])
    const upstream = connect(hubPort, '127.0.0.1', () => client.write('HTTP/1.1 200 OK\r\n\r\n'))
    for (const socket of [client, upstream]) socket.on('error', () => {})
    client.pipe(upstream).pipe(client)
  })
  const env = {
    ...process.env,
    ...NO_PROXIES,
    NO_PROXY: '',
    HF_TOKEN: '',
    HF_ENDPOINT: `https://127.0.0.1:${hubPort}`,
    HTTPS_PROXY: `ada:secret@127.0.0.1:${await listening(proxy)}`,
    NODE_EXTRA_CA_CERTS: join(cwd, 'cert.pem'),
    NEARSIDE_CACHE: join(cwd, 'cache'),
  }
  return {
    tunnels,
    hubPort,
    pull: () => runCli(['models', 'pull', 'tiny/embedder', '--out', 'out'], { cwd, env }),
  }
}

it('pulls a model through HTTPS_PROXY, with its password', async () => {
  const { pull, tunnels, hubPort } = await hubBehindProxy()
  expect(await pull()).toMatchObject({ code: 0 })
  expect(tunnels).toContainEqual([`127.0.0.1:${hubPort}`, 'ada:secret'])
})

it('asks the proxy for nats-server, unless NO_PROXY names the host', async () => {
  const asked = []
  const noting = (who) => localServer(({ url }, response) => response.end(String(asked.push([who, url]))))
  const [release, proxy] = [await noting('release'), await noting('proxy')]
  onTestFinished(() => vi.unstubAllEnvs())
  for (const [name, value] of Object.entries({ ...NO_PROXIES, HTTP_PROXY: proxy.url }))
    vi.stubEnv(name, value)
  const download = () => downloadRelease(release.url, 'nats-server', folderOf({}))
  for (const hosts of ['', 'localhost, 127.0.0.1']) {
    vi.stubEnv('NO_PROXY', hosts)
    await expect(download()).rejects.toThrow('no build')
  }
  expect(asked).toEqual([
    ['proxy', `${release.url}/SHA256SUMS`],
    ['release', '/SHA256SUMS'],
  ])
  vi.stubEnv('HTTP_PROXY', 'ftp://ada:secret@127.0.0.1')
  await expect(download()).rejects.toThrow(/^(?!.*secret).*HTTP_PROXY must be an address/)
})
