// Answers and documents at a real edge, with default budgets. Only the LLM is scripted.
import { afterAll, beforeAll, beforeEach, describe, expect, it, vi } from 'vitest'
import { NearsideClient } from '../../shared/client/client.ts'
import { startScriptedLlm } from '../harness/scripted-llm.ts'
import { call, runCli, startTestStack } from '../harness/stack.ts'

const remarks = (subject: string, count: number) =>
  Array.from({ length: count }, (_, at) => `Remark ${at} on ${subject} is of no use.`).join(' ')
const PRIMING = `# Pumps

## Priming

1. Close the outlet valve. ${remarks('valves', 18)}

\`\`\`sh
pumpctl close outlet
\`\`\`

2. Pour water in. ${remarks('water', 18)}

\`\`\`sh
pumpctl fill --litres 2
\`\`\`

## Warranty

The warranty lasts for three years.`
const PAGES = Array.from({ length: 1010 }, (_, at) => `# ${at % 2 ? 'Odd' : 'Even'}\n\nText ${at % 3}.`).join(
  '\n\n',
)

const llm = await startScriptedLlm()
const stack = await startTestStack({
  ...{ regions: ['eu'], llms: [{ url: llm.url }], logLevel: 'silent' },
  aggregator: { budgets: { drainMs: 1 } },
})
const edgeUrl = stack.addresses.edges.eu
const shop = await stack.tenant('shop')
const ask = async (request: object) =>
  (await shop.answer({ budgetMs: undefined, cache: false, ...request })).body
const lastPrompt = () => llm.requests.at(-1).body.messages
const query = 'How do I prime the pump?'

beforeAll(async () => {
  await shop.admin('PUT', { shards: 2 })
  await shop.write(
    {
      op: 'upsert',
      id: 'docs/pumps.md',
      format: 'markdown',
      title: 'Pumps',
      text: PRIMING,
      metadata: { team: 'sales' },
    },
    { op: 'upsert', id: '..', text: 'Salaries are paid on Fridays.', metadata: { team: 'hr' } },
  )
  await shop.find(query)
})
beforeEach(() => llm.script({}))
afterAll(() => Promise.all([stack.close(), llm.close()]))

describe('an LLM that needs longer than the other stages may take', () => {
  it('answers, from every step of the procedure', async () => {
    llm.script({ firstTokenMs: 1800, text: 'Valid values are [1, 100] [S1].' })
    const { answer, generator, citations, sources } = await ask({ query })
    expect([generator, answer]).toEqual(['llm', 'Valid values are [1, 100] [1].'])
    expect(citations).toEqual([{ n: 1, start: 26, end: 29 }])
    expect(sources[0].text).toMatch(/1\. Close.*pumpctl close.*2\. Pour.*pumpctl fill/s)
    expect(lastPrompt().at(-1).content).toContain(sources[0].text)
  })

  it('is not waited for past an explicit budget', async () => {
    llm.script({ fault: 'stall' })
    const { generator, answer } = await ask({ query, budgetMs: 2500 })
    expect([generator, answer]).toEqual(['extractive', expect.stringContaining('pumpctl fill')])
  })

  it('is asked by the edge itself if the aggregator dies while it waits', async () => {
    llm.script({ fault: 'stall' })
    const before = llm.requests.length
    const pending = ask({ query })
    await vi.waitFor(() => expect(llm.requests.length).toBe(before + 1), 30_000)
    llm.script({})
    await stack.aggregators.eu.current.stop()
    expect(await pending).toMatchObject({ generator: 'llm', metrics: { path: 'edge' } })
    await stack.aggregators.eu.restart()
  })
})

it("follows a tenant's settings at once, under a request's, and a backup holds them", async () => {
  const promptSize = async (request = {}) =>
    (await ask({ query, cache: true, ...request })).sources[0].text.length
  const usual = await promptSize()
  await shop.admin('PUT', { answer: { instructions: 'Answer like a pirate.', contextTokens: 60 } })
  await shop.admin('PUT', { answer: { sourcesMax: 1 } })
  await vi.waitFor(async () => expect(await promptSize()).toBeLessThan(usual / 3), 30_000)
  expect(lastPrompt()[0].content).toContain('Answer like a pirate.')
  expect(await promptSize({ contextTokens: 2000 })).toBeGreaterThanOrEqual(usual)
  const { stdout } = await stack.cli('export', '--tenant', 'shop')
  expect(stdout).toMatch(/"answer":\{.*pirate.*"sourcesMax":1/)
  expect((await shop.admin('PUT', { answer: { contextTokens: 0 } })).status).toBe(400)
  expect((await stack.cli('tenant', 'set', 'shop', '--default-answers')).code).toBe(0)
  await vi.waitFor(async () => expect(await promptSize()).toBe(usual), 30_000)
})

it('takes up an offer', async () => {
  const history = [
    { role: 'user', content: query },
    { role: 'assistant', content: 'Fill it [1]. Would you like to know about the warranty?' },
  ]
  expect((await ask({ query: 'Yes please', history })).sources[0].text).toContain('three years')
})

it('gives reasoning that had no opening tag neither to the caller nor to the cache', async () => {
  llm.script({ text: 'Okay, the user asks.</think>Use acid [1].' })
  for (const _ of [1, 2]) {
    const { answer, metrics } = await ask({ query: 'How long is the warranty?', cache: true })
    expect(answer).toBe('Use acid [1].')
    expect(metrics.reused).not.toBe('answer')
  }
})

it('refuses to quote for a question near the subject, when the LLM gives no answer', async () => {
  llm.script({ reply: (response) => response.writeHead(400).end() })
  expect(await ask({ query: 'How do I connect the pump to Alexa?' })).toMatchObject({
    generator: 'none',
    sources: [],
  })
})

describe('a document at the edge', () => {
  const clientWith = async (claims = {}) =>
    new NearsideClient({ edgeUrl, token: await stack.token('shop', ['query'], claims) })

  it('is its text, under any id', async () => {
    const client = await clientWith()
    expect(await client.fetchDocument('docs/pumps.md')).toEqual({
      ...{ id: 'docs/pumps.md', title: 'Pumps', version: null, metadata: { team: 'sales' } },
      text: PRIMING,
    })
    expect((await client.fetchDocument('..')).text).toContain('Salaries')
    expect((await call(`${edgeUrl}/v1/documents/docs/pumps.md`, shop.token)).status).toBe(200)
  })

  it("is not found when the token's filter hides it, in another tenant, or with no token", async () => {
    const seller = await clientWith({ filter: { team: 'sales' } })
    await seller.fetchDocument('docs/pumps.md')
    await expect(seller.fetchDocument('..')).rejects.toMatchObject({ code: 'not_found' })
    const url = `${edgeUrl}/v1/documents/docs%2Fpumps.md`
    expect((await call(url, await stack.token('other'))).status).toBe(404)
    expect((await call(url, null)).status).toBe(401)
  })

  it('comes in parts when it is long, never of two versions, and goes when it is deleted', async () => {
    const client = await clientWith()
    const { writeToken } = await shop.write({ op: 'upsert', id: 'long', format: 'markdown', text: PAGES })
    await shop.find('Odd')
    expect((await client.fetchDocument('long', { writeToken })).text).toBe(PAGES)
    const { cursor } = (await call(`${edgeUrl}/v1/documents/long`, shop.token)).body
    await shop.write({ op: 'upsert', id: 'long', format: 'markdown', text: `# Preface\n\nNew.\n\n${PAGES}` })
    await shop.find('Odd')
    expect((await call(`${edgeUrl}/v1/documents/long?cursor=${cursor}`, shop.token)).status).toBe(409)
    const deleted = await shop.write({ op: 'delete', id: 'long' })
    await expect(client.fetchDocument('long', deleted)).rejects.toMatchObject({ code: 'not_found' })
  })
})

it('asks which model is meant before it starts anything', async () => {
  llm.script({ models: ['embedder', 'chat'] })
  const { code, stderr } = await runCli(['dev', '--llm-url', llm.url, '--data', stack.data.path('unused')])
  expect([code, stderr]).toEqual([1, expect.stringMatching(/Which model.*embedder, chat.*--llm-model/)])
})
