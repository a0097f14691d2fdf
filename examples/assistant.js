// The back end of an assistant over customers' files. docs/guides/assistant.md runs it.
//   node assistant.js keys     writes assistant-key.json, which is secret, and assistant-jwks.json
//   node assistant.js          serves on port 3000
import { readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { buffer, json } from 'node:stream/consumers'
import { exportJWK, generateKeyPair, SignJWT } from 'jose'
import { NearsideClient, NearsideError } from 'nearside'

const { EDGE = 'http://127.0.0.1:8787', INGEST = 'http://127.0.0.1:8790', PORT = 3000 } = process.env
const HEADER = { alg: 'ES256', kid: 'assistant-1' }
const FILE_BYTES_MAX = 32 * 1024 * 1024

const PAGE = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Assistant</title>
<nearside-search></nearside-search>
<script type="module">
  import '${EDGE}/widget.js'
  let token
  setInterval(() => (token = undefined), 60_000)
  document.querySelector('nearside-search').token = async () => (token ??= await (await fetch('/token' + location.search)).text())
</script>`

if (process.argv[2] === 'keys') {
  const { privateKey, publicKey } = await generateKeyPair(HEADER.alg, { extractable: true })
  writeFileSync('assistant-key.json', JSON.stringify(await exportJWK(privateKey)), {
    mode: 0o600,
    flag: 'wx',
  })
  writeFileSync(
    'assistant-jwks.json',
    JSON.stringify({ keys: [{ ...(await exportJWK(publicKey)), ...HEADER }] }),
  )
  process.exit()
}

const key = JSON.parse(readFileSync('assistant-key.json', 'utf8'))

function sign(claims) {
  return new SignJWT(claims)
    .setProtectedHeader(HEADER)
    .setAudience('nearside')
    .setExpirationTime('5m')
    .sign(key)
}

/** This believes the URL. Replace it with your own sign-in before anyone else can reach the server. */
function userOf({ searchParams }) {
  const [name, tenant] = searchParams.get('user')?.split('@') ?? []
  if (!name || !tenant) throw new NearsideError('unauthorized', 'Add ?user=NAME@CUSTOMER to the URL.')
  return { name, tenant }
}

async function handle(request) {
  const url = new URL(request.url, 'http://localhost')
  const { name, tenant } = userOf(url)
  // The filter is signed, so the browser cannot widen it.
  if (url.pathname === '/token')
    return ['text/plain', await sign({ tenant, scope: 'query', filter: { acl: name } })]
  if (!url.pathname.startsWith('/files/')) return ['text/html', PAGE]

  // A token that can write never leaves the back end.
  const nearside = new NearsideClient({ ingestUrl: INGEST, token: () => sign({ tenant, scope: 'write' }) })
  // Under its owner's name, so that no one else can replace or share it.
  const id = `${encodeURIComponent(name)}/${decodeURIComponent(url.pathname.slice('/files/'.length))}`
  const reply = (result) => ['application/json', JSON.stringify(result)]
  if (request.method === 'DELETE') return reply(await nearside.deleteFile(id))
  if (request.method === 'PATCH')
    return reply(
      await nearside.patchFile(id, { metadata: { acl: [name, ...(await json(request)).readers] } }),
    )
  if (request.method !== 'PUT') throw new NearsideError('method_not_allowed', 'Use PUT, PATCH or DELETE.')
  if (!(request.headers['content-length'] <= FILE_BYTES_MAX))
    throw new NearsideError('too_large', 'The file is too large.')
  return reply(await nearside.putFile(id, await buffer(request), { metadata: { acl: [name] } }))
}

createServer((request, response) =>
  handle(request).then(
    ([type, body]) => response.writeHead(200, { 'content-type': type }).end(body),
    (error) => response.writeHead(error.status ?? 500, { 'content-type': 'text/plain' }).end(error.message),
  ),
).listen(PORT, '127.0.0.1', () => console.log(`http://127.0.0.1:${PORT}/?user=ann@acme`))
