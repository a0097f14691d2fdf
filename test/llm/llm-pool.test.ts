import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { TokensInFlight } from '../../shared/answer/llm/tokens-in-flight.ts'
import { answerer, collect, task } from '../answer/answering.ts'
import { type ScriptedLlm, startScriptedLlm } from '../harness/scripted-llm.ts'

let first: ScriptedLlm
let second: ScriptedLlm
beforeEach(async () => {
  first = await startScriptedLlm({ text: 'First [1].' })
  second = await startScriptedLlm({ text: 'Second [1].' })
})
afterEach(() => Promise.all([first.close(), second.close()]))

const disconnected = (llm: ScriptedLlm) => vi.waitFor(() => expect(llm.open()).toBe(0), 10_000)
const status = (code: number) => ({ reply: (response) => response.writeHead(code).end() })

/** A clock that moves only when the test moves it, as a deployed Worker's moves only on I/O. */
function steppedClock() {
  const clock = { ms: 0, now: () => clock.ms }
  return clock
}

test('a stalled LLM is dropped at the deadline, for a cited extractive answer', async () => {
  first.script({ fault: 'stall' })
  const answer = await collect(answerer([{ url: first.url }]).answer(task({ remainingMs: 300 })))
  expect(answer).toMatchObject({ generator: 'extractive', reasons: ['llm:deadline'] })
  expect(answer.text).toMatch(/citric acid.* \[1\]$/)
  await disconnected(first)
})

test('the deadline bounds the first token, not the last', async () => {
  first.script({ text: 'One two', tokenMs: 2200 })
  const answer = await collect(answerer([{ url: first.url }]).answer(task({ remainingMs: 2000 })))
  expect(answer).toMatchObject({ generator: 'llm', text: 'One two' })
})

test('with no time left, no LLM is called', async () => {
  const answer = await collect(answerer([{ url: first.url }]).answer(task({ remainingMs: 0 })))
  expect(answer).toMatchObject({ generator: 'extractive', reasons: ['llm:deadline'] })
  expect(first.connections()).toBe(0)
})

test('an unreachable LLM is named with the cause, and no text is logged', async () => {
  const gone = await startScriptedLlm()
  await gone.close()
  const warn = vi.fn()
  const { start } = await collect(answerer([{ url: gone.url }], {}, { log: { warn } }).answer(task()))
  expect(start?.degraded).toEqual([
    { stage: 'llm', reason: 'unreachable', detail: expect.stringContaining('ECONNREFUSED') },
  ])
  expect(warn.mock.calls).toEqual([
    [{ llm: new URL(gone.url).host, fault: 'unreachable' }, expect.any(String)],
  ])
})

test.each(['reset', 'error-frame'] as const)(
  'a fault before any text (%s) is retried once, then the next LLM answers',
  async (fault) => {
    first.script({ fault })
    const answer = await collect(answerer([{ url: first.url }, { url: second.url }]).answer(task()))
    expect(answer.text).toBe('Second [1].')
    expect(answer.reasons).toHaveLength(1)
    expect(first.requests).toHaveLength(2)
  },
)

test('the next LLM is started beside a stalled one, which is then disconnected', async () => {
  first.script({ fault: 'stall' })
  const answer = await collect(
    answerer([{ url: first.url }, { url: second.url }]).answer(task({ remainingMs: 3000 })),
  )
  expect(answer).toMatchObject({ text: 'Second [1].', reasons: ['llm:deadline'] })
  await disconnected(first)
})

test('repeated errors open the circuit, and a later probe closes it', async () => {
  const clock = steppedClock()
  const shared = answerer([{ url: first.url }], {}, { now: clock.now })
  first.script(status(503))
  for (let round = 0; round < 3; round += 1) await collect(shared.answer(task()))
  first.script({})
  expect((await collect(shared.answer(task()))).reasons).toEqual(['llm:circuit_open'])
  expect(first.requests).toHaveLength(3)
  clock.ms += 5000
  expect((await collect(shared.answer(task()))).generator).toBe('llm')
})

test('missed deadlines open the circuit, but not for a caller with more time', async () => {
  const clock = steppedClock()
  const shared = answerer([{ url: first.url }], {}, { now: clock.now })
  first.script({ fault: 'stall' })
  const missing = [1, 2, 3].map(() => collect(shared.answer(task({ remainingMs: 300 }))))
  await new Promise(process.nextTick)
  clock.ms += 280
  await Promise.all(missing)
  first.script({})
  expect((await collect(shared.answer(task({ remainingMs: 300 })))).reasons).toEqual(['llm:circuit_open'])
  expect((await collect(shared.answer(task()))).generator).toBe('llm')
})

test('calls with less time than the LLM needs shut out only each other', async () => {
  const clock = steppedClock()
  const shared = answerer([{ url: first.url }], {}, { now: clock.now })
  async function waiting(ms: number, remainingMs: number) {
    const answer = collect(shared.answer(task({ remainingMs })))
    await new Promise(process.nextTick)
    clock.ms += ms
    return (await answer).reasons
  }
  expect(await waiting(9200, 60_000)).toEqual([])
  first.script({ fault: 'stall' })
  for (let round = 0; round < 3; round += 1) expect(await waiting(280, 300)).toEqual(['llm:deadline'])
  first.script({})
  expect(await waiting(0, 300)).toEqual(['llm:circuit_open'])
  expect(await waiting(0, 60_000)).toEqual([])
})

test('a caller that disconnects, before or after the first token, disconnects the LLM', async () => {
  const shared = answerer([{ url: first.url }])
  for (const fault of ['stall', 'stall-after-delta'] as const) {
    first.script({ fault })
    const caller = new AbortController()
    const steps = shared.answer(task(), { signal: caller.signal })
    if (fault === 'stall-after-delta') await steps.next()
    const rest = collect(steps)
    await vi.waitFor(() => expect(first.open()).toBe(1), 10_000)
    caller.abort(new Error('gone'))
    await expect(rest).rejects.toThrow('gone')
    await disconnected(first)
  }
})

test('as tokens in flight fill up, answers get shorter, then extractive; leaving frees them', async () => {
  first.script({ fault: 'stall-after-delta' })
  const shared = answerer([{ url: first.url, tokensInFlightMax: 1400 }])
  const open = []
  const starts = []
  for (let round = 0; round < 4; round += 1) {
    open.push(shared.answer(task()))
    starts.push((await open[round].next()).value)
  }
  expect(starts[0]).toMatchObject({ generator: 'llm', degraded: [] })
  expect(starts[1]).toMatchObject({ generator: 'llm', degraded: [{ stage: 'output', reason: 'overloaded' }] })
  expect(starts[3]).toMatchObject({
    generator: 'extractive',
    degraded: [{ stage: 'llm', reason: 'overloaded' }],
  })
  expect(first.requests[1].body.max_tokens).toBe(128)
  for (const steps of open) await steps.return()
  await disconnected(first)
  first.script({})
  expect((await collect(shared.answer(task()))).reasons).toEqual([])
})

test('low priority is refused tokens first, and a lease that nobody renews lapses', () => {
  const clock = steppedClock()
  const inFlight = new TokensInFlight(1000, clock.now)
  inFlight.lease(400, 100, 'normal', 50)
  expect(inFlight.lease(100, 100, 'low', 50)).toBeNull()
  inFlight.lease(100, 100, 'normal', 50)?.renew(500)
  clock.ms += 51
  expect(inFlight.tokens).toBe(200)
})
