// Runs only with NEARSIDE_TEST_LLM_URL set; to-gguf.py says how to start a server.
import { describe, expect, test } from 'vitest'
import { answerer, collect, task } from '../answer/answering.ts'

const url = process.env.NEARSIDE_TEST_LLM_URL
const llm = { url, key: process.env.NEARSIDE_LLM_API_KEY, temperature: 0 }

describe.skipIf(url === undefined)('a real LLM server', () => {
  test('streams an answer from the sources, with a prompt no larger than estimated', async () => {
    const { start, steps, text, last } = await collect(
      answerer([llm]).answer(task({ maxTokens: 60, explain: true })),
    )
    expect(start).toMatchObject({ generator: 'llm', degraded: [] })
    expect(text).toMatch(/citric acid/i)
    expect(steps.length).toBeGreaterThan(4)
    expect(last.usage.promptTokens).toBeLessThanOrEqual(start.explain.promptTokens)
  })

  test('stops at maxTokens', async () => {
    const { last } = await collect(answerer([llm]).answer(task({ maxTokens: 3 })))
    expect(last).toMatchObject({ finishReason: 'length', usage: { outputTokens: 3 } })
  })

  test('accepts history with turns out of order', async () => {
    const history = ['assistant', 'user', 'user', 'assistant', 'user'].map((role) => ({
      role,
      content: 'Hello.',
    }))
    expect((await collect(answerer([llm]).answer(task({ history, maxTokens: 3 })))).generator).toBe('llm')
  })

  test('with a window of 1,024 tokens or fewer, gets a smaller prompt after refusing a large one', async () => {
    const history = Array.from({ length: 40 }, (_, at) => ({
      role: at % 2 === 0 ? 'user' : 'assistant',
      content: `We spoke of kettle ${at} and of the water that it boils. `.repeat(3),
    }))
    const { generator, reasons } = await collect(answerer([llm]).answer(task({ history, maxTokens: 3 })))
    expect(generator).toBe('llm')
    expect(reasons).toContain('prompt:context_overflow')
  })

  test('answers again after a caller leaves in mid-stream', async () => {
    const shared = answerer([llm])
    for await (const { step } of shared.answer(task())) if (step === 'delta') break
    expect((await collect(shared.answer(task({ maxTokens: 3 })))).last?.step).toBe('end')
  })

  test('that is asked at the wrong path is named as the cause', async () => {
    const { start } = await collect(answerer([{ ...llm, url: `${url}/v2` }]).answer(task()))
    expect(start).toMatchObject({
      generator: 'extractive',
      degraded: [{ detail: expect.stringContaining('404') }],
    })
  })
})
