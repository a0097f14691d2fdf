// The clients of embedding and rerank servers, against scripted ones.
import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { loadInThisThread } from '../../node/models/load-model.ts'
import { openEmbedder } from '../../node/models/pool.ts'
import { DEFAULT_EMBEDDER, type PreparedModel, prepareModel } from '../../node/models/prepare.ts'
import { RemoteCrossEncoder } from '../../node/models/remote/remote-cross-encoder.ts'
import { connectRemoteEmbedder } from '../../node/models/remote/remote-embedder.ts'
import { dot } from '../../shared/model/pooling.ts'
import { localServer } from './local-server.ts'
import { scratchFolder } from './tiny.ts'

let prepared: PreparedModel
let local: Awaited<ReturnType<typeof openEmbedder>>
beforeAll(async () => {
  prepared = await prepareModel(DEFAULT_EMBEDDER)
  // The cache makes the probes cheap to repeat.
  local = await openEmbedder(prepared, { threads: 1, vectorCache: scratchFolder() })
})
afterAll(() => local.close())

/** `answer` gives a reply's JSON, its raw text, or an error status. It can be replaced. */
async function startServer(answer) {
  const server = { answer, requests: [], inFlight: 0, inFlightMax: 0 }
  const { url, stop } = await localServer(async (request, response) => {
    server.inFlightMax = Math.max(server.inFlightMax, ++server.inFlight)
    const body = await json(request)
    server.requests.push({ path: request.url, authorization: request.headers.authorization, ...body })
    const reply = await server.answer(body)
    server.inFlight--
    if (typeof reply === 'number') response.writeHead(reply).end(JSON.stringify(body))
    else response.end(typeof reply === 'string' ? reply : JSON.stringify(reply))
  })
  return Object.assign(server, { url: `${url}/v1`, stop })
}

describe('a remote embedder', () => {
  const vectorOf = async (text) => (await local.embed([text], 'passage'))[0].vector
  /** Unnormalized and out of order, as the API allows. */
  const serving =
    (embed) =>
    async ({ input }) => {
      const data = await Promise.all(
        input.map(async (text, index) => ({
          index,
          embedding: [...(await embed(text))].map((value) => value * 3),
        })),
      )
      return { data: data.reverse() }
    }

  it('gives what the local model gives, and keeps empty and over-long texts from the server', async () => {
    const server = await startServer(serving(vectorOf))
    const remote = await connectRemoteEmbedder({ url: server.url, apiKey: 'made-up' }, local)
    const texts = ['kettle', '', 'a red bicycle', 'word '.repeat(300)]
    const [found, wanted] = [await remote.embed(texts, 'passage'), await local.embed(texts, 'passage')]
    for (const [index, { vector, ...counts }] of wanted.entries()) {
      expect(dot(found[index].vector, vector)).toBeCloseTo(1, 5)
      expect(found[index]).toMatchObject(counts)
    }
    expect(server.requests.at(-1)).toMatchObject({
      path: '/v1/embeddings',
      authorization: 'Bearer made-up',
      model: DEFAULT_EMBEDDER,
      input: ['kettle', 'a red bicycle'],
    })
  })

  it("adds the model's prefixes itself", async () => {
    const prefixes = { query: 'query: ', passage: 'passage: ' }
    const prefixed = {
      ...local,
      prefixes,
      embed: (texts, kind) =>
        local.embed(
          texts.map((text) => prefixes[kind] + text),
          'passage',
        ),
    }
    const server = await startServer(serving(vectorOf))
    await (await connectRemoteEmbedder({ url: server.url }, prefixed)).embed(['kettle'], 'query')
    expect(server.requests.at(-1).input).toEqual(['query: kettle'])
  })

  it.each([
    ['another dimension', async () => async (text) => (await vectorOf(text)).slice(1), /383 dimensions/],
    ['a prefix of its own', async () => (text) => vectorOf(`passage: ${text}`), /on a query of \d+ tokens/],
    ['a shorter window', async () => (text) => vectorOf(text.slice(0, 500)), /on a passage of 2\d\d tokens/],
    [
      'CLS pooling',
      async () => {
        const model = await loadInThisThread({
          ...prepared,
          manifest: { ...prepared.manifest, pooling: 'cls' },
        })
        return async (text) => (await model.embed(model.tokenizer.single(text, 'passage'))).vector
      },
      /with mean pooling/,
    ],
  ])('is refused if the server has %s', async (_, load, message) => {
    const { url } = await startServer(serving(await load()))
    await expect(connectRemoteEmbedder({ url }, local)).rejects.toMatchObject({
      code: 'model_mismatch',
      message: expect.stringMatching(message),
    })
  })

  it('allows for the rounding of the local runtime, and no more', async () => {
    // A cosine of about 0.985.
    const nudged = async (text) =>
      (await vectorOf(text)).map((value, index) => value + (index % 2 ? 0.009 : -0.009))
    const { url } = await startServer(serving(nudged))
    await connectRemoteEmbedder({ url }, { ...local, runtime: 'onnx' })
    await expect(connectRemoteEmbedder({ url }, local)).rejects.toThrow('under 0.995')
  })

  it('bounds the texts and tokens of a batch, and the batches in flight across calls', async () => {
    const server = await startServer(serving(vectorOf))
    const remote = await connectRemoteEmbedder(
      { url: server.url, batchTextsMax: 4, batchTokensMax: 40, concurrency: 2 },
      local,
    )
    server.answer = serving(() => sleep(20).then(() => vectorOf('any')))
    server.requests.length = 0
    // Three tokens each, and twenty each.
    await Promise.all([
      remote.embed(Array(9).fill('short'), 'passage'),
      remote.embed(Array(5).fill('long '.repeat(18)), 'passage'),
    ])
    const batches = server.requests.map(({ input }) => `${input.length} ${input[0].split(' ')[0]}`)
    expect(batches.sort()).toEqual(['1 long', '1 short', '2 long', '2 long', '4 short', '4 short'])
    expect(server.inFlightMax).toBeLessThanOrEqual(2)
  })

  it('retries what may pass, three times in all, and refuses a useless vector', async () => {
    const server = await startServer(serving(vectorOf))
    const remote = await connectRemoteEmbedder({ url: server.url }, local)
    const statuses = [429, 503, 500, 503]
    server.answer = (body) => statuses.shift() ?? serving(vectorOf)(body)
    await expect(remote.embed(['kettle'], 'query')).rejects.toThrow('answered 500')
    expect(await remote.embed(['kettle'], 'query')).toHaveLength(1)
    server.answer = serving(() => new Float32Array(384))
    await expect(remote.embed(['kettle'], 'query')).rejects.toThrow('zero or not finite')
  })
})

describe('a remote cross-encoder', () => {
  const open = (settings) =>
    new RemoteCrossEncoder(settings, { name: 'reranker', tokenizer: local.tokenizer, pairTokensMax: 64 })
  const logitOf = (text) => (/Paris|acid/.test(text) ? 6 : -4)
  const sigmoid = (logit) => 1 / (1 + Math.exp(-logit))
  const cohere =
    (scale) =>
    ({ documents }) => ({
      results: documents.map((text, index) => ({ index, relevance_score: scale(logitOf(text)) })).reverse(),
    })

  it.each([
    ['probabilities', cohere(sigmoid)],
    ['logits', cohere((logit) => logit)],
    ['a bare list', ({ documents }) => documents.map((text, index) => ({ index, score: logitOf(text) }))],
  ])('gives logits, in order, from a server that sends %s', async (_, answer) => {
    const server = await startServer(answer)
    const scores = await open({ url: server.url, batchTextsMax: 2 }).score('descale', ['oil', 'acid', 'salt'])
    expect(scores.map(({ score }) => score)).toEqual([-4, 6, -4].map((logit) => expect.closeTo(logit, 5)))
    for (const { path, documents } of server.requests)
      expect([path, documents.length <= 2]).toEqual(['/v1/rerank', true])
  })

  it('cuts a long pair to the window before sending it', async () => {
    const server = await startServer(cohere(sigmoid))
    const [score] = await open({ url: server.url }).score('word '.repeat(1000), ['7,1;'.repeat(3000)])
    const { query, documents } = server.requests.at(-1)
    expect([query, documents[0]].map((text) => local.tokenizer.count(text))).toEqual([30, 30])
    expect(score).toMatchObject({ tokens: 64, truncated: true })
  })

  it.each([
    [() => 401, /answered 401. Check its API key.$/],
    [() => 404, /ends in \/v1/],
    [() => '<html>', /did not answer with JSON/],
    [() => ({ results: [] }), /one result for each of 2 texts/],
    [() => [0, 0].map((index) => ({ index, score: 1 })), /one result for each/],
  ])('names the fault of a server: case %#', async (answer, message) => {
    const { url } = await startServer(answer)
    await expect(open({ url }).score('a', ['b'])).rejects.toMatchObject({
      code: 'upstream_failed',
      message: expect.stringMatching(message),
    })
  })

  it('gives up on a silent server, at the timeout or when the caller does', async () => {
    const { url, stop } = await startServer(() => new Promise(() => {}))
    await expect(open({ url, timeoutMs: 50 }).score('a', ['b'])).rejects.toThrow(
      'did not answer within 50 ms',
    )
    await expect(open({ url }).score('a', ['b'], AbortSignal.timeout(20))).rejects.toMatchObject({
      name: 'TimeoutError',
    })
    stop()
    await expect(open({ url }).score('a', ['b'])).rejects.toThrow('cannot be reached')
  })

  it.each([
    { url: 'localhost:8000' },
    { url: 'http://user:secret@localhost/v1' },
    { apiKey: 'a\nsecret' },
    { concurrency: 0 },
  ])('refuses the setting %j, and quotes no secret', (setting) => {
    expect(() => open({ url: 'http://localhost/v1', ...setting })).toThrow(
      new RegExp(`setting ${Object.keys(setting)[0]} is wrong(?!.*secret)`),
    )
  })
})
