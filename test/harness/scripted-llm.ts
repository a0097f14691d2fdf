// An OpenAI-compatible server that says what it is told to, when it is told to. For faults and load only.
import { once } from 'node:events'
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'

export interface Script {
  text?: string
  firstTokenMs?: number
  /** As Ollama does, it loads its model for this long first, and starts again if its client leaves. */
  loadMs?: number
  models?: string[]
  /** The pause between words. */
  tokenMs?: number
  fault?:
    | 'stall' // sends its headers, then nothing
    | 'stall-after-delta'
    | 'error-after-delta' // an error frame, then [DONE], as vLLM does
    | 'error-frame'
    | 'cut-after-delta'
    | 'reset'
  /** Takes over the whole reply. */
  reply?: (response: ServerResponse, body: Record<string, unknown>) => unknown
}

export interface ScriptedLlm {
  /** Ends in /v1. */
  url: string
  /** Calls that only warm the model, which are answered whatever the script. */
  warmUps(): number
  /** The latest chat requests, without those. */
  requests: Array<{ body: Record<string, unknown>; headers: IncomingHttpHeaders }>
  /** Replaces the script for later requests. */
  script(next: Script): void
  /** Chat requests that are neither finished nor disconnected. */
  open(): number
  connections(): number
  close(): Promise<void>
}

const REQUESTS_KEPT_MAX = 100

export const frame = (data: unknown) => `data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`

export const deltaFrame = (delta: object, finishReason: string | null = null) =>
  frame({ object: 'chat.completion.chunk', choices: [{ index: 0, delta, finish_reason: finishReason }] })

async function play(script: Script, response: ServerResponse, outputTokens: number) {
  const { text = 'The sources say so [1].', firstTokenMs = 0, tokenMs = 0, fault } = script
  if (fault === 'reset') return response.socket?.resetAndDestroy()
  const fail = () =>
    response.end(frame({ error: { message: 'The engine died.', code: 500 } }) + frame('[DONE]'))
  response.writeHead(200, { 'content-type': 'text/event-stream' })
  response.write(deltaFrame({ role: 'assistant', content: '' }))
  if (fault === 'stall') return
  if (fault === 'error-frame') return fail()
  const words = text.match(/\s*\S+/g) ?? []
  for (const [at, word] of words.slice(0, outputTokens).entries()) {
    const pauseMs = at === 0 ? firstTokenMs : tokenMs
    if (pauseMs > 0) await sleep(pauseMs)
    if (response.destroyed) return
    response.write(deltaFrame({ content: word }))
    if (fault === 'stall-after-delta') return
    if (fault === 'error-after-delta') return fail()
    if (fault === 'cut-after-delta') return response.socket?.end()
  }
  const usage = { prompt_tokens: 100, completion_tokens: Math.min(words.length, outputTokens) }
  response.write(deltaFrame({}, words.length > outputTokens ? 'length' : 'stop'))
  response.end(frame({ choices: [], usage }) + frame('[DONE]'))
}

export async function startScriptedLlm(first: Script = {}, port = 0): Promise<ScriptedLlm> {
  let script = first
  let open = 0
  let connections = 0
  let warmUps = 0
  let isLoaded = false
  const requests: ScriptedLlm['requests'] = []
  const server = createServer({ keepAliveTimeout: 60_000 }, async (request, response) => {
    if (request.url === '/v1/models') {
      const data = (script.models ?? ['scripted']).map((id) => ({ id, object: 'model' }))
      response.setHeader('content-type', 'application/json')
      return response.end(JSON.stringify({ object: 'list', data }))
    }
    if (request.url !== '/v1/chat/completions') return response.writeHead(404).end()
    open += 1
    response.on('close', () => {
      open -= 1
    })
    const body = (await json(request).catch(() => null)) as Record<string, unknown> | null
    if (body === null) return response.writeHead(400).end()
    const isWarmUp = body.max_tokens === 1 && (body.messages as unknown[]).length === 1
    if (isWarmUp) warmUps += 1
    if (script.loadMs !== undefined && !isLoaded) {
      await sleep(script.loadMs)
      if (response.destroyed) return
      isLoaded = true
    }
    if (isWarmUp) return play({}, response, 1)
    if (requests.push({ body, headers: request.headers }) > REQUESTS_KEPT_MAX) requests.shift()
    if (script.reply) return script.reply(response, body)
    return play(script, response, Number(body.max_tokens ?? body.max_completion_tokens ?? Infinity))
  })
  server.on('connection', () => {
    connections += 1
  })
  await once(server.listen(port, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests,
    script(next) {
      script = next
    },
    warmUps: () => warmUps,
    open: () => open,
    connections: () => connections,
    async close() {
      server.close()
      server.closeAllConnections()
      await once(server, 'close')
    },
  }
}
