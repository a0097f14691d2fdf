// The built Worker on real workerd, with real shards and weights. Only the LLM is scripted.
import { connect } from 'node:net'
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest'
import { answerResponseSchema } from '../../shared/wire/answer.ts'
import { searchResponseSchema } from '../../shared/wire/search.ts'
import { deltaFrame, frame } from '../harness/scripted-llm.ts'
import { call } from '../harness/stack.ts'
import { ALLOWED_ORIGIN, METRICS_TOKEN, startTwoEdges } from './support/two-edges.ts'

const query = 'How do I descale the kettle?'
const TEXT = 'Use citric acid, süß 茶 [1].'
/** Far more than anything here needs, so that a busy machine degrades nothing. */
const unhurried = { budgetMs: 60_000, cache: false }
const eventually = { timeout: 30_000 }

const upsert = (id, text, more = {}) => ({ op: 'upsert', id, text, ...more })

const edges = await startTwoEdges()
const { llm, stack } = edges
const url = edges.urls.usual
const token = await stack.token('home', ['query', 'explain'])

beforeAll(async () => {
  const home = await stack.tenant('home')
  const { writeToken } = await home.write(
    upsert('kettle', 'Descale the kettle with citric acid once a month.', { metadata: { room: 'kitchen' } }),
    upsert('fern', 'Water the fern on Sundays, and keep it out of the sun.', { metadata: { room: 'hall' } }),
  )
  for (const edge of Object.values(edges.urls)) {
    await post('/v1/search', { query, writeToken, ...unhurried }, { edge })
  }
})
beforeEach(() => llm.script({ text: TEXT }))
afterAll(() => edges.close())

function post(path, body, { signal, edge = url, headers: more } = {}) {
  const headers = { authorization: `Bearer ${token}`, connection: 'close', ...more }
  return fetch(edge + path, { method: 'POST', headers, body: JSON.stringify(body), signal })
}

async function metric(name, edge = url) {
  const { body } = await call(`${edge}/metrics`, METRICS_TOKEN)
  const line = body.split('\n').find((one) => one.startsWith(`nearside_edge_${name} `))
  return Number(line?.split(' ').at(-1))
}

async function readUntil(response, marker) {
  let text = ''
  for await (const piece of response.body
    .pipeThrough(new TextDecoderStream())
    .values({ preventCancel: true })) {
    text += piece
    if (text.includes(marker)) break
  }
  return text
}

const eventsOf = (text) =>
  [...text.matchAll(/^event: (\w+)\ndata: (.*)$/gm)].map(([, event, data]) => ({
    event,
    data: JSON.parse(data),
  }))

describe('search and answer', () => {
  it('search, highlight, explain, and say where the time went', async () => {
    const response = await post('/v1/search', { query, highlight: true, explain: true })
    const { candidates, metrics, explain } = searchResponseSchema.parse(await response.json())
    const [{ documentId, text, highlights }] = candidates
    expect(documentId).toBe('kettle')
    expect(highlights.map(({ start, end }) => text.slice(start, end))).toEqual(['Descale', 'kettle'])
    expect(explain.firstStage[0].id).toBe('kettle#0')
    expect(metrics).toMatchObject({ region: 'eu', path: 'edge', degraded: [] })
    expect(response.headers.get('server-timing')).toContain(`embed;dur=${metrics.stagesMs.embed}`)
    expect(response.headers.get('x-request-id')).toBe(metrics.requestId)
  })

  it('stream sources, deltas and the whole answer', async () => {
    const events = eventsOf(await (await post('/v1/answer', { query, stream: true, ...unhurried })).text())
    expect(events.map(({ event }) => event).join(' ')).toMatch(/^sources( delta)+ done$/)
    const done = answerResponseSchema.parse(events.at(-1).data)
    expect(done).toMatchObject({ answer: TEXT, generator: 'llm', sources: events[0].data.sources })
    expect(events.map(({ data }) => data.text ?? '').join('')).toBe(TEXT)
  })

  it('answer extractively when the LLM stalls', async () => {
    llm.script({ fault: 'stall' })
    const { generator, answer, metrics } = await (await post('/v1/answer', { query, cache: false })).json()
    expect([generator, answer.includes('citric acid'), metrics.degraded.length > 0]).toEqual([
      'extractive',
      true,
      true,
    ])
    await expect.poll(llm.open, eventually).toBe(0)
  })

  it('share one generation, which outlives the client that started it', async () => {
    llm.script({ text: 'one two three four five six [1].', tokenMs: 250 })
    const body = { query: `${query} Together.`, stream: true, budgetMs: 60_000 }
    const before = llm.requests.length
    const starter = new AbortController()
    await post('/v1/answer', body, { signal: starter.signal })
    const follower = await post('/v1/answer', body)
    starter.abort()
    expect(eventsOf(await follower.text()).at(-1).data.answer).toBe('one two three four five six [1].')
    expect(llm.requests.length - before).toBe(1)
  })

  it.each([
    ['before the first token', 'usual', { firstTokenMs: 50_000 }, false],
    ['in mid-stream', 'usual', { fault: 'stall-after-delta' }, true],
    ['before the first token', 'cramped', { firstTokenMs: 50_000 }, false],
    ['in mid-stream', 'cramped', { fault: 'stall-after-delta' }, true],
  ])('stop the LLM when the client leaves %s, at the %s edge', async (_, name, script, stream) => {
    llm.script(script)
    const client = new AbortController()
    const edge = edges.urls[name]
    const response = post('/v1/answer', { query, stream, ...unhurried }, { edge, signal: client.signal })
    response.catch(() => {})
    if (stream) await readUntil(await response, 'event: delta')
    await expect.poll(llm.open, eventually).toBe(1)
    client.abort()
    // Sooner than any of the LLM client's own timeouts.
    await expect.poll(llm.open, { timeout: 20_000 }).toBe(0)
    await expect.poll(() => metric('in_flight', edge), eventually).toBe(0)
  })

  it('send a slow answer whole, as valid JSON after its filler', async () => {
    llm.script({ text: 'Slowly does it [1].', tokenMs: 700 })
    const response = await post('/v1/answer', { query, ...unhurried })
    const text = await response.text()
    expect([text[0], JSON.parse(text).answer]).toEqual([' ', 'Slowly does it [1].'])
    expect(response.headers.get('nearside-path')).toBe('aggregator')
  })

  it('are not wedged by clients that reset their connections', async () => {
    const reset = (at) =>
      new Promise((resolve) => {
        const body = JSON.stringify({ query: `${query} ${at % 20}`, budgetMs: 60_000 })
        const head = `POST /v1/search HTTP/1.1\r\nhost: edge\r\nauthorization: Bearer ${token}\r\n`
        const socket = connect(new URL(url).port, '127.0.0.1').on('error', resolve).on('close', resolve)
        socket.write(`${head}content-length: ${body.length}\r\n\r\n${body}`, () => {
          setTimeout(() => socket.resetAndDestroy(), at * 2)
        })
      })
    await Promise.all(Array.from({ length: 60 }, (_, at) => reset(at)))
    await expect
      .poll(async () => (await metric('in_flight')) + (await metric('backlog_seconds')), eventually)
      .toBe(0)
    const { metrics } = await (await post('/v1/search', { query: `${query} 1`, budgetMs: 60_000 })).json()
    expect(metrics.degraded).toEqual([])
  })

  it('refuse what they cannot queue, and serve the rest', async () => {
    const slow = `${query} ${'Tell me more. '.repeat(30)}`
    // A minScore rules out the fallback to keywords.
    const body = { query: slow, cache: false, minScore: -1 }
    const burst = Array.from({ length: 60 }, () => post('/v1/search', body))
    const replies = await Promise.all(burst)
    const refused = replies.filter(({ status }) => status !== 200)
    expect(replies.some(({ ok, headers }) => ok && !headers.has('nearside-degraded'))).toBe(true)
    expect(refused.length).toBeGreaterThan(0)
    for (const reply of refused) {
      expect([reply.status, (await reply.json()).code]).toEqual([503, 'overloaded'])
      expect(Number(reply.headers.get('retry-after'))).toBeGreaterThan(0)
    }
  })

  it("spill over to another edge, which keeps to the token's filter", async () => {
    const limited = await stack.token('home', ['query'], { filter: { room: 'hall' } })
    const ask = () =>
      call(`${edges.urls.cramped}/v1/search`, limited, { query: query.repeat(10), ...unhurried })
    const replies = await Promise.all(Array.from({ length: 16 }, ask))
    for (const { body } of replies) expect(body.candidates).toMatchObject([{ documentId: 'fern' }])
    const spilt = replies.find(({ headers }) => headers.get('nearside-path') === 'overflow')
    expect(spilt.body.metrics).toMatchObject({
      edgeNodeId: 'cramped',
      degraded: [{ stage: 'edge', reason: 'overloaded' }],
    })
  })
})

describe('caches', () => {
  it('forget the end of a document that got shorter', async () => {
    const pantry = await stack.tenant('pantry')
    const sections = ['Flour', 'Rice', 'Tea', 'Marmalade'].map(
      (food) => `## ${food}\n\nWe keep ${food} in jars.`,
    )
    const everyWay = async () => {
      const replies = []
      for (const route of [pantry.search, pantry.answer]) {
        for (const mode of ['hybrid', 'vector', 'keyword']) {
          replies.push((await route({ query: 'marmalade jars', mode, writeToken: undefined })).body)
        }
      }
      return replies
    }
    await pantry.write(upsert('list', sections.join('\n\n'), { format: 'markdown' }))
    await pantry.find('caught up')
    for (const reply of await everyWay()) expect(JSON.stringify(reply)).toContain('Marmalade')
    const reused = (await everyWay()).map(({ metrics }) => metrics.reused)
    expect(reused).toEqual([...Array(3).fill('result'), ...Array(3).fill('answer')])

    await pantry.write(upsert('list', 'The jars are empty.'))
    await pantry.find('caught up')
    for (const reply of await everyWay()) {
      expect(reply.metrics).toBeDefined()
      expect(JSON.stringify(reply)).not.toMatch(/marmalade/i)
    }
  })

  it('merge a rewording, but neither numbers nor tenants', async () => {
    llm.script({
      reply(response, { messages }) {
        const prompt = JSON.stringify(messages)
        const [hour] = prompt.match(`(?<=Shop ${prompt.match(/does shop (\d)/)[1]} closes at )\\w+`)
        response.writeHead(200, { 'content-type': 'text/event-stream' })
        response.end(deltaFrame({ content: hour }, 'stop') + frame('[DONE]'))
      },
    })
    const [elm, oak] = [await stack.tenant('elm'), await stack.tenant('oak')]
    await elm.write(upsert('one', 'Shop 1 closes at four.'), upsert('two', 'Shop 2 closes at five.'))
    await oak.write(upsert('one', 'Shop 1 closes at eight.'))
    const ask = async (tenant, question) => {
      const { answer, metrics } = (await tenant.answer({ query: question })).body
      return [answer, metrics.reused]
    }
    expect(await ask(elm, 'When does shop 1 close?')).toEqual(['four', undefined])
    expect(await ask(elm, 'When does shop 2 close?')).toEqual(['five', undefined])
    expect(await ask(oak, 'When does shop 1 close?')).toEqual(['eight', undefined])
    expect(await ask(elm, 'When does shop 1 close, please?')).toEqual(['four', 'similar-answer'])
  })

  it('keep nothing of an answer that ended in an error', async () => {
    const body = { query: `${query} Once more.`, stream: true, budgetMs: 60_000 }
    llm.script({ text: TEXT, fault: 'error-after-delta' })
    const failed = eventsOf(await (await post('/v1/answer', body)).text())
    expect(failed.at(-1)).toMatchObject({ event: 'error', data: { code: 'llm_failed' } })
    await expect
      .poll(edges.logs, eventually)
      .toContain('"route":"/v1/answer","status":200,"code":"llm_failed"')
    llm.script({ text: TEXT })
    const { data } = eventsOf(await (await post('/v1/answer', body)).text()).at(-1)
    expect([data.answer, data.metrics.reused]).toEqual([TEXT, 'result'])
  })
})

it('describes every route, and refuses other paths and methods', async () => {
  const { paths } = (await call(`${url}/openapi.json`, null)).body
  expect(paths['/healthz'].get.security).toEqual([])
  expect(paths['/v1/answer'].post.responses[200].content).toHaveProperty('text/event-stream')
  expect(paths['/v1/embeddings'].post.responses.default.content['application/json'].schema.required).toEqual([
    'error',
  ])
  expect(paths['/v1/search'].post.requestBody.content['application/json'].schema.required).toEqual(['query'])
  for (const [path, operations] of Object.entries(paths)) {
    const { status, headers } = await call(url + path, null, undefined, 'DELETE')
    expect([status, headers.get('allow').toLowerCase()]).toEqual([405, ...Object.keys(operations)])
  }
  expect((await post('/v1/nothing', {})).status).toBe(404)
})

it('lets pages on the configured origins call it, and read its report', async () => {
  const edge = edges.urls.cramped
  const preflight = (origin) => {
    const asked = {
      'access-control-request-method': 'POST',
      'access-control-request-headers': 'authorization',
    }
    return fetch(`${edge}/v1/answer`, {
      method: 'OPTIONS',
      headers: { origin, connection: 'close', ...asked },
    })
  }
  expect(Object.fromEntries((await preflight(ALLOWED_ORIGIN)).headers)).toMatchObject({
    'access-control-allow-origin': ALLOWED_ORIGIN,
    'access-control-allow-headers': 'authorization',
  })
  expect((await preflight('https://other.example')).headers.has('access-control-allow-origin')).toBe(false)
  for (const body of [{ query, stream: true, ...unhurried }, { misspelt: 1 }]) {
    const response = await post('/v1/answer', body, { edge, headers: { origin: ALLOWED_ORIGIN } })
    expect(response.headers.get('access-control-allow-origin')).toBe(ALLOWED_ORIGIN)
    expect(response.headers.get('access-control-expose-headers')).toContain('nearside-degraded')
    await response.text()
  }
})

it('counts stages, caches, tokens and bytes between tiers, behind a token if it has one', async () => {
  const names = [
    'requests_total{route="/v1/answer",status="200"}',
    'stage_seconds_count{stage="queue"}',
    'stage_seconds_count{stage="embed"}',
    'staleness_seconds_count',
    'cache_lookups_total{cache="vector",outcome="miss"}',
    'tokens_total{kind="output"}',
    'upstream_bytes_total{upstream="aggregator",direction="sent"}',
    'upstream_bytes_total{upstream="aggregator",direction="received"}',
  ]
  const read = () => Promise.all(names.map(async (name) => (await metric(name)) || 0))
  const before = await read()
  await (
    await post('/v1/answer', { query: 'What removes limescale from a kettle?', budgetMs: 60_000 })
  ).text()
  for (const [at, count] of (await read()).entries()) expect(count, names[at]).toBeGreaterThan(before[at])
  expect((await call(`${edges.urls.cramped}/metrics`, token)).status).toBe(401)
})

it('logs who made each administrative request', async () => {
  const admin = await stack.token('any', ['admin'], { subject: 'ada' })
  const { ingest } = stack.addresses
  await call(`${ingest}/v1/status`, admin)
  await call(`${ingest}/v1/tenants/audited`, admin, { shards: 1 }, 'PUT')
  await call(`${ingest}/v1/export?tenant=audited`, admin)
  await call(`${ingest}/v1/tenants/audited`, admin, undefined, 'DELETE')
  const lines = edges
    .logs()
    .split('\n')
    .filter((line) => line.includes('"subject":"ada"'))
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { level: 'debug', path: '/v1/status' },
    { level: 'info', signer: 'fleet', method: 'PUT', path: '/v1/tenants/audited' },
    { level: 'info', method: 'GET', path: '/v1/export?tenant=audited' },
    { level: 'info', method: 'DELETE', path: '/v1/tenants/audited' },
  ])
})

it('carries a trace down to the LLM, and logs no text in any tier', async () => {
  const traceId = '4bf92f3577b34da6a3ce929d0e0e4736'
  const headers = { traceparent: `00-${traceId}-00f067aa0ba902b7-01` }
  const secret = { query: `${query} Xylophone.`, ...unhurried }
  await (await post('/v1/answer', secret, { headers })).text()
  expect(llm.requests.at(-1).headers.traceparent).toContain(traceId)
  llm.script({
    reply: (response, body) =>
      response.writeHead(400).end(JSON.stringify({ error: { message: JSON.stringify(body) } })),
  })
  await (await post('/v1/answer', secret)).text()
  await (await post('/v1/search', { ...secret, filter: { xylophone: { $xylophone: 1 } } })).text()
  const last = await post('/xylophone?q=xylophone', secret)

  await expect.poll(edges.logs, eventually).toContain(last.headers.get('x-request-id'))
  const lines = edges.logs().split('\n')
  const traced = lines.filter((line) => line.includes(traceId)).map((line) => JSON.parse(line).tier)
  expect(traced.sort()).toEqual(['aggregator', 'edge'])
  expect(edges.logs()).not.toMatch(/xylophone|descale|citric|marmalade/i)
})
