import { type ErrorOptions, messageOf, NearsideError } from '../../base/errors.ts'
import { isJsonObject } from '../../wire/json-object.ts'

/** These are also the reasons given in `metrics.degraded`. */
export type LlmFault = 'unreachable' | 'rejected' | 'context_overflow' | 'overloaded' | 'failed' | 'stalled'

const SERVER_MESSAGE_CHARS_MAX = 300
const MODELS_NAMED_MAX = 12
/** One wrong header must not shut an LLM out for the day. */
const RETRY_AFTER_MS_MAX = 10 * 60_000
/** llama.cpp refuses with these words, and no `Retry-After`, while it starts. */
const LOADING = /\bloading\b/i
const LOADING_RETRY_MS = 1000
const OVERFLOW =
  /context[ _](?:length|size|window)|max_model_len|max_num_tokens|(?:prompt|input) is too long/i

/** Its message may quote the server, and so the prompt: it goes to the caller, never to a log. */
export class LlmError extends NearsideError {
  readonly fault: LlmFault
  /** Whether the same request may well succeed if it is sent again: at once, or after `retryAfterMs`. */
  readonly transient: boolean

  constructor(fault: LlmFault, detail: string, options: ErrorOptions & { transient?: boolean } = {}) {
    super('llm_failed', detail, options)
    this.fault = fault
    this.transient = options.transient ?? false
  }
}

/** A server has several models, and a guess could pick an embedder or the dearest. */
export class ModelUnclear extends LlmError {
  /** The first few, for a message. */
  readonly choices: string

  constructor(host: string, models: readonly string[]) {
    const choices =
      models.slice(0, MODELS_NAMED_MAX).join(', ') + (models.length > MODELS_NAMED_MAX ? ', …' : '')
    super('rejected', `The LLM at ${host} has several models (${choices}); name one in its setting "model".`)
    this.choices = choices
  }
}

/** Errors are nested under `error` by OpenAI, vLLM and llama.cpp, a string there in Ollama, flat elsewhere. */
function serverMessage(body: unknown): string {
  if (typeof body === 'string') return body
  if (!isJsonObject(body)) return ''
  const message = serverMessage(body.error ?? body.message ?? body.detail)
  return body.type === 'exceed_context_size_error' ? `context size exceeded: ${message}` : message
}

export function isErrorBody(body: unknown): boolean {
  return isJsonObject(body) && ((body.error ?? null) !== null || body.object === 'error')
}

/** `Retry-After` holds seconds or a date. */
function retryAfterMsOf(header: string | null | undefined): number | undefined {
  if (!header) return undefined
  const waitMs = /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now()
  return waitMs > 0 ? Math.min(waitMs, RETRY_AFTER_MS_MAX) : undefined
}

/** An error reply, or an error frame after status 200. */
export function reportedError(host: string, status: number, body: unknown, headers?: Headers): LlmError {
  if (status === 401 || status === 403) {
    // Some servers quote part of the key, so their words are left out.
    return new LlmError('rejected', `The LLM at ${host} refused the key (status ${status}); check it.`)
  }
  const message = serverMessage(body)
  const quoted = message.replace(/\s+/g, ' ').trim().slice(0, SERVER_MESSAGE_CHARS_MAX)
  const what = status === 200 ? 'reported an error' : `answered with status ${status}`
  const hint = status === 404 ? ' (check the model, and that the URL ends in /v1)' : ''
  const detail = `The LLM at ${host} ${what}${hint}${quoted ? `: ${quoted}` : '.'}`
  if (status === 413 || OVERFLOW.test(message)) return new LlmError('context_overflow', detail)
  if (status === 429 || status === 503) {
    const transient = LOADING.test(message)
    const retryAfterMs =
      retryAfterMsOf(headers?.get('retry-after')) ?? (transient ? LOADING_RETRY_MS : undefined)
    return new LlmError('overloaded', detail, { retryAfterMs, transient })
  }
  if (status >= 300 && status < 500) return new LlmError('rejected', detail)
  return new LlmError('failed', detail, { transient: true })
}

/** `fetch` hides the reason, such as ECONNREFUSED, in its chain of causes. */
export function connectionError(host: string, error: unknown): LlmError {
  let root = error
  while (root instanceof Error && root.cause !== undefined) root = root.cause
  const code = root instanceof Error && 'code' in root ? String(root.code) : ''
  const reason = messageOf(root) || code
  // A kept-alive connection may be closed by the server just as it is reused.
  const transient = /ECONNRESET|EPIPE|UND_ERR_SOCKET/.test(code)
  const detail = `The LLM at ${host} cannot be reached (${reason}); check that it runs, and its URL.`
  return new LlmError('unreachable', detail, { cause: error, transient })
}
