import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest'
import { aggregatorSettingsSchema } from '../../aggregator/settings.ts'
import { startAggregator } from '../../aggregator/start.ts'
import { openCrossEncoder } from '../../node/models/pool.ts'
import { DEFAULT_RERANKER, prepareModel } from '../../node/models/prepare.ts'
import { newSigningKey, publicKeySet, type SigningKey, signToken } from '../../ops/keys/signing-keys.ts'
import { answerRemotely, rankRemotely } from '../../shared/answer/aggregator-client.ts'
import { SILENT_LOGGER } from '../../shared/base/logger.ts'
import { collect, KETTLE_PASSAGES, task } from '../answer/answering.ts'
import { deltaFrame, type ScriptedLlm, startScriptedLlm } from '../harness/scripted-llm.ts'
import { call } from '../harness/stack.ts'

const SECRET = 'the-secret-of-today'
const OLD_SECRET = 'the-secret-of-yesterday'

let model: Awaited<ReturnType<typeof openCrossEncoder>>
let llm: ScriptedLlm
let key: SigningKey
let shared: Awaited<ReturnType<typeof start>>
const started: Array<{ stop(): Promise<void> }> = []

async function start(settings = {}, options = {}) {
  const tier = await startAggregator({
    settings: aggregatorSettingsSchema.parse({
      secrets: [SECRET, OLD_SECRET],
      auth: { jwks: publicKeySet([key]) },
      llms: [{ url: llm.url }],
      ...settings,
    }),
    reranker: model,
    log: SILENT_LOGGER,
    address: { host: '127.0.0.1', port: 0 },
    ...options,
  })
  started.push(tier)
  const request = (fields: object) => ({ ...task(), region: 'eu', rerank: true as const, ...fields })
  const to = (fields: object) => ({ url: tier.url, secret: SECRET, ...fields })
  return {
    ...tier,
    rank: (fields = {}, via = {}) => rankRemotely(request(fields), to(via)),
    answer: (fields = {}, via = {}) => answerRemotely(request(fields), to(via)),
    metric: async (name: string) =>
      Number((await call(`${tier.url}/metrics`, null)).body.match(new RegExp(`^${name} (.*)`, 'm'))?.[1]),
  }
}

/** A stand-in for the model's timing and faults only: while `held`, no score comes back. */
function faultyModel() {
  const state = { calls: 0, held: Promise.resolve(), release: () => {}, broken: false }
  const hold = () => {
    state.calls = 0
    state.held = new Promise((resolve) => {
      state.release = resolve
    })
  }
  const score = async (_query: string, passages: string[]) => {
    state.calls += 1
    await state.held
    if (state.broken) throw new Error('The thread died.')
    await new Promise((resolve) => setTimeout(resolve, 30))
    return passages.map(() => ({ score: 1, tokens: 50, truncated: false }))
  }
  return { state, hold, reranker: { ...model, score } }
}

beforeAll(async () => {
  model = await openCrossEncoder(await prepareModel(DEFAULT_RERANKER), { threads: 1 })
  llm = await startScriptedLlm()
  key = await newSigningKey()
  shared = await start({ budgets: { rerankDocumentsMax: 50, bodyBytesMax: 100_000 } })
})
afterEach(() => llm.script({}))
afterAll(async () => {
  await Promise.all(started.map((tier) => tier.stop()))
  await Promise.all([model.close(), llm.close()])
})

describe('/v1/rerank', () => {
  const query = 'How do I descale a kettle?'
  const documents = KETTLE_PASSAGES.map(({ text }) => text).toReversed()
  const token = (scopes = ['query']) => signToken(key, { tenant: 'elm', scopes, ttlSeconds: 600 })
  const rerank = async (body: object) => call(`${shared.url}/v1/rerank`, await token(), { query, ...body })

  test("answers in Cohere's shape, best first, with indices into the input", async () => {
    const { body } = await rerank({ model: 'any', documents, top_n: 2, max_tokens_per_doc: 9, priority: 3 })
    expect(body.results.map(({ index }) => index)).toEqual([2, 1])
    expect(body.results[0].relevance_score).toBeGreaterThan(0.9)
    expect(body.results[1].relevance_score).toBeLessThan(0.5)
  })

  test('takes documents as objects, returns them when asked, and accepts none', async () => {
    const { body } = await rerank({ documents: [{ text: 'Use acid.' }], return_documents: true })
    expect(body.results[0].document).toEqual({ text: 'Use acid.' })
    expect((await rerank({ documents: [] })).body.results).toEqual([])
  })

  test('cuts a long pair by tokens, and says which', async () => {
    const { body } = await rerank({ documents: ['Use acid.', '7,1;'.repeat(3000)] })
    expect(body.results).toHaveLength(2)
    expect(body.degraded).toMatchObject([{ reason: 'truncated', detail: expect.stringMatching(/ 1\.$/) }])
  })

  test.each([
    [{}, 400, 'documents'],
    [{ documents: [7] }, 400, 'documents'],
    [{ documents, query: '' }, 400, 'query'],
    [{ documents, top_n: 0 }, 400, 'top_n'],
    [{ documents: Array(51).fill('a') }, 400, 'rerankDocumentsMax'],
    [{ documents: ['a'.repeat(100_001)] }, 413, 'bodyBytesMax'],
    [{ documents: Array(50).fill('word '.repeat(300)), budgetMs: 5 }, 503, 'budgetMs'],
  ])('names the cause of refusal %#', async (request, status, cause) => {
    expect(await rerank(request)).toMatchObject({ status, body: { detail: expect.stringContaining(cause) } })
  })

  test("needs a token with the query scope, for which the edges' secret is no substitute", async () => {
    const status = async (as: string | null) =>
      (await call(`${shared.url}/v1/rerank`, as, { query, documents })).status
    expect([await status(null), await status(SECRET), await status(await token(['write']))]).toEqual([
      401, 401, 403,
    ])
  })
})

describe("the edges' routes", () => {
  const passages = KETTLE_PASSAGES.map((passage, at) => ({ ...passage, score: [0.7, 0.8, 0.1][at] })).sort(
    (a, b) => b.score - a.score,
  )

  test('take either secret of a rotation, and neither a wrong one nor a token', async () => {
    await expect(shared.rank({}, { secret: OLD_SECRET })).resolves.toBeDefined()
    const token = await signToken(key, { tenant: 'elm', scopes: ['query', 'admin'], ttlSeconds: 600 })
    for (const secret of [`${SECRET}x`, '', token]) {
      await expect(shared.rank({}, { secret })).rejects.toMatchObject({ code: 'unauthorized' })
      await expect(collect(shared.answer({}, { secret }))).rejects.toMatchObject({ code: 'unauthorized' })
    }
  })

  test('are closed, as /v1/rerank is, when nothing is configured', async () => {
    const bare = await start({ secrets: [], auth: undefined }, { reranker: faultyModel().reranker })
    await expect(bare.rank()).rejects.toMatchObject({ code: 'unauthorized' })
    expect((await call(`${bare.url}/v1/rerank`, SECRET, { query: 'a', documents: [] })).status).toBe(401)
  })

  test("refuse another region's passages before any LLM sees them", async () => {
    const before = llm.requests.length
    await expect(collect(shared.answer({ region: 'apac' }))).rejects.toMatchObject({ code: 'wrong_region' })
    expect(llm.requests).toHaveLength(before)
  })

  test('rerank, and report the load', async () => {
    const { ranking, degraded, load } = await shared.rank({ passages })
    expect(ranking.map(({ index }) => index)).toEqual([1, 0, 2])
    expect(degraded).toEqual([])
    expect(load.computeMs).toBeGreaterThan(0)
  })

  test("stream the LLM's answer from the reranked sources, passing the trace on", async () => {
    const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`
    llm.script({ text: 'Use citric acid [1] [9].' })
    const { start, text, last } = await collect(shared.answer({ passages }, { traceparent }))
    expect(start).toMatchObject({ generator: 'llm', reranked: true, degraded: [] })
    expect([start.selections[0].index, text, last.step]).toEqual([1, 'Use citric acid [1].', 'end'])
    expect(llm.requests.at(-1).headers.traceparent).toBe(traceparent)
  })

  test('cut a 1,000-word query and a passage of 3,000 numbers, and say so', async () => {
    const long = { query: 'kettle '.repeat(1000), passages: [{ text: '7,1;'.repeat(3000), score: 1 }] }
    for (const rerank of [true, 'full']) {
      const { ranking, degraded } = await shared.rank({ ...long, rerank })
      expect([ranking.length, degraded.map(({ reason }) => reason)]).toEqual([1, ['truncated']])
    }
  })

  test('skip the rerank when no time is left', async () => {
    expect(await shared.rank({ remainingMs: 1 })).toMatchObject({
      ranking: [],
      degraded: [{ stage: 'rerank', reason: 'deadline' }],
    })
  })
})

describe('a cross-encoder that', () => {
  test('fails, or hangs past the deadline, costs the rerank but not the answer', async () => {
    const { state, hold, reranker } = faultyModel()
    const tier = await start({ llms: [] }, { reranker })
    state.broken = true
    expect(await collect(tier.answer())).toMatchObject({
      generator: 'extractive',
      reasons: ['rerank:failed'],
    })
    hold()
    expect(await collect(tier.answer({ remainingMs: 400 }))).toMatchObject({
      generator: 'extractive',
      reasons: ['rerank:deadline'],
    })
    state.release()
  })

  test('is busy refuses a rerank at once, and a caller that leaves frees it', async () => {
    const { state, hold, reranker } = faultyModel()
    const tier = await start({ budgets: { queuedRequestsMax: 1 } }, { reranker })
    hold()
    const caller = new AbortController()
    const passages = Array.from({ length: 20 }, (_, at) => ({ text: `Kettle ${at}. `.repeat(20), score: 1 }))
    const waiting = tier.rank({ passages, rerank: 'full' }, { signal: caller.signal }).catch(() => 'left')
    await vi.waitFor(() => expect(state.calls).toBe(1), 30_000)
    expect(await tier.rank()).toMatchObject({ ranking: [], degraded: [{ reason: 'overloaded' }] })

    caller.abort()
    expect(await waiting).toBe('left')
    await vi.waitFor(async () => expect(await tier.metric('nearside_rerank_queue_requests')).toBe(0), 30_000)
    state.release()
    expect(await tier.metric('nearside_requests_in_progress')).toBe(0)
    expect(state.calls).toBe(1)
  })
})

test.each(['stall', 'stall-after-delta'] as const)(
  'an edge that leaves stops the LLM (%s)',
  async (fault) => {
    llm.script({ fault })
    const edge = new AbortController()
    const reading = collect(shared.answer({ rerank: false }, { signal: edge.signal })).catch(() => 'left')
    await vi.waitFor(() => expect(llm.open()).toBe(1), 30_000)
    edge.abort()
    expect(await reading).toBe('left')
    await vi.waitFor(async () => {
      expect([llm.open(), await shared.metric('nearside_requests_in_progress')]).toEqual([0, 0])
    }, 30_000)
    expect(await shared.metric('nearside_llm_tokens_in_flight')).toBe(0)
  },
)

describe('a shutdown', () => {
  test('refuses new work and fails /readyz, while an answer in progress finishes', async () => {
    const tier = await start({}, { reranker: faultyModel().reranker })
    const { promise: mayFinish, resolve: finish } = deferred()
    llm.script({
      async reply(response) {
        response.write(deltaFrame({ content: 'Citric' }))
        await mayFinish
        response.end(deltaFrame({ content: ' acid.' }, 'stop'))
      },
    })
    expect((await call(`${tier.url}/readyz`, null)).status).toBe(200)
    const answering = collect(tier.answer())
    await vi.waitFor(() => expect(llm.open()).toBe(1), 30_000)
    const stopping = tier.stop()
    await vi.waitFor(async () => expect((await call(`${tier.url}/readyz`, null)).status).toBe(503), 30_000)
    await expect(tier.rank()).rejects.toMatchObject({ message: expect.stringContaining('shutting down') })
    finish()
    expect(await answering).toMatchObject({ text: 'Citric acid.', last: { step: 'end' } })
    await stopping
  })

  test('ends an answer that outlasts drainMs with an error', async () => {
    const tier = await start(
      { budgets: { drainMs: 20, requestsMax: 1 } },
      { reranker: faultyModel().reranker },
    )
    llm.script({ fault: 'stall-after-delta' })
    const answering = collect(tier.answer())
    await vi.waitFor(() => expect(llm.open()).toBe(1), 30_000)
    await expect(tier.rank()).rejects.toMatchObject({ code: 'overloaded' })
    await tier.stop()
    expect((await answering).last).toMatchObject({ step: 'error', problem: { code: 'unavailable' } })
  })
})

function deferred() {
  let resolve = () => {}
  const promise = new Promise<void>((settle) => {
    resolve = settle
  })
  return { promise, resolve }
}

test('tells a wrong method from an unknown route', async () => {
  const { status, headers } = await call(`${shared.url}/v1/rerank`, null)
  expect([status, headers.get('allow')]).toEqual([405, 'POST'])
  expect((await call(`${shared.url}/v1/nothing`, null)).status).toBe(404)
})
