// OpenAI's, Vercel's and MCP's own clients, against the built Worker on real workerd. Only the LLM is scripted.

import { createOpenAI } from '@ai-sdk/openai'
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
import { Client as Client2025 } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport as Transport2025 } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { generateText, streamText } from 'ai'
import OpenAI from 'openai'
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest'
import { startScriptedLlm } from '../harness/scripted-llm.ts'
import { startTestStack } from '../harness/stack.ts'

const query = 'How do I descale the kettle?'
const TEXT = 'Use citric acid, süß 茶 [1].'
const LINK = 'https://example.com/kettles'
const CITATION = { url: LINK, title: 'Kettles', start_index: TEXT.indexOf('['), end_index: TEXT.length - 1 }
const unhurried = { budgetMs: 60_000, cache: false }

const llm = await startScriptedLlm()
const stack = await startTestStack({ regions: ['eu'], llms: [{ url: llm.url }] })
const url = stack.addresses.edges.eu
const token = await stack.token('home', ['query'])
const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: token, maxRetries: 0 })

beforeAll(async () => {
  const home = await stack.tenant('home')
  await home.write(
    {
      op: 'upsert',
      id: 'kettle',
      title: 'Kettles',
      url: LINK,
      text: 'Descale the kettle with citric acid once a month.',
    },
    { op: 'upsert', id: 'fern', text: 'Water the fern on Sundays, and keep it out of the sun.' },
  )
  await home.find(query)
})
beforeEach(() => llm.script({ text: TEXT }))
afterAll(() => Promise.all([stack.close(), llm.close()]))

describe("OpenAI's client", () => {
  const messages = [
    { role: 'system', content: 'Be brief.' },
    { role: 'user', content: 'I have a kettle.' },
    { role: 'assistant', content: 'Good.' },
    { role: 'user', content: [{ type: 'text', text: 'How do I descale it?' }] },
  ]

  it('chats, with sources attached', async () => {
    const reply = await openai.chat.completions.create({
      model: 'any',
      messages,
      temperature: 0,
      ...unhurried,
    })
    expect(reply.choices).toMatchObject([
      { message: { role: 'assistant', content: TEXT }, finish_reason: 'stop' },
    ])
    expect(reply.sources[0]).toMatchObject({ n: 1, documentId: 'kettle' })
    expect(reply.choices[0].message.annotations).toEqual([{ type: 'url_citation', url_citation: CITATION }])
    expect(reply.usage.total_tokens).toBeGreaterThan(100)
    expect(JSON.stringify(llm.requests.at(-1).body.messages)).toContain('I have a kettle.')
  })

  it('streams', async () => {
    const options = { max_completion_tokens: 2, stream_options: { include_usage: true }, ...unhurried }
    const reply = await openai.chat.completions
      .stream({ model: 'any', messages, ...options })
      .finalChatCompletion()
    expect(reply.choices).toMatchObject([{ message: { content: 'Use citric' }, finish_reason: 'length' }])
    expect([reply.sources[0].documentId, reply.usage.completion_tokens]).toEqual(['kettle', 2])
  })

  it('throws when the LLM fails in mid-stream', async () => {
    llm.script({ fault: 'error-after-delta' })
    const stream = openai.chat.completions.stream({ model: 'any', messages, ...unhurried })
    await expect(stream.finalChatCompletion()).rejects.toMatchObject({ code: 'llm_failed' })
  })

  it('gets a response, whole or streamed, with its citations as annotations', async () => {
    const request = { model: 'any', input: messages, ...unhurried }
    const whole = await openai.responses.create(request)
    const streamed = await openai.responses.stream(request).finalResponse()
    expect(whole.output_text).toBe(TEXT)
    for (const { status, output } of [whole, streamed]) {
      expect([status, output[0].content]).toMatchObject([
        'completed',
        [{ text: TEXT, annotations: [{ type: 'url_citation', ...CITATION }] }],
      ])
    }
    const cut = await openai.responses.create({ ...request, input: query, max_output_tokens: 2 })
    expect(cut).toMatchObject({ status: 'incomplete', incomplete_details: { reason: 'max_output_tokens' } })
    await expect(openai.responses.create({ ...request, previous_response_id: whole.id })).rejects.toThrow(
      /400.*earlier turns/,
    )
    llm.script({ fault: 'error-after-delta' })
    await expect(openai.responses.stream(request).finalResponse()).rejects.toMatchObject({
      code: 'llm_failed',
    })
  })

  it('embeds, in base64 and as numbers', async () => {
    const input = [
      query,
      'Removing limescale from a water boiler',
      'The history of Portugal',
      'long '.repeat(900),
    ]
    const { data, model } = await openai.embeddings.create({ model: 'any', input })
    const plain = await openai.embeddings.create({ input: query, encoding_format: 'float' })
    const cosine = (a, b) =>
      data[a].embedding.reduce((sum, value, at) => sum + value * data[b].embedding[at], 0)
    expect(plain.data[0].embedding).toEqual(Array.from(data[0].embedding))
    expect(cosine(0, 0)).toBeCloseTo(1)
    expect(cosine(0, 1)).toBeGreaterThan(cosine(0, 2) + 0.2)
    expect(data.map(({ truncated }) => truncated)).toEqual([undefined, undefined, undefined, true])
    expect((await openai.models.list()).data.map(({ id }) => id)).toEqual(['nearside', model])
  })

  it('gets errors in its own shape', async () => {
    const stranger = openai.withOptions({ apiKey: 'wrong' })
    await expect(stranger.models.list()).rejects.toMatchObject({ status: 401, code: 'unauthorized' })
    await expect(openai.embeddings.create({ input: [1, 2] })).rejects.toThrow(/400.*token ids/)
    await expect(openai.embeddings.create({ input: 'x', dimensions: 8 })).rejects.toThrow(/400.*must be 384/)
    await expect(openai.chat.completions.create({ messages: messages.slice(0, 3) })).rejects.toThrow(
      /400.*user message/,
    )
  })
})

describe.each(['responses', 'chat'])("Vercel's AI SDK, through %s", (api) => {
  const model = createOpenAI({ baseURL: `${url}/v1`, apiKey: token })[api]('nearside')
  const sources = [{ type: 'source', sourceType: 'url', url: LINK, title: 'Kettles' }]

  it('keeps the sources, whole or streamed, and takes a follow-up', async () => {
    const whole = await generateText({ model, prompt: query })
    expect({ text: whole.text, sources: whole.sources }).toMatchObject({ text: TEXT, sources })
    const next = { role: 'user', content: 'How often should I do it?' }
    const streamed = streamText({
      model,
      messages: [{ role: 'user', content: query }, ...whole.response.messages, next],
    })
    expect([await streamed.text, await streamed.sources, await streamed.finishReason]).toMatchObject([
      TEXT,
      sources,
      'stop',
    ])
  })
})

describe.each([
  [
    '2026-07-28',
    Client,
    StreamableHTTPClientTransport,
    { versionNegotiation: { mode: { pin: '2026-07-28' } } },
  ],
  ['2025', Client2025, Transport2025, {}],
])("MCP's client for %s", (version, McpClient, Transport, options) => {
  it('lists the tools, searches, asks and fetches', async () => {
    const client = new McpClient({ name: 'test', version: '1' }, options)
    const transport = new Transport(new URL('/mcp', url), {
      requestInit: { headers: { authorization: `Bearer ${token}` } },
    })
    await client.connect(transport)
    expect(transport.protocolVersion).toContain(version)
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(['search', 'ask', 'fetch'])

    const found = await client.callTool({ name: 'search', arguments: { query, topK: 1 } })
    expect(found.content[0].text).toContain('citric acid')
    expect(found.structuredContent.candidates).toMatchObject([{ documentId: 'kettle' }])
    const asked = await client.callTool({ name: 'ask', arguments: { query, budgetMs: 60_000 } })
    expect(asked.structuredContent.answer).toBe(TEXT)
    const fetched = await client.callTool({ name: 'fetch', arguments: { id: 'fern' } })
    expect(fetched.content[0].text).toBe('Water the fern on Sundays, and keep it out of the sun.')
    const refused = await client.callTool({
      name: 'search',
      arguments: { query, filter: { a: { $like: 1 } } },
    })
    expect([refused.isError, refused.content[0].text]).toEqual([true, expect.stringContaining('$like')])
    await client.close()
  })
})
