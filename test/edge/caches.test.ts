import { describe, expect, it } from 'vitest'
import { AnswerCache } from '../../worker/query/caching/answer-cache.ts'
import { questionFacts } from '../../worker/query/caching/question-facts.ts'
import { candidate, simulateEdge } from './support/simulated-edge.ts'
import { VirtualClock } from './support/virtual-clock.ts'

const query = 'how do I descale the kettle'
const reused = ({ json }) => json.metrics.reused

it('reuses vectors, results and answers until the documents change', async () => {
  const { call, world } = await simulateEdge()
  const first = await call('/v1/answer', { query })
  const second = await call('/v1/answer', { query })
  expect([reused(first), reused(second)]).toEqual([undefined, 'answer'])
  expect(second.json.sources).toEqual(first.json.sources)
  expect(reused(await call('/v1/search', { query }))).toBe('vector')
  expect(reused(await call('/v1/search', { query }))).toBe('result')

  world.revision = '2'
  world.candidates = () => [candidate('kettle', 'Descale the kettle with vinegar.')]
  for (const path of ['/v1/search', '/v1/answer']) {
    const reply = await call(path, { query })
    expect([reused(reply), reply.text.includes('citric')]).toEqual(['vector', false])
  }
})

it('keeps tenants, filters, regions and options apart', async () => {
  const { call, login } = await simulateEdge({ regions: { apac: { continents: ['AS'] } } })
  await call('/v1/answer', { query })
  const variants = [
    [{}, { token: await login({ tenant: 'other' }) }],
    [{}, { token: await login({ filter: { shelf: 'x' } }) }],
    [{}, { cf: { continent: 'AS' } }],
    [{ filter: { bay: 42 } }],
    [{ filter: { bay: '42' } }],
    ...[{ mode: 'vector' }, { topK: 1 }, { maxTokens: 3 }, { minScore: 0.5 }, { prefix: true }].map((one) => [
      one,
    ]),
    [{ history: [{ role: 'user', content: 'about ferns' }] }],
    [{ cache: false }],
    [{ cache: false }],
  ]
  for (const [fields, options] of variants) {
    expect(reused(await call('/v1/answer', { query, ...fields }, options)), JSON.stringify(fields)).not.toBe(
      'answer',
    )
  }
})

it('stays within its bytes, and forgets after its time', async () => {
  const caches = { vectorBytesMax: 4000, resultBytesMax: 16_000, answerBytesMax: 0, ttlMs: 60_000 }
  const { call, clock } = await simulateEdge({ caches, openMetrics: true })
  const bytes = async () =>
    Number((await call('/metrics')).text.match(/^nearside_edge_cache_bytes (\d+)/m)[1])
  for (let at = 0; at < 60; at++) await call('/v1/search', { query: `question ${at}` })
  expect(await bytes()).toBeGreaterThan(15_000)
  expect(await bytes()).toBeLessThanOrEqual(20_000)
  await clock.run(clock.io(61_000))
  expect(await bytes()).toBe(0)
})

describe('the semantic cache', () => {
  const passage = 'The Elm shop in Paris closes at four. Trains to Rome leave hourly.'
  const candidates = ['a', 'b', 'c', 'd'].map((id) => candidate(id, passage))
  const stored = {
    answer: 'At four [1].',
    generator: 'llm',
    finishReason: 'stop',
    sources: [{ id: 'd#0', passage }],
  }
  const asked = {
    scope: 'elm',
    question: 'When does shop 1 close?',
    vector: Float32Array.of(1, 0),
    candidates,
  }
  const reworded = {
    ...asked,
    question: 'when is it that shop 1 will close',
    vector: Float32Array.of(0.99, 0.14),
  }

  function cacheWith(similarityMin) {
    const options = { clock: new VirtualClock(), bytesMax: 100_000, ttlMs: 1000, lookups: { add() {} } }
    const cache = new AnswerCache(options, similarityMin)
    cache.set(asked, stored)
    return cache
  }

  it('answers a reworded question, if it is turned on', () => {
    expect(cacheWith(0.9).get(reworded)).toEqual({ stored, exact: false })
    expect(cacheWith(undefined).get(reworded)).toBeUndefined()
  })

  it.each([
    ['another shop', { question: 'When does shop 2 close?' }],
    ['another tenant', { scope: 'oak' }],
    ['another meaning', { vector: Float32Array.of(0.8, 0.6) }],
    ['other leading candidates', { candidates: candidates.toReversed() }],
    ['a cited source that is no longer found', { candidates: candidates.slice(0, 3) }],
  ])('does not answer for %s', (_, change) => {
    expect(cacheWith(0.9).get({ ...reworded, ...change })).toBeUndefined()
  })

  it.each([
    ['when does shop one close', 'when does shop two close'],
    ['is v1.2.3 supported', 'is v1.2.4 supported'],
    ['does it work at -5 degrees', 'does it work at 5 degrees'],
    ['can I use vinegar', "can't I use vinegar"],
    ['is it safe with bleach', 'is it safe without bleach'],
    ['is it safe', 'is it unsafe'],
    ['how do I enable it', 'how do I disable it'],
    ['trains from Paris to Rome', 'trains from Rome to Paris'],
    ['is there a shop in paris', 'is there a shop in rome'],
    ['Oslo opening hours', 'Bergen opening hours'],
    ['how do I use C++', 'how do I use C#'],
    ['what is plan a for', 'what is plan b for'],
    ['一号店几点关门', '二号店几点关门'],
  ])('tells "%s" from "%s"', (one, other) => {
    expect(questionFacts(one, [passage])).not.toBe(questionFacts(other, [passage]))
  })

  it.each([
    ['How do I descale a kettle?', 'what is the way to descale my kettle'],
    ["Why doesn't the Paris shop sell tea?", 'why does not the paris shop stock tea'],
  ])('finds the same facts in "%s" and "%s"', (one, other) => {
    expect(questionFacts(one, [passage])).toBe(questionFacts(other, [passage]))
  })
})
