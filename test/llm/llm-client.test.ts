import { setImmediate as turn } from 'node:timers/promises'
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest'
import { llmSettingsSchema } from '../../shared/settings/llm.ts'
import { answerer, collect, task } from '../answer/answering.ts'
import { deltaFrame, frame, type ScriptedLlm, startScriptedLlm } from '../harness/scripted-llm.ts'

let llm: ScriptedLlm
beforeEach(async () => {
  llm = await startScriptedLlm()
})
afterEach(() => llm.close())

const ask = (settings = {}, fields = {}) =>
  collect(answerer([{ url: llm.url, ...settings }]).answer(task(fields)))
const stream = (...frames: string[]) => llm.script({ reply: (response) => response.end(frames.join('')) })
const refuse = (response, status: number, body: unknown) =>
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
const finish = deltaFrame({}, 'stop') + frame('[DONE]')

describe('the request', () => {
  test('holds only standard fields, and the model that the server lists', async () => {
    await ask({ url: `${llm.url}/` })
    const { body, headers } = llm.requests[0]
    expect(Object.keys(body).sort()).toEqual(['max_tokens', 'messages', 'model', 'stream', 'stream_options'])
    expect(body.model).toBe('scripted')
    expect(headers.authorization).toBeUndefined()
  })

  test('carries the key, the priority and a salt for each tenant when asked to', async () => {
    const settings = { key: 'sesame', priority: 'lower-first', cacheSaltSecret: 'x'.repeat(16) }
    await ask(settings, { tenant: 'elm/@\\', priority: 'high' })
    await ask(settings, { tenant: 'elm/@\\', priority: 'low' })
    await ask({ ...settings, priority: 'higher-first' }, { tenant: 'oak', priority: 'high' })
    const [first, second, third] = llm.requests.map(({ body }) => body)
    expect(llm.requests[0].headers.authorization).toBe('Bearer sesame')
    expect([first.priority, second.priority, third.priority]).toEqual([-1, 1, 1])
    expect(first.cache_salt).toMatch(/^[\da-f]{64}$/)
    expect(second.cache_salt).toBe(first.cache_salt)
    expect(third.cache_salt).not.toBe(first.cache_salt)
  })

  test('switches to max_completion_tokens for a server that insists', async () => {
    const message = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    llm.script({
      reply: (response, body) =>
        body.max_tokens
          ? refuse(response, 400, { error: { message } })
          : response.end(deltaFrame({ content: 'Yes' }) + finish),
    })
    expect((await ask({}, { maxTokens: 7 })).text).toBe('Yes')
    expect(llm.requests[1].body.max_completion_tokens).toBe(7)
  })

  test('reuses its connections', async () => {
    const shared = answerer([{ url: llm.url, model: 'scripted' }])
    for (let round = 0; round < 10; round += 1) await collect(shared.answer(task()))
    expect(llm.connections()).toBeLessThanOrEqual(2)
  })

  test('follows no redirect, which could leave the region', async () => {
    const other = await startScriptedLlm()
    llm.script({
      reply: (response) => response.writeHead(307, { location: `${other.url}/chat/completions` }).end(),
    })
    expect((await ask()).reasons).toEqual(['llm:rejected'])
    expect(other.requests).toEqual([])
    await other.close()
  })

  test.each(['localhost:8000', 'ftp://127.0.0.1/v1', 'http://me:secret@127.0.0.1/v1'])(
    'is never sent to %s',
    (url) => {
      expect(llmSettingsSchema.safeParse({ url }).success).toBe(false)
    },
  )
})

describe('the reply', () => {
  test.each(['\n', '\r\n'])(
    'survives arriving a byte at a time, with lines ending in %j',
    async (lineEnd) => {
      const bytes = Buffer.from((deltaFrame({ content: 'süß 茶' }) + finish).replaceAll('\n', lineEnd))
      llm.script({
        async reply(response) {
          for (const byte of bytes) {
            response.write(Uint8Array.of(byte))
            await turn()
          }
          response.end()
        },
      })
      expect(await ask()).toMatchObject({ text: 'süß 茶', last: { step: 'end', finishReason: 'stop' } })
    },
  )

  test('may hold comments, text in its finishing frame, and usage with no choices', async () => {
    const usage = { prompt_tokens: 9, completion_tokens: 2 }
    stream(
      ': ping\n\n',
      deltaFrame({ content: 'Citric' }),
      deltaFrame({ content: ' acid' }, 'length'),
      frame({ choices: [], usage }),
      'data: [DONE]',
    )
    expect(await ask()).toMatchObject({
      text: 'Citric acid',
      last: { finishReason: 'length', usage: { promptTokens: 9, outputTokens: 2 } },
    })
  })

  test.each([
    [[{ reasoning: 'Hm.' }, { content: null, reasoning_content: 'Hm.' }, { content: '\n\nAcid' }]],
    [[{ content: '<th' }, { content: 'ink>Hm [9].</thi' }, { content: 'nk>\n' }, { content: 'Acid' }]],
  ])('leaves out reasoning', async (deltas) => {
    stream(...deltas.map((delta) => deltaFrame(delta)), finish)
    expect((await ask()).text).toBe('Acid')
  })

  test('of nothing but reasoning gives way to an extractive answer', async () => {
    stream(deltaFrame({ reasoning: 'Hm.' }, 'length'), frame('[DONE]'))
    expect(await ask()).toMatchObject({ generator: 'extractive', reasons: ['llm:empty'] })
  })

  test('may be one JSON object', async () => {
    const choices = [{ message: { content: 'Acid [1].' }, finish_reason: 'stop' }]
    llm.script({ reply: (response) => refuse(response, 200, { choices }) })
    expect(await ask()).toMatchObject({ generator: 'llm', text: 'Acid [1].' })
  })

  test('ends at [DONE] even if the server keeps the stream open', async () => {
    llm.script({ reply: (response) => response.write(deltaFrame({ content: 'Acid' }) + finish) })
    expect((await ask()).last?.step).toBe('end')
  })

  test('is cut off when the server ignores maxTokens', async () => {
    llm.script({
      reply: (response) => response.write(deltaFrame({ content: 'again '.repeat(9) }).repeat(500)),
    })
    const { text, last } = await ask({}, { maxTokens: 2 })
    expect(text.length).toBeLessThan(200)
    expect(last).toMatchObject({ finishReason: 'length' })
    await vi.waitFor(() => expect(llm.open()).toBe(0), 10_000)
  })

  test.each([
    ['error-after-delta', 'The engine died.'],
    ['cut-after-delta', 'broke off'],
    ['stall-after-delta', 'fell silent'],
  ] as const)('that fails midway (%s) ends in an error, never as done', async (fault, cause) => {
    llm.script({ fault })
    const { steps, last } = await ask({ idleTimeoutMs: fault === 'stall-after-delta' ? 50 : 60_000 })
    expect(steps.map(({ step }) => step)).toEqual(['start', 'delta', 'error'])
    expect(last).toMatchObject({ problem: { code: 'llm_failed', detail: expect.stringContaining(cause) } })
  })
})

describe('a refusal', () => {
  test.each([
    [404, { error: 'model "x" not found' }, 'rejected', 'model "x" not found'],
    [400, { object: 'error', message: 'Bad field' }, 'rejected', 'Bad field'],
    [429, { error: { message: 'Slow down' } }, 'overloaded', 'Slow down'],
    [500, { detail: 'Out of memory' }, 'failed', 'Out of memory'],
  ])('with status %i is named', async (status, body, reason, detail) => {
    llm.script({ reply: (response) => refuse(response, status, body) })
    expect((await ask()).start).toMatchObject({
      generator: 'extractive',
      degraded: [{ stage: 'llm', reason, detail: expect.stringContaining(detail) }],
    })
  })

  test('of the key does not repeat the key', async () => {
    llm.script({ reply: (response) => refuse(response, 401, { error: { message: 'Wrong key: sesame' } }) })
    const detail = (await ask({ key: 'sesame' })).start?.degraded[0].detail
    expect(detail).toContain('refused the key')
    expect(detail).not.toContain('sesame')
  })

  test.each([
    { error: { message: "This model's maximum context length is 512 tokens.", type: 'BadRequestError' } },
    { error: { message: 'Too big', type: 'exceed_context_size_error' } },
  ])(
    'for context overflow is answered with a smaller prompt and the sources that it held',
    async (overflow) => {
      const passages = ['Vinegar', 'Lemon', 'Soda'].map((title, at) => ({
        title,
        score: 1 - at / 100,
        text: Array.from(
          { length: 9 },
          (_, n) => `Descale the kettle with ${title} for ${n + at * 9} minutes.`,
        ).join(' '),
      }))
      llm.script({
        reply: (response, body) =>
          JSON.stringify(body.messages).length > 1200
            ? refuse(response, 400, overflow)
            : response.end(deltaFrame({ content: 'Acid' }) + finish),
      })
      const { start, generator, reasons } = await ask({}, { passages })
      expect([generator, reasons]).toEqual(['llm', ['prompt:context_overflow']])
      const prompt = JSON.stringify(llm.requests.at(-1)?.body.messages)
      const kept = start.selections.flatMap(({ index, kept }) =>
        kept.map(({ start, end }) => passages[index].text.slice(start, end)),
      )
      expect(kept).not.toEqual([])
      for (const text of kept) expect(prompt).toContain(text)
    },
  )
})
