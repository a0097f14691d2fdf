import { messageOf, NearsideError } from '../errors.ts'
import { isJsonObject } from '../wire/json-object.ts'

/** These are also the reasons given in `metrics.degraded`. */
export type LlmFault = 'unreachable' | 'rejected' | 'context_overflow' | 'overloaded' | 'failed' | 'stalled'

const SERVER_MESSAGE_CHARS_MAX = 300
const OVERFLOW =
  /context[ _](?:length|size|window)|max_model_len|max_num_tokens|(?:prompt|input) is too long/i

/** Its message may quote the server, and so the prompt: it goes to the caller, never to a log. */
export class LlmError extends NearsideError {
  readonly fault: LlmFault
  /** Whether the same request may well succeed if it is sent again at once. */
  readonly transient: boolean

  constructor(fault: LlmFault, detail: string, options: { cause?: unknown; transient?: boolean } = {}) {
    super('llm_failed', detail, { cause: options.cause })
    this.fault = fault
    this.transient = options.transient ?? false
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

/** An error reply, or an error frame after status 200. */
export function reportedError(host: string, status: number, body: unknown): LlmError {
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
  if (status === 429 || status === 503) return new LlmError('overloaded', detail)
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
