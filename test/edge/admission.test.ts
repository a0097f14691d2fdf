import { describe, expect, it } from 'vitest'
import { CAPACITY_PER_SECOND, simulateEdge } from './support/simulated-edge.ts'

const question = (at) => ({ query: `question ${at}` })
const isWhole = ({ steps }) => steps?.length === 0
const shareOf = (replies, test) => replies.filter(test).length / replies.length

async function warmEdge(settings, options) {
  const edge = await simulateEdge(settings, options)
  await edge.warm()
  return edge
}

describe.each([
  ['a running clock', false],
  ['a clock that moves only on I/O', true],
])('with %s', (_, frozen) => {
  it('serves a lone tenant in full up to its capacity', async () => {
    const { clock, offer } = await warmEdge({}, { frozen })
    const replies = await clock.run(offer(0.9 * CAPACITY_PER_SECOND, 2, question))
    expect(shareOf(replies, isWhole)).toBe(1)
  })

  it('keeps its goodput and its budget at three times capacity, and recovers at once', async () => {
    const { clock, offer, call } = await warmEdge({}, { frozen })
    const replies = await clock.run(offer(3 * CAPACITY_PER_SECOND, 3, question))
    const served = replies.filter(({ status }) => status === 200)
    const refused = replies.filter(({ status }) => status !== 200)
    expect(served.filter(isWhole).length / 3).toBeGreaterThan(0.85 * CAPACITY_PER_SECOND)
    expect(shareOf(served, ({ ms }) => ms <= 200)).toBeGreaterThan(0.99)
    expect(served.some(({ steps }) => steps.includes('vector:overloaded'))).toBe(true)
    expect(new Set(refused.map(({ json }) => json.code))).toEqual(new Set(['overloaded']))
    expect(shareOf(refused, ({ ms }) => ms < 50)).toBeGreaterThan(0.9)
    expect(await call('/v1/search', question('after'))).toMatchObject({ steps: [], ms: 12 })
  })

  it('serves a quiet tenant beside one that floods at high priority', async () => {
    const { clock, offer, login } = await warmEdge({}, { frozen })
    const token = await login({ tenant: 'quiet' })
    const flood = offer(3 * CAPACITY_PER_SECOND, 2, (at) => ({ ...question(at), priority: 'high' }))
    const [quiet] = await clock.run(Promise.all([offer(8, 2, question, { token }), flood]))
    expect(shareOf(quiet, (reply) => isWhole(reply) && reply.ms < 100)).toBe(1)
  })

  it('sheds low priority first, and high priority last', async () => {
    const { clock, offer } = await warmEdge({}, { frozen })
    const at = (priority) =>
      offer(0.7 * CAPACITY_PER_SECOND, 3, (n) => ({ ...question(n + priority), priority }))
    const [low, normal, high] = await clock.run(Promise.all(['low', 'normal', 'high'].map(at)))
    expect(shareOf(high, isWhole)).toBe(1)
    expect(shareOf(normal, isWhole)).toBeGreaterThan(0.3)
    expect(shareOf(low, isWhole)).toBeLessThan(0.05)
  })
})

it('reports no time that a frozen clock cannot measure', async () => {
  const { call } = await warmEdge({}, { frozen: true })
  const { json, headers } = await call('/v1/search', question(1))
  expect(json.metrics.retrievalLatencyMs).toBeNull()
  expect(json.metrics.stagesMs).toEqual({ open: null, queue: null, embed: null, search: null, total: null })
  expect(headers.get('server-timing')).toBe('open, queue, embed, search, total')
})

it('learns that the machine is slower than configured', async () => {
  const { clock, offer, world } = await warmEdge()
  world.embedMs = 30
  const replies = (await clock.run(offer(90, 3, question))).slice(90)
  expect(shareOf(replies.filter(isWhole), ({ ms }) => ms <= 200)).toBe(1)
  expect(replies.filter(isWhole).length).toBeGreaterThan(50)
})

it('answers a few requests in full on a machine too slow for the default budget', async () => {
  const { clock, send, world } = await warmEdge()
  world.embedMs = 700
  for (const round of ['first', 'second']) {
    const replies = await clock.run(
      Promise.all([1, 2, 3].map((at) => send('/v1/search', question(round + at)))),
    )
    expect(replies.map(({ steps }) => steps)).toEqual([[], [], []])
  }
})

it('queues for as long as a large budget allows, up to queueMax', async () => {
  const { clock, send } = await warmEdge({ admission: { queueMax: 40, keywordShare: 0 } })
  const burst = Array.from({ length: 50 }, (_, at) =>
    send('/v1/search', { ...question(at), budgetMs: 10_000 }),
  )
  const statuses = (await clock.run(Promise.all(burst))).map(({ status }) => status)
  expect(statuses.filter((status) => status === 200)).toHaveLength(41)
  expect(statuses.filter((status) => status === 503)).toHaveLength(9)
})

it('refuses one burst at once, and tells more of it to come back later', async () => {
  const { clock, send } = await warmEdge()
  const burst = Array.from({ length: 300 }, (_, at) => send('/v1/search', question(at)))
  const refused = (await clock.run(Promise.all(burst))).filter(({ status }) => status === 503)
  const waits = new Set(refused.map(({ headers }) => headers.get('retry-after')))
  expect([...waits].sort()).toEqual(['1', '2', '3'])
  expect(Math.max(...refused.map(({ ms }) => ms))).toBeLessThan(200)
})

it('keeps serving a crowd that retries at once, when refusals cost processor time too', async () => {
  const { clock, send } = await warmEdge()
  const startMs = clock.trueMs
  const wholeAtMs = []
  let asked = 0
  const client = async () => {
    while (clock.trueMs < startMs + 3500) {
      await clock.io(0)
      clock.compute(0.6)
      const { steps } = await send('/v1/search', question(asked++))
      if (steps?.length === 0) wholeAtMs.push(clock.trueMs - startMs)
    }
  }
  await clock.run(Promise.all(Array.from({ length: 300 }, client)))
  const settled = wholeAtMs.filter((ms) => ms >= 1500 && ms < 3500)
  expect(settled.length / 2).toBeGreaterThan(0.7 * CAPACITY_PER_SECOND)
})

it('does no work for clients that left the queue', async () => {
  const { clock, send, call, world } = await warmEdge()
  const before = world.embeds
  const client = new AbortController()
  const burst = Array.from({ length: 10 }, (_, at) =>
    send('/v1/search', question(at), { signal: client.signal }),
  )
  void clock.io(15).then(() => client.abort())
  await clock.run(Promise.all(burst))
  await clock.run(clock.io(1000))
  expect(world.embeds - before).toBe(2)
  expect(await call('/v1/search', question('after'))).toMatchObject({ steps: [], ms: 12 })
})

it('takes the baton back from a request that the runtime ended', async () => {
  const { clock, send, call } = await warmEdge()
  const { yield: resume } = clock
  clock.yield = () => {
    clock.yield = resume
    return new Promise(() => {})
  }
  void send('/v1/search', question('never resumed'))
  await clock.run(clock.io(1))
  expect(await call('/v1/search', question('behind it'))).toMatchObject({ status: 200, steps: [] })
})

describe('tenant limits', () => {
  it('limit the rate of the named tenant only', async () => {
    const { clock, call, login } = await simulateEdge({
      tenants: { acme: { requestsPerSecond: 0.2, burst: 2 } },
    })
    const token = await login({ tenant: 'constructor' })
    for (const at of [1, 2]) expect((await call('/v1/search', question(at))).status).toBe(200)
    const refused = await call('/v1/search', question(3))
    expect([refused.status, refused.json.code, refused.headers.get('retry-after')]).toEqual([
      429,
      'rate_limited',
      '5',
    ])
    for (const at of [1, 2, 3]) expect((await call('/v1/search', question(at), { token })).status).toBe(200)
    await clock.run(clock.io(5000))
    expect((await call('/v1/search', question(3))).status).toBe(200)
  })

  it('limit requests in flight, and free the places afterwards', async () => {
    const { clock, send } = await warmEdge({ tenantLimits: { inFlightMax: 2 } })
    for (const round of [1, 2]) {
      const replies = await clock.run(
        Promise.all([1, 2, 3].map((at) => send('/v1/search', question(at * round)))),
      )
      expect(replies.map(({ status }) => status)).toEqual([200, 200, 429])
    }
  })
})

describe('identical requests in flight', () => {
  it('share one execution within a tenant, and each keep their own id', async () => {
    const { clock, send, login, world } = await warmEdge()
    const token = await login({ tenant: 'other' })
    const before = world.searches.length
    const replies = await clock.run(
      Promise.all([{}, {}, {}, { token }].map((options) => send('/v1/search', question(1), options))),
    )
    expect(world.searches.slice(before).map(({ tenant }) => tenant)).toEqual(['acme', 'other'])
    expect(replies.map(({ json }) => json.metrics.reused)).toEqual([
      undefined,
      'in-flight',
      'in-flight',
      undefined,
    ])
    expect(new Set(replies.map(({ json }) => json.metrics.requestId)).size).toBe(4)
  })

  it('do not share when they bound their staleness', async () => {
    const { clock, send } = await warmEdge()
    const body = { ...question(1), maxStalenessMs: 0 }
    const replies = await clock.run(Promise.all([send('/v1/search', body), send('/v1/search', body)]))
    expect(replies.map(({ json }) => json.metrics.reused)).not.toContain('in-flight')
  })

  it('outlive the client that started them', async () => {
    const { clock, send, world } = await warmEdge()
    world.searchDelayMs = 50
    const first = new AbortController()
    const pair = [send('/v1/search', question(1), { signal: first.signal }), send('/v1/search', question(1))]
    void clock.io(20).then(() => first.abort())
    expect((await clock.run(Promise.all(pair))).map(({ status }) => status)).toEqual([499, 200])
  })
})
