// Faults that a real stack will not produce on demand. `test/files/commands.test.ts` runs the client against one.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { build } from 'esbuild'
import { describe, expect, it } from 'vitest'
import { NearsideClient } from '../../shared/client/index.ts'

function scripted(replies, options = {}) {
  const requests = []
  const fetch = async (url, init) => {
    requests.push({ url, ...init })
    const reply = replies.shift()
    if (reply instanceof Error) throw reply
    return reply
  }
  const urls = { edgeUrl: 'https://edge.test/base/', ingestUrl: 'https://ingest.test' }
  return { client: new NearsideClient({ ...urls, fetch, ...options }), requests }
}

const problem = (status, code, retryAfter = '0') =>
  Response.json(
    { code, detail: 'Because.', regions: ['eu'] },
    { status, headers: { 'retry-after': retryAfter } },
  )
const found = () => Response.json({ candidates: [] })
const reset = () => new TypeError('fetch failed', { cause: new Error('other side closed') })
const query = { query: 'tea' }

async function collect(iterable) {
  const items = []
  for await (const item of iterable) items.push(item)
  return items
}

it('tries a refused request again, with a fresh token each time', async () => {
  const tokens = ['one', 'two', 'three']
  const replies = [problem(429, 'rate_limited'), problem(503, 'overloaded'), found()]
  const { client, requests } = scripted(replies, { token: async () => tokens.shift() })
  expect(await client.search(query)).toEqual({ candidates: [] })
  expect(requests.map(({ url, headers }) => `${url} ${headers.authorization}`)).toEqual(
    ['one', 'two', 'three'].map((token) => `https://edge.test/base/v1/search Bearer ${token}`),
  )
})

it.each([
  [
    [problem(421, 'wrong_region')],
    { code: 'wrong_region', message: 'Because.', extensions: { regions: ['eu'] } },
  ],
  [[problem(429, 'rate_limited', '120')], { code: 'rate_limited', retryAfterMs: 120_000 }],
  [[1, 2, 3].map(() => problem(503, 'overloaded')), { code: 'overloaded' }],
  [[new Response('<html>', { status: 404 })], { code: 'invalid_config' }],
  [[new Response('<html>', { status: 502 })], { code: 'upstream_failed' }],
  [[new Response('<html>')], { code: 'upstream_failed' }],
  [
    [reset(), reset()],
    { code: 'unavailable', message: 'Cannot reach https://edge.test: other side closed.' },
  ],
])('gives up with an error that has a code: %#', async (replies, error) => {
  await expect(scripted(replies).client.search(query)).rejects.toMatchObject(error)
  expect(replies).toEqual([])
})

it('sends a search again when the connection drops, but never a write', async () => {
  expect(await scripted([reset(), found()]).client.search(query)).toEqual({ candidates: [] })
  await expect(scripted([reset(), found()]).client.write([])).rejects.toMatchObject({ code: 'unavailable' })
})

it("names the regions of a 421 whose body comes after its headers, as workerd's may", async () => {
  const server = createServer((request, response) => {
    request.resume().on('end', () => {
      response.writeHead(421).flushHeaders()
      setTimeout(() => response.end('{"code":"wrong_region","detail":"Because.","regions":["eu"]}'), 50)
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const client = new NearsideClient({ edgeUrl: `http://127.0.0.1:${server.address().port}` })
  const error = await client.search(query).catch((error) => error)
  server.close().closeAllConnections()
  expect(error).toMatchObject({ code: 'wrong_region', extensions: { regions: ['eu'] } })
})

it('stops waiting to retry when aborted', async () => {
  const { client } = scripted([problem(503, 'overloaded', '30')])
  await expect(client.search(query, { signal: AbortSignal.timeout(5) })).rejects.toMatchObject({
    name: 'TimeoutError',
  })
})

it('lists documents across pages, an empty one included', async () => {
  const pages = [
    [['a'], '1'],
    [[], '2'],
    [['b'], null],
  ]
  const { client, requests } = scripted(
    pages.map(([documents, cursor]) => Response.json({ documents, cursor })),
  )
  expect(await collect(client.listDocuments({ source: 'a&b' }))).toEqual(['a', 'b'])
  expect(requests[2].url).toBe('https://ingest.test/v1/documents?limit=1000&source=a%26b&cursor=2')
})

describe('a streamed answer', () => {
  const DELTA = 'event: delta\r\ndata: {"text":"süß 茶"}\r\n\r\n'

  function byteByByte(text, cancel = () => undefined) {
    const bytes = [...new TextEncoder().encode(text)]
    const pull = (stream) =>
      bytes.length > 0 ? stream.enqueue(Uint8Array.of(bytes.shift())) : stream.close()
    return scripted([new Response(new ReadableStream({ pull, cancel }))]).client.streamAnswer(query)
  }

  it('survives any split, and passes over comments and unknown events', async () => {
    expect(
      await collect(byteByByte(`: ping\n\nevent: later\ndata: x\n\n${DELTA}event: done\ndata: {}\n\n`)),
    ).toEqual([
      { event: 'delta', data: { text: 'süß 茶' } },
      { event: 'done', data: {} },
    ])
  })

  it.each([
    [`${DELTA}event: error\ndata: {"code":"llm_failed","detail":"It broke."}\n\n`, 'llm_failed'],
    [DELTA, 'upstream_failed'],
  ])('throws when it ends badly: %j', async (text, code) => {
    await expect(collect(byteByByte(text))).rejects.toMatchObject({ code })
  })

  it('closes the connection when the loop is left', async () => {
    let isCancelled = false
    const events = byteByByte(DELTA.repeat(9), () => {
      isCancelled = true
    })
    for await (const _ of events) break
    expect(isCancelled).toBe(true)
  })
})

it('bundles for a browser in under 12 KB', async () => {
  const { outputFiles } = await build({
    entryPoints: ['shared/client/index.ts'],
    bundle: true,
    minify: true,
    format: 'esm',
    write: false,
  })
  expect(outputFiles[0].contents.length).toBeLessThan(12_000)
})
