// Answers without a budget: how long an LLM is waited for, and when it is left alone.
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest'
import { LlmHealth } from '../../shared/answer/llm/llm-health.ts'
import { answerer, collect, task } from '../answer/answering.ts'
import { deltaFrame, frame, type ScriptedLlm, startScriptedLlm } from '../harness/scripted-llm.ts'

let llm: ScriptedLlm
beforeEach(async () => {
  llm = await startScriptedLlm()
})
afterEach(() => llm.close())

const waiting = task({ remainingMs: 50, waitsForLlm: true })
const saying = (...deltas: object[]) => ({
  reply: (response) =>
    response.end(
      deltas.map((delta) => deltaFrame(delta)).join('') + deltaFrame({}, 'stop') + frame('[DONE]'),
    ),
})

test('the LLM is waited for past the budget of the other stages, up to its timeout', async () => {
  llm.script({ firstTokenMs: 300 })
  const { steps, generator } = await collect(answerer([{ url: llm.url }]).answer(waiting))
  expect([steps[0], generator]).toEqual([{ step: 'waiting', timeoutMs: 30_000 }, 'llm'])
  llm.script({ fault: 'stall' })
  const late = await collect(answerer([{ url: llm.url, timeoutMs: 300 }]).answer(waiting))
  expect(late).toMatchObject({ generator: 'extractive', reasons: ['llm:deadline'] })
})

describe('a model that takes longer to load than a budget allows', () => {
  const loaded = () => vi.waitFor(() => expect([llm.warmUps(), llm.open()]).toEqual([1, 0]), 10_000)

  test('is warmed by a call that the deadline does not abort', async () => {
    llm.script({ loadMs: 600 })
    const shared = answerer([{ url: llm.url }])
    expect((await collect(shared.answer(task({ remainingMs: 250 })))).generator).toBe('extractive')
    await loaded()
    llm.script({ loadMs: 60_000 })
    expect((await collect(shared.answer(task()))).generator).toBe('llm')
  })

  test('is warmed at the start, with no question in the call', async () => {
    llm.script({ loadMs: 200 })
    await answerer([{ url: llm.url }]).warm()
    await loaded()
    expect(llm.requests).toEqual([])
  })
})

describe('Retry-After', () => {
  const refuse = (seconds: string) => (response) => response.writeHead(429, { 'retry-after': seconds }).end()

  test('is waited for when there is time', async () => {
    const calledAtMs: number[] = []
    llm.script({
      reply: (response) =>
        calledAtMs.push(Date.now()) === 1
          ? refuse('1')(response)
          : saying({ content: 'Acid.' }).reply(response),
    })
    expect((await collect(answerer([{ url: llm.url }]).answer(waiting))).text).toBe('Acid.')
    expect(calledAtMs[1] - calledAtMs[0]).toBeGreaterThanOrEqual(990)
  })

  test.each(['120', new Date(Date.now() + 3_600_000).toUTCString()])(
    'of %s keeps later calls away',
    async (header) => {
      llm.script({ reply: refuse(header) })
      const shared = answerer([{ url: llm.url }])
      for (const _ of [1, 2])
        expect((await collect(shared.answer(waiting))).reasons).toEqual(['llm:overloaded'])
      expect(llm.requests).toHaveLength(1)
    },
  )
})

test("a gateway's headers are sent", async () => {
  await collect(answerer([{ url: llm.url, headers: { 'X-Team': 'search' } }]).answer(waiting))
  expect(llm.requests[0].headers['x-team']).toBe('search')
})

test('of several models none is guessed', async () => {
  llm.script({ models: ['embedder', 'chat'] })
  const { start } = await collect(answerer([{ url: llm.url }]).answer(waiting))
  expect(start.degraded).toMatchObject([
    { reason: 'rejected', detail: expect.stringContaining('embedder, chat') },
  ])
  expect(llm.requests).toEqual([])
})

describe('reasoning', () => {
  test('in parts of the content is left out', async () => {
    const thinking = { type: 'thinking', thinking: [{ type: 'text', text: 'Hm.' }] }
    llm.script(saying({ content: [thinking] }, { content: [{ type: 'text', text: 'Use acid [S1].' }] }))
    expect(await collect(answerer([{ url: llm.url }]).answer(waiting))).toMatchObject({
      generator: 'llm',
      text: 'Use acid [1].',
    })
  })

  test('with no opening tag is taken out of the final answer', async () => {
    llm.script(saying({ content: 'Okay, the user asks [2].</th' }, { content: 'ink>\nUse acid [1].' }))
    expect((await collect(answerer([{ url: llm.url }]).answer(waiting))).last).toMatchObject({
      answer: 'Use acid [1].',
      citations: [{ n: 1, start: 9, end: 12 }],
      degraded: [{ stage: 'output', reason: 'reasoning' }],
    })
  })

  test('that uses up the default tokens gets more of them', async () => {
    llm.script({
      reply: (response, body) =>
        body.max_tokens > 512
          ? saying({ content: 'Acid.' }).reply(response)
          : response.end(deltaFrame({ reasoning: 'Hm.' }, 'length') + frame('[DONE]')),
    })
    expect((await collect(answerer([{ url: llm.url }]).answer(waiting))).text).toBe('Acid.')
  })
})

describe('the breaker', () => {
  /** Calls come one after another. Each is answered after `ms`, unless it gives up sooner. */
  function calling() {
    let nowMs = 0
    const health = new LlmHealth(() => nowMs)
    return (ms: number, count = 1) =>
      Array.from({ length: count }, () => {
        nowMs += 500
        const check = health.begin(undefined, false)
        if (check === null) return 'shut'
        const waitMs = Math.min(30_000, check.waitMsMax)
        if (check.slowMs < Math.min(ms, waitMs)) check.slow()
        nowMs += Math.min(ms, waitMs)
        if (ms < waitMs) check.answered()
        else check.missed()
        return ms < waitMs ? 'answered' : 'missed'
      })
  }

  test('stays closed for an LLM that is steadily slow', () => {
    expect(new Set(calling()(20_000, 30))).toEqual(new Set(['answered']))
  })

  test('opens for one that never answers', () => {
    expect(calling()(Number.POSITIVE_INFINITY, 4)).toEqual(['missed', 'missed', 'missed', 'shut'])
  })

  test('opens for one that is far slower than its habit, and closes when it recovers', () => {
    const call = calling()
    call(400, 30)
    expect(call(8000, 12).slice(5)).not.toContain('answered')
    expect(call(400, 12).slice(5)).toEqual(Array(7).fill('answered'))
  })

  test('comes to accept an LLM that stays slower', () => {
    const call = calling()
    call(400, 10)
    expect(call(8000, 100).slice(-10)).toEqual(Array(10).fill('answered'))
  })
})
