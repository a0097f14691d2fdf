import { z } from 'zod'
import { sha256Hex } from '../../base/bytes.ts'
import { messageOf } from '../../base/errors.ts'
import type { LlmSettings } from '../../settings/llm.ts'
import type { Priority } from '../../wire/search.ts'
import { connectionError, isErrorBody, LlmError, ModelUnclear, reportedError } from './llm-error.ts'
import { serverSentData } from './server-sent-data.ts'

export interface ChatMessage {
  role: 'system' | 'user' | 'assistant'
  content: string
}

export interface ChatRequest {
  messages: readonly ChatMessage[]
  outputTokens: number
  tenant: string
  priority: Priority
  traceparent?: string
}

export interface ChatOutcome {
  finishReason: string
  usage?: { promptTokens: number; outputTokens: number }
}

const URGENCY: Record<Priority, number> = { high: 1, normal: 0, low: -1 }

/** How long a server may take to end its body after `[DONE]`, which is what frees the connection for reuse. */
const LINGER_MS = 100

/** No token is this long, so a server that sends more has ignored the limit on its output. */
const CHARS_PER_TOKEN_MAX = 64

const partSchema = z.object({ type: z.string(), text: z.unknown().optional() })
const contentSchema = z
  .object({
    content: z.union([z.string(), z.array(partSchema)]).nullish(),
    reasoning: z.unknown().optional(),
    reasoning_content: z.unknown().optional(),
  })
  .nullish()
const chunkSchema = z.object({
  choices: z
    .array(z.object({ delta: contentSchema, message: contentSchema, finish_reason: z.string().nullish() }))
    .nullish(),
  usage: z.object({ prompt_tokens: z.int(), completion_tokens: z.int() }).nullish().catch(null),
})
const modelListSchema = z.object({ data: z.array(z.object({ id: z.string() })).min(1) })

function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return text
  }
}

/** Speaks OpenAI's chat protocol to one server. Throws `LlmError`, or the reason of the caller's signal. */
export class LlmClient {
  readonly host: string
  /** Whether the model has been seen to reason before it answers. */
  reasons = false
  readonly #settings: LlmSettings
  #discoveredModel: string | undefined
  /** Every self-hosted server knows the old name; OpenAI's newer models take only the new one. */
  #lengthField: 'max_tokens' | 'max_completion_tokens' = 'max_tokens'

  constructor(settings: LlmSettings) {
    this.#settings = settings
    this.host = new URL(settings.url).host
  }

  async model(signal: AbortSignal): Promise<string> {
    const known = this.#settings.model ?? this.#discoveredModel
    if (known !== undefined) return known
    const response = await this.#send('models', { signal })
    const list = modelListSchema.safeParse(await response.json().catch(() => null))
    signal.throwIfAborted()
    if (!list.success) throw new LlmError('rejected', `The LLM at ${this.host} lists no model; name one.`)
    const models = [...new Set(list.data.data.map(({ id }) => id))]
    if (models.length > 1) throw new ModelUnclear(this.host, models)
    this.#discoveredModel = models[0]
    return this.#discoveredModel
  }

  /** Yields the answer's text as it arrives. Aborting or leaving early disconnects, which stops the server. */
  async *chat(request: ChatRequest, callerSignal: AbortSignal): AsyncGenerator<string, ChatOutcome> {
    const { idleTimeoutMs } = this.#settings
    const silence = new AbortController()
    const response = await this.#open(request, AbortSignal.any([callerSignal, silence.signal]))
    // A server that ignores `stream` sends the whole completion as one object.
    const whole = response.headers.get('content-type')?.includes('application/json')
    const outcome: Partial<ChatOutcome> = {}
    let done = false
    let charsLeft = request.outputTokens * CHARS_PER_TOKEN_MAX
    let timer: ReturnType<typeof setTimeout> | undefined
    try {
      for await (const data of whole ? [await response.text()] : serverSentData(response)) {
        if (done || data === '') continue
        done = data === '[DONE]'
        const text = done ? '' : this.#read(data, outcome)
        // Until the first text, the caller's deadline is the only limit.
        if (timer === undefined && text === '' && !done) continue
        clearTimeout(timer)
        if (text !== '') yield text
        charsLeft -= text.length
        if (charsLeft < 0) return { finishReason: 'length' }
        timer = setTimeout(() => silence.abort(), done ? LINGER_MS : idleTimeoutMs)
      }
    } catch (cause) {
      callerSignal.throwIfAborted()
      if (cause instanceof LlmError) throw cause
      if (!done && silence.signal.aborted) {
        throw new LlmError('stalled', `The LLM at ${this.host} fell silent for ${idleTimeoutMs} ms.`)
      }
      if (!done) throw this.#brokenOff(messageOf(cause))
    } finally {
      clearTimeout(timer)
    }
    if (!done && outcome.finishReason === undefined) throw this.#brokenOff('it ended without finishing')
    return { ...outcome, finishReason: outcome.finishReason ?? 'stop' }
  }

  #brokenOff(reason: string): LlmError {
    return new LlmError('failed', `The reply of the LLM at ${this.host} broke off: ${reason}.`, {
      transient: true,
    })
  }

  /** Returns a frame's text, and notes in `outcome` what else it says. */
  #read(data: string, outcome: Partial<ChatOutcome>): string {
    const frame = jsonOrText(data)
    if (isErrorBody(frame)) throw reportedError(this.host, 200, frame)
    const chunk = chunkSchema.safeParse(frame)
    if (!chunk.success) throw new LlmError('failed', `The LLM at ${this.host} sent no chat completion.`)
    const { choices, usage } = chunk.data
    const choice = choices?.[0]
    if (usage) outcome.usage = { promptTokens: usage.prompt_tokens, outputTokens: usage.completion_tokens }
    if (choice?.finish_reason === 'error' || choice?.finish_reason === 'abort') {
      throw this.#brokenOff(`it finished with "${choice.finish_reason}"`)
    }
    if (choice?.finish_reason) outcome.finishReason = choice.finish_reason
    const { content, reasoning, reasoning_content } = choice?.delta ?? choice?.message ?? {}
    const parts = typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? [])
    this.reasons ||= Boolean(reasoning || reasoning_content) || parts.some(({ type }) => type === 'thinking')
    return parts.map(({ type, text }) => (type === 'text' && typeof text === 'string' ? text : '')).join('')
  }

  async #open(request: ChatRequest, signal: AbortSignal): Promise<Response> {
    const { temperature, priority, cacheSaltSecret, extraBody } = this.#settings
    const lengthField = this.#lengthField
    const body = JSON.stringify({
      model: await this.model(signal),
      messages: request.messages,
      stream: true,
      stream_options: { include_usage: true },
      [lengthField]: request.outputTokens,
      temperature,
      priority: priority && URGENCY[request.priority] * (priority === 'lower-first' ? -1 : 1),
      // Hex, because vLLM refuses some of base64's characters.
      cache_salt: cacheSaltSecret && (await sha256Hex(JSON.stringify([request.tenant, cacheSaltSecret]))),
      ...extraBody,
    })
    const headers = new Headers({ 'content-type': 'application/json' })
    if (request.traceparent !== undefined) headers.set('traceparent', request.traceparent)
    try {
      return await this.#send('chat/completions', { method: 'POST', headers, body, signal })
    } catch (error) {
      if (!(error instanceof LlmError) || error.fault !== 'rejected') throw error
      // The server may have been restarted with another model.
      this.#discoveredModel = undefined
      if (lengthField !== 'max_tokens' || !/max_tokens.*max_completion_tokens/.test(error.message))
        throw error
      this.#lengthField = 'max_completion_tokens'
      return this.#open(request, signal)
    }
  }

  async #send(path: string, init: RequestInit & { signal: AbortSignal }): Promise<Response> {
    const url = new URL(this.#settings.url)
    url.pathname = `${url.pathname.replace(/\/+$/, '')}/${path}`
    const headers = new Headers(init.headers)
    if (this.#settings.key !== undefined) headers.set('authorization', `Bearer ${this.#settings.key}`)
    for (const [name, value] of Object.entries(this.#settings.headers ?? {})) headers.set(name, value)
    try {
      // A redirect could carry the prompt to a server that the region has not named.
      const response = await fetch(url, { ...init, headers, redirect: 'manual' })
      if (response.ok) return response
      throw reportedError(this.host, response.status, jsonOrText(await response.text()), response.headers)
    } catch (error) {
      init.signal.throwIfAborted()
      throw error instanceof LlmError ? error : connectionError(this.host, error)
    }
  }
}
