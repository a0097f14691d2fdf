import { afterEach, describe, expect, it, vi } from 'vitest'
import { NearsideError } from '../../shared/base/errors.ts'
import { CAPACITY_PER_SECOND, KETTLE, simulateEdge } from './support/simulated-edge.ts'

const ask = (at = 0, more = {}) => ({ query: `how do I descale the kettle ${at}`, ...more })
const load = { elapsedMs: 0, queueWaitMs: 0, computeMs: 0, backlogMs: 0, msPerToken: 1 }
const selections = [{ index: 0, score: 1, kept: [{ start: 0, end: KETTLE.length }] }]
const START = {
  step: 'start',
  generator: 'llm',
  selections,
  reranked: true,
  degraded: [],
  stagesMs: {},
  load,
}
const DELTA = { step: 'delta', text: 'Use citric acid [1].' }
const END = { step: 'end', finishReason: 'stop', degraded: [] }
const FAILURE = {
  step: 'error',
  problem: { type: 'x', title: 'x', status: 502, code: 'llm_failed', detail: 'The engine died.' },
}

const sse = (...steps) => new Response(steps.map((step) => `data: ${JSON.stringify(step)}\n\n`).join(''))
const healthy = () => sse(START, DELTA, END)
const dead = () => Promise.reject(new Error('connection refused'))
const stalled = ({ signal }) => new Promise((_, reject) => signal.addEventListener('abort', reject))

/** Puts scripted servers, by host name, in the place of the network. */
function network(hosts) {
  const calls = []
  vi.stubGlobal('fetch', async (url, init) => {
    const { hostname } = new URL(url)
    calls.push({ ...init, url, hostname, json: JSON.parse(new TextDecoder().decode(init.body)) })
    return hosts[hostname](calls.at(-1))
  })
  return calls
}

async function edgeWith(settings, options) {
  const edge = await simulateEdge(settings, options)
  await edge.warm()
  return edge
}

afterEach(() => vi.unstubAllGlobals())

describe('aggregators', () => {
  it.each([false, true])('get the time that remains, and the trace (frozen clock: %s)', async (frozen) => {
    const { call, world } = await edgeWith(
      { aggregators: ['http://a'], costs: { embedBaseMs: 200 } },
      { frozen },
    )
    const calls = network({ a: healthy })
    world.embedMs = 200
    const traceparent = `00-${'ab'.repeat(16)}-${'cd'.repeat(8)}-01`
    const { json, headers } = await call('/v1/answer', ask(), { headers: { traceparent } })
    expect(json).toMatchObject({ generator: 'llm', answer: DELTA.text, metrics: { degraded: [] } })
    expect(headers.get('nearside-path')).toBe('aggregator')
    expect(calls[0].json.remainingMs).toBeGreaterThan(650)
    expect(calls[0].json.remainingMs).toBeLessThan(800)
    expect(calls[0].headers.get('traceparent')).toBe(`00-${'ab'.repeat(16)}-${json.metrics.requestId}-01`)
  })

  it.each([
    ['dead', dead, 'unavailable'],
    ['stalled', stalled, 'deadline'],
  ])(
    'that are %s leave an extractive answer within the budget, until they recover',
    async (_, fault, reason) => {
      const { call, clock } = await edgeWith({ aggregators: ['http://a'] })
      const hosts = { a: fault }
      const calls = network(hosts)
      for (const at of [1, 2, 3]) {
        const { json, steps, ms } = await call('/v1/answer', ask(at))
        expect([json.generator, steps]).toEqual(['extractive', [`aggregator:${reason}`, `rerank:${reason}`]])
        expect(json.answer).toContain('citric acid')
        expect(ms).toBeLessThan(1000)
      }
      expect(await call('/v1/search', ask(4, { rerank: true }))).toMatchObject({
        steps: ['rerank:circuit_open'],
        ms: 12,
      })
      expect(calls).toHaveLength(3)
      hosts.a = healthy
      await clock.run(clock.io(2000))
      expect(await call('/v1/answer', ask(1))).toMatchObject({ steps: [], json: { generator: 'llm' } })
    },
  )

  it('are not blamed for budgets that nobody could meet', async () => {
    const { call } = await edgeWith({ aggregators: ['http://a'] })
    const hosts = { a: stalled }
    const calls = network(hosts)
    for (let at = 0; at < 10; at++) await call('/v1/answer', ask(at, { budgetMs: 60 }))
    expect(calls.map(({ signal }) => signal.aborted)).toEqual(Array(10).fill(true))
    hosts.a = healthy
    expect((await call('/v1/answer', ask())).steps).toEqual([])
  })

  it('stand in for one another, within the retry budget', async () => {
    const settings = {
      aggregators: ['http://a', 'http://b'],
      retries: { burst: 2, share: 0 },
      breaker: { badCallsMin: 9 },
    }
    const { call } = await edgeWith(settings)
    network({ a: dead, b: healthy })
    const replies = []
    for (const at of [1, 2, 3]) replies.push(await call('/v1/answer', ask(at)))
    expect(replies.map(({ json }) => json.generator)).toEqual(['llm', 'llm', 'extractive'])
    expect(replies[0].steps).toEqual(['aggregator:unavailable'])
  })

  it('are chosen by round trip and backlog, and skipped when the round trip alone is too long', async () => {
    const { call, clock } = await edgeWith({ aggregators: ['http://far', 'http://busy'] })
    const busy = () => sse({ ...START, load: { ...load, backlogMs: 600 } }, DELTA, END)
    const calls = network({ far: () => clock.io(300).then(healthy), busy: () => clock.io(200).then(busy) })
    for (const at of [1, 2, 3]) await call('/v1/answer', ask(at))
    expect(calls.map(({ hostname }) => hostname)).toEqual(['far', 'busy', 'far'])
    expect(calls[0].json.remainingMs - calls[2].json.remainingMs).toBeCloseTo(300)
    expect(await call('/v1/search', ask(4, { rerank: true, budgetMs: 150 }))).toMatchObject({
      steps: ['rerank:deadline'],
      ms: 12,
    })
  })

  it('reorder twenty candidates for a search, whatever its topK', async () => {
    const { call, world } = await edgeWith({ aggregators: ['http://a'] })
    const ranking = [1, 0].map((index) => ({ index, score: index }))
    network({ a: () => Response.json({ ranking, degraded: [], load }) })
    const { json } = await call('/v1/search', ask(1, { rerank: true, topK: 1 }))
    expect(json.candidates.map(({ id }) => id)).toEqual(['fern#0'])
    expect(world.searches.at(-1).query.topK).toBe(20)
  })

  it('stop when the client leaves', async () => {
    const { call, clock } = await edgeWith({ aggregators: ['http://a'] })
    const calls = network({ a: stalled })
    const client = new AbortController()
    void clock.io(100).then(() => client.abort())
    expect(await call('/v1/answer', ask(), { signal: client.signal })).toMatchObject({ status: 499, ms: 100 })
    expect(calls[0].signal.aborted).toBe(true)
  })

  it('that fail half-way end a stream with an error, and nothing is cached', async () => {
    const { call } = await edgeWith({ aggregators: ['http://a'] })
    const hosts = { a: () => sse(START, DELTA, FAILURE) }
    network(hosts)
    const { text } = await call('/v1/answer', ask(1, { stream: true }))
    expect(text.match(/^event: \w+/gm)).toEqual(['event: sources', 'event: delta', 'event: error'])
    expect(await call('/v1/answer', ask(1))).toMatchObject({
      steps: ['llm:failed'],
      json: { generator: 'extractive' },
    })
    hosts.a = healthy
    expect((await call('/v1/answer', ask(1))).json).toMatchObject({
      generator: 'llm',
      metrics: { reused: 'result' },
    })
  })

  it('are missed only by those who ask for a rerank, on an edge that has none', async () => {
    const { call } = await edgeWith()
    expect((await call('/v1/answer', ask())).steps).toEqual([])
    expect((await call('/v1/answer', ask(1, { rerank: true }))).steps).toEqual(['rerank:not_configured'])
    expect((await call('/v1/search', ask(1, { rerank: true }))).steps).toEqual(['rerank:not_configured'])
  })
})

describe('overflow', () => {
  async function pair(otherSettings) {
    const full = await edgeWith({ overflow: ['http://other'] })
    const other = await edgeWith({ overflow: ['http://full'], ...otherSettings }, { clock: full.clock })
    // The other edge has a core of its own.
    other.world.embedMs = 0
    const calls = network({ other: ({ url, ...init }) => other.fetch(new Request(url, init)) })
    return { full, other, calls }
  }

  it("takes what does not fit, under the client's own token and filter", async () => {
    const { full, other } = await pair()
    const token = await full.login({ filter: { shelf: 'x' } })
    await other.call('/v1/search', {}, { token })
    const replies = await full.clock.run(full.offer(1.3 * CAPACITY_PER_SECOND, 1, ask, { token }))
    const moved = replies.filter(({ headers }) => headers.get('nearside-path') === 'overflow')
    expect(replies.every(({ status }) => status === 200)).toBe(true)
    expect(moved.length).toBeGreaterThan(10)
    expect(moved[0].steps).toEqual(['edge:overloaded'])
    expect(other.world.searches.at(-1)).toMatchObject({ tenant: 'acme', query: { filter: { shelf: 'x' } } })
  })

  it('brings back the cosines, by which an answer is judged', async () => {
    const { full, other } = await pair()
    const token = await full.login()
    await other.call('/v1/search', {}, { token })
    const body = { query: 'getting rid of limescale' }
    other.world.ranks = [{ id: 'kettle#0', vector: { rank: 1, score: 0.7 } }]
    full.world.fingerprint = () => 'absent'
    full.world.loadError = new NearsideError('model_missing', 'The assets lack the model.')
    const { json } = await full.call('/v1/answer', body, { token })
    expect(json).toMatchObject({ generator: 'extractive', metrics: { path: 'overflow' } })
    expect(json.explain).toBeUndefined()
    expect((await full.call('/v1/search', body, { token })).json.explain).toBeUndefined()
  })

  it('makes one hop only, and never leaves the region', async () => {
    const { full, other, calls } = await pair({ region: 'apac' })
    await full.clock.run(full.offer(3 * CAPACITY_PER_SECOND, 0.3, ask, { headers: { 'nearside-hop': 'eu' } }))
    expect(calls).toHaveLength(0)
    await full.clock.run(full.offer(3 * CAPACITY_PER_SECOND, 0.3, ask))
    expect(calls.length).toBeGreaterThan(0)
    expect(other.world.searches).toHaveLength(1)
  })
})

describe('a cold start', () => {
  it('is waited for by requests without a budget, which share one load', async () => {
    const { clock, send, world } = await simulateEdge()
    Object.assign(world, { loadMs: 8000, openDelayMs: 3000 })
    const replies = await clock.run(Promise.all([1, 2, 3, 4, 5, 6].map((at) => send('/v1/search', ask(at)))))
    expect(replies.map(({ steps, json }) => [steps, json.metrics.cold])).toEqual(Array(6).fill([[], true]))
    expect(world.loads).toEqual(['f1'])
  })

  it('gives keyword results within an explicit budget, and goes on loading', async () => {
    const { clock, call, world } = await simulateEdge()
    world.loadMs = 800
    const { steps, ms } = await call('/v1/search', ask(1, { budgetMs: 200 }))
    expect([steps, ms < 200, world.searches[0].query.vector]).toEqual([['vector:cold'], true, undefined])
    expect((await call('/v1/search', ask(1, { budgetMs: 200, minScore: 0.5 }))).json.code).toBe(
      'deadline_exceeded',
    )
    await clock.run(clock.io(800))
    expect((await call('/v1/search', ask(1, { budgetMs: 200 }))).steps).toEqual([])
  })

  it('starts again when the request that was loading has died', async () => {
    const { clock, call, world } = await simulateEdge()
    world.loadMs = 1e9
    await call('/v1/search', ask(1, { budgetMs: 200 }))
    world.loadMs = 10
    await clock.run(clock.io(40_000))
    expect((await call('/v1/search', ask(2))).steps).toEqual([])
  })

  it('names a missing model, and is not ready without it', async () => {
    const { call, world } = await simulateEdge({ model: 'f1' })
    world.loadError = new NearsideError('model_missing', 'The assets lack the model f1.')
    const { json } = await call('/v1/search', ask())
    expect(json.metrics.degraded).toEqual([
      { stage: 'vector', reason: 'model_missing', detail: world.loadError.message },
    ])
    expect((await call('/v1/search', ask(1, { mode: 'vector' }))).json.code).toBe('model_missing')
    expect((await call('/readyz')).json.code).toBe('model_missing')
    world.loadError = undefined
    expect((await call('/readyz')).status).toBe(200)
  })

  it('holds two models, and drops the one used longest ago', async () => {
    const { call, login, world } = await simulateEdge()
    world.fingerprint = (tenant) => tenant
    for (const tenant of ['a', 'b', 'a', 'c', 'a', 'b']) {
      await call('/v1/search', ask(0, { cache: false }), { token: await login({ tenant }) })
    }
    expect(world.loads).toEqual(['a', 'b', 'c', 'b'])
  })
})

it('searches by keyword when embedding alone would break the budget', async () => {
  const { call } = await edgeWith()
  expect(await call('/v1/search', ask(1, { budgetMs: 6 }))).toMatchObject({
    steps: ['vector:deadline'],
    ms: 2,
  })
})

it('refuses at an explicit deadline when the index stalls, and otherwise waits', async () => {
  const { call, world } = await edgeWith()
  world.searchDelayMs = 3000
  expect(await call('/v1/search', ask(1, { budgetMs: 300 }))).toMatchObject({
    json: { code: 'deadline_exceeded' },
    ms: 300,
  })
  expect((await call('/v1/search', ask(2))).status).toBe(200)
})

it('waits seconds for a write, unless a budget says otherwise', async () => {
  const { call, world } = await edgeWith()
  await call('/v1/search', ask(1, { writeToken: 'w' }))
  await call('/v1/search', ask(2, { writeToken: 'w', budgetMs: 200 }))
  expect(world.searches.slice(1).map(({ freshness }) => freshness.waitMs)).toEqual([9990, 140])
})

it('says when passages were left out because their documents kept changing', async () => {
  const { call, world } = await edgeWith()
  world.leftOut = 2
  expect((await call('/v1/search', ask())).steps).toEqual(['search:changed'])
})

it('says when the query was cut and when the replica is stale', async () => {
  const { call, world } = await edgeWith()
  world.stale = true
  const { steps, headers } = await call('/v1/search', { query: 'kettle '.repeat(500) })
  expect(steps).toEqual(['embed:truncated', 'replica:stale'])
  expect(headers.get('nearside-degraded')).toBe('embed:truncated, replica:stale')
})
