import { afterEach, describe, expect, it, vi } from 'vitest'
import { continueTrace } from '../../shared/http/trace.ts'
import { clientAddress } from '../../worker/admission/client-address.ts'
import { simulateEdge } from './support/simulated-edge.ts'

const query = 'how do I descale the kettle'

afterEach(() => {
  vi.restoreAllMocks()
  vi.unstubAllGlobals()
  vi.useRealTimers()
})

it.each([
  [{ query, fliter: {} }, 400, 'invalid_request', 'fliter'],
  [{ query: ' ' }, 400, 'invalid_request', 'query'],
  [{ query: 'x'.repeat(8001) }, 400, 'limit_exceeded', 'queryCharsMax'],
  [{ query: '😀'.repeat(8000) }, 200],
  [{ query, topK: 100 }, 200],
  [{ query, topK: 101 }, 400, 'limit_exceeded', 'topKMax'],
  [{ query, budgetMs: 60_001 }, 400, 'invalid_request', 'budgetMs'],
  [{ query, filter: { a: { $like: 1 } } }, 400, 'invalid_filter', '$like'],
  [{ query, filter: { a: 'x'.repeat(262_144) } }, 413, 'too_large', 'edgeBodyBytesMax'],
  [{ query, tenantId: 'acme' }, 200],
  [{ query, tenantId: 'other' }, 403, 'forbidden', 'tenantId'],
  [{ query, explain: true }, 403, 'forbidden', '"explain"'],
])('checks request %#', async (body, status, code, named) => {
  const { call } = await simulateEdge()
  for (const path of ['/v1/search', '/v1/answer']) {
    const { status: given, json } = await call(path, body)
    expect([given, json.code]).toEqual([status, code])
    if (named) expect(json.detail).toContain(named)
  }
})

it("ANDs the token's filter to the request's, and refuses a token whose filter is wrong", async () => {
  const { call, login, world } = await simulateEdge()
  await call(
    '/v1/search',
    { query, filter: { shelf: 'y' } },
    { token: await login({ filter: { shelf: 'x' } }) },
  )
  expect(world.searches[0].query.filter).toEqual({ $and: [{ shelf: 'x' }, { shelf: 'y' }] })
  expect((await call('/v1/search', { query }, { token: await login({ filter: { $xor: [] } }) })).status).toBe(
    401,
  )
})

it('explains to the scope "explain", which allows nothing by itself', async () => {
  const { call, login } = await simulateEdge()
  const explain = async (scope) =>
    call('/v1/search', { query, explain: true }, { token: await login({ scope }) })
  expect((await explain('query explain')).json.explain.retrievalQuery).toBe(query)
  expect((await explain('query admin')).status).toBe(200)
  expect((await explain('explain')).status).toBe(403)
})

it('stops honouring a remembered token when it expires', async () => {
  const { clock, call, send, login } = await simulateEdge()
  const token = await login({}, '60s')
  expect((await call('/v1/search', { query }, { token })).status).toBe(200)
  await clock.run(clock.io(62_000))
  vi.setSystemTime(clock.now())
  expect((await send('/v1/search', { query }, { token })).json.detail).toContain('expired')
})

it('routes by country, then by continent, and gives a region none of the others upstreams', async () => {
  const regions = { apac: { continents: ['AS', 'OC'] }, gulf: { countries: ['AE'] } }
  const { call, world } = await simulateEdge({ regions, aggregators: ['http://127.0.0.1:1'] })
  const places = [
    { continent: 'AS', country: 'JP' },
    { continent: 'AS', country: 'AE' },
    { continent: 'SA' },
    undefined,
  ]
  for (const cf of places) await call('/v1/search', { query }, { cf })
  expect(world.searches.map(({ region }) => region)).toEqual(['apac', 'gulf', 'eu', 'eu'])
  const { json, steps } = await call(
    '/v1/search',
    { query, rerank: true },
    { cf: { ...places[0], colo: 'NRT' } },
  )
  expect([json.metrics.region, steps]).toEqual(['apac', ['rerank:not_configured']])
  expect(json.metrics.edgeNodeId).toMatch(/^NRT-/)
})

describe('a public edge', () => {
  const settings = { auth: undefined, public: { tenant: 'docs', searchesPerMinute: 8 } }
  const from = (address) => ({ token: null, headers: { 'cf-connecting-ip': address } })

  it('opens search and answer for one tenant, and nothing else', async () => {
    const { call, world } = await simulateEdge(settings)
    for (const path of ['/v1/search', '/v1/answer'])
      expect((await call(path, { query }, from('192.0.2.1'))).status).toBe(200)
    expect(world.searches.map(({ tenant }) => tenant)).toEqual(['docs', 'docs'])
    for (const path of ['/v1/embeddings', '/v1/chat/completions', '/mcp'])
      expect((await call(path, {})).status).toBe(401)
    for (const path of ['/v1/models', '/metrics']) expect((await call(path)).status).toBe(401)
    expect((await call('/v1/answer', { query, explain: true })).status).toBe(403)
  })

  it('gives those without a token no full rerank, and no more than the default budget', async () => {
    const { call, warm, login } = await simulateEdge({ public: settings.public, aggregators: ['http://a'] })
    await warm()
    const asked = []
    vi.stubGlobal('fetch', async (_url, { body }) => {
      asked.push(JSON.parse(new TextDecoder().decode(body)))
      return new Response('', { status: 429 })
    })
    const costly = { query, rerank: 'full', budgetMs: 60_000 }
    await call('/v1/search', costly, from('192.0.2.1'))
    await call('/v1/search', { ...costly, budgetMs: 300 }, from('192.0.2.2'))
    await call('/v1/search', costly, { token: await login() })
    expect(asked.map(({ rerank }) => rerank)).toEqual([true, true, 'full'])
    expect(asked.map(({ remainingMs }) => remainingMs > 1000)).toEqual([false, false, true])
    expect(asked[1].remainingMs).toBeLessThan(300)
  })

  it('limits each address', async () => {
    const { call } = await simulateEdge(settings)
    const statuses = []
    for (const address of ['2001:db8::1', '2001:db8::2', '2001:0db8:0:0:1::3', '2001:db8:0:1::1']) {
      statuses.push((await call('/v1/search', { query }, from(address))).status)
    }
    expect(statuses).toEqual([200, 200, 429, 200])
  })

  it("obeys Cloudflare's rate limiter when it is bound", async () => {
    const env = { NEARSIDE_RATE_LIMITER: { limit: async ({ key }) => ({ success: !key.endsWith('.2') }) } }
    const { call } = await simulateEdge(settings, { env })
    expect((await call('/v1/search', { query }, from('192.0.2.1'))).status).toBe(200)
    expect((await call('/v1/search', { query }, from('192.0.2.2'))).status).toBe(429)
  })

  it("believes the socket, or the operator's proxy, over the client", () => {
    const headers = { 'cf-connecting-ip': '192.0.2.9', 'x-forwarded-for': '192.0.2.8, 192.0.2.7' }
    const request = Object.assign(new Request('http://edge.test', { headers }), {
      cf: { clientIp: '192.0.2.1:5000' },
    })
    expect([clientAddress(request), clientAddress(request, 'x-forwarded-for')]).toEqual([
      '192.0.2.1',
      '192.0.2.7',
    ])
  })
})

it('keeps metrics behind their token', async () => {
  const { call } = await simulateEdge({ openMetrics: true }, { env: { NEARSIDE_METRICS_TOKEN: 'scraper' } })
  await call('/v1/search', { query })
  expect((await call('/metrics')).status).toBe(401)
  expect((await call('/metrics', undefined, { token: 'scraper' })).text).toContain(
    'nearside_edge_stage_seconds_count{stage="queue"} 1',
  )
})

it('lets no page of another origin read open metrics', async () => {
  const { call } = await simulateEdge({ openMetrics: true })
  const { status, headers } = await call('/metrics', undefined, { headers: { origin: 'https://other.test' } })
  expect([status, headers.get('access-control-allow-origin')]).toEqual([200, null])
})

it('allows only the configured origins', async () => {
  const { call, fetch } = await simulateEdge({ cors: { origins: ['https://app.test'] } })
  const allowed = async (origin) => {
    const { headers } = await call('/v1/search', {}, { headers: { origin } })
    return [headers.get('access-control-allow-origin'), headers.get('timing-allow-origin')]
  }
  expect(await allowed('https://app.test')).toEqual(['https://app.test', 'https://app.test'])
  expect(await allowed('https://other.test')).toEqual([null, null])
  const headers = { origin: 'https://app.test', 'access-control-request-headers': 'authorization' }
  const preflight = await fetch(new Request('http://edge.test/v1/answer', { method: 'OPTIONS', headers }))
  expect([preflight.status, preflight.headers.get('access-control-allow-headers')]).toEqual([
    204,
    'authorization',
  ])
  expect((await call('/mcp', {}, { headers: { origin: 'https://other.test' } })).status).toBe(403)
})

it('logs one JSON line for a request, without its text', async () => {
  const { call } = await simulateEdge({ logLevel: 'debug' })
  const logged = vi.spyOn(console, 'info').mockImplementation(() => {})
  const { json } = await call('/v1/answer', { query })
  await call('/v1/search', { query, filter: { kettle: { $kettle: 1 } } })
  await call('/kettle?q=kettle')
  const lines = logged.mock.calls.map(([line]) => line)
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { route: '/v1/answer', status: 200, tenant: 'acme', requestId: json.metrics.requestId },
    { route: '/v1/search', code: 'invalid_filter' },
    { route: 'unknown', status: 404 },
  ])
  expect(lines.join()).not.toContain('kettle')
})

it('counts every refusal in a flood, and logs only the first few', async () => {
  const settings = { logLevel: 'info', openMetrics: true, tenantLimits: { requestsPerSecond: 0.01 } }
  const logged = vi.spyOn(console, 'info').mockImplementation(() => {})
  const { call } = await simulateEdge(settings)
  for (let at = 0; at <= 30; at++) await call('/v1/search', { query })
  expect(logged.mock.calls.filter(([line]) => JSON.parse(line).status === 429)).toHaveLength(10)
  expect((await call('/metrics')).text).toContain('status="429"} 30')
})

it('names a wrong setting, and never quotes one', async () => {
  vi.spyOn(console, 'error').mockImplementation(() => {})
  const detail = async (settings, env) =>
    (await (await simulateEdge(settings, { env })).call('/healthz')).json.detail
  expect(await detail({ agregators: [] })).toContain('"agregators"')
  expect(await detail({ aggregators: ['http://a'] }, { NEARSIDE_TIER_SECRET: undefined })).toContain(
    'NEARSIDE_TIER_SECRET',
  )
  expect(await detail({}, { NEARSIDE_EDGE: '{"key": sk-secret}' })).toBe(
    'The Worker variable NEARSIDE_EDGE is wrong: it is not JSON.',
  )
})

it.each([
  [`00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`, true],
  [`01-${'a'.repeat(32)}-${'b'.repeat(16)}-03-more`, true],
  [`00-${'a'.repeat(32)}-${'b'.repeat(16)}-01-more`, false],
  [`ff-${'a'.repeat(32)}-${'b'.repeat(16)}-01`, false],
  [`00-${'a'.repeat(32)}-${'0'.repeat(16)}-01`, false],
  [`00-${'A'.repeat(32)}-${'b'.repeat(16)}-01`, false],
])('continues the trace %s: %s', (header, continued) => {
  const { traceparent, requestId } = continueTrace(header)
  expect(traceparent === `00-${'a'.repeat(32)}-${requestId}-01`).toBe(continued)
})
