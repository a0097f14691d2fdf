import { isErrorCode, messageOf, NearsideError } from '../base/errors.ts'

const HTTP_ACCEPTED = 202

export interface TransportOptions {
  /** A JWT, or a function that is asked for a fresh one before each request. A public static site needs none. */
  token?: string | (() => string | Promise<string>)
  /** How often a 429 or 503 is tried again, after the wait that the server asks for. The default is 2. */
  retries?: number
  /** Replaces the global `fetch`, for instance with a service binding's. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>
}

export interface CallOptions {
  signal?: AbortSignal
}

export interface Call extends CallOptions {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE'
  url: string
  /** Sent as JSON, unless it is a `Blob`. */
  body?: unknown
  headers?: Record<string, string>
  /** Whether it changes nothing, and so may be sent again when the connection fails. */
  isRead?: boolean
  /** What should be at the URL, such as "an edge". Set where a 404 can only mean that it is not. */
  server?: string
}

const RETRIES_DEFAULT = 2
const RETRY_WAIT_MS_DEFAULT = 1000

/** If the server asks for a longer wait, the caller gets the error and decides. */
const RETRY_WAIT_MS_MAX = 30_000

/** Not `fromProblem`, which would bring the schema library into a browser's bundle. */
export function problemError(body: unknown, retryAfterMs?: number): NearsideError | undefined {
  const { type: _type, title: _title, status: _status, code, detail, ...extensions } = Object(body)
  if (typeof code !== 'string' || typeof detail !== 'string') return undefined
  return new NearsideError(isErrorCode(code) ? code : 'upstream_failed', detail, { extensions, retryAfterMs })
}

/** An abort is passed on as `fetch` threw it. Node hides the real reason, such as a refused connection, in `cause`. */
export function connectionError(error: unknown, what: string, signal: AbortSignal | undefined): unknown {
  if (signal?.aborted) return error
  const root = error instanceof Error && error.cause instanceof Error ? error.cause : error
  const reason = messageOf(root) || Object(root).code
  return new NearsideError('unavailable', `${what}: ${reason}.`, { cause: error })
}

async function errorOf(response: Response, { url, server }: Call): Promise<NearsideError> {
  const retryAfterMs = Number(response.headers.get('retry-after') ?? Number.NaN) * 1000
  const waitMs = Number.isFinite(retryAfterMs) ? retryAfterMs : undefined
  const problem = problemError(await response.json().catch(() => undefined), waitMs)
  if (server && response.status === 404) {
    return new NearsideError(
      'invalid_config',
      `${url} was not found, so that is not ${server}. Check the URL.`,
    )
  }
  const detail = `${new URL(url).origin} answered ${response.status}, but not as Nearside does. Check the URL.`
  return problem ?? new NearsideError('upstream_failed', detail, { retryAfterMs: waitMs })
}

/** Sends an empty batch until the server no longer answers "accepted": all that came before it is then applied. */
export async function sendUntilApplied(call: Call, options: TransportOptions): Promise<void> {
  for (let status = HTTP_ACCEPTED; status === HTTP_ACCEPTED; ) {
    const response = await send({ ...call, body: { changes: [] } }, options)
    await response.body?.cancel()
    status = response.status
  }
}

function sleep(waitMs: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer)
      signal?.removeEventListener('abort', wake)
      resolve()
    }
    const timer = setTimeout(wake, waitMs)
    signal?.addEventListener('abort', wake)
  })
}

/**
 * `fetch` sends a request again after a 421, and Node's then throws if that response's body was still on
 * its way. Nothing was done for the request, and one whose body is a stream is not sent twice.
 */
export function fetchPast421(
  url: string,
  init: RequestInit & { body?: string | Blob },
  fetchResponse: NonNullable<TransportOptions['fetch']> = fetch,
): Promise<Response> {
  return fetchResponse(url, init).catch((error: unknown) => {
    if (Object(Object(error).cause).code !== 'UND_ERR_REQ_CONTENT_LENGTH_MISMATCH') throw error
    const streamed = { ...init, body: new Response(init.body).body, duplex: 'half' as const }
    return fetchResponse(url, streamed)
  })
}

/** Resolves only to a successful response. */
export async function send(call: Call, options: TransportOptions): Promise<Response> {
  const { method, url, signal } = call
  const { token, retries = RETRIES_DEFAULT, fetch: fetchResponse } = options
  const body = call.body === undefined || call.body instanceof Blob ? call.body : JSON.stringify(call.body)
  for (let attempt = 0; ; attempt++) {
    signal?.throwIfAborted()
    const jwt = (typeof token === 'function' ? await token() : token)?.trim()
    // `fetch` would refuse it too, with the token in the message.
    if (jwt && /[^!-~]/.test(jwt)) throw new NearsideError('unauthorized', 'The token is not a JWT.')
    const headers = {
      ...call.headers,
      ...(typeof body === 'string' && { 'content-type': 'application/json' }),
      ...(jwt && { authorization: `Bearer ${jwt}` }),
    }
    const init = { method, headers, body, signal }
    const response = await fetchPast421(url, init, fetchResponse).catch((error: unknown) => {
      // A server may close an idle connection just as it is used again.
      if (call.isRead && attempt === 0 && retries > 0) return undefined
      throw connectionError(error, `Cannot reach ${new URL(url).origin}`, signal)
    })
    if (response === undefined) continue
    if (response.ok) return response

    const error = await errorOf(response, call)
    const waitMs = error.retryAfterMs ?? RETRY_WAIT_MS_DEFAULT
    const isTemporary = response.status === 429 || response.status === 503
    if (!isTemporary || attempt >= retries || waitMs > RETRY_WAIT_MS_MAX) throw error
    // Jitter, so that clients refused together do not return together.
    await sleep(waitMs * (1 + Math.random() / 2), signal)
  }
}

export async function sendForJson<Body>(call: Call, options: TransportOptions): Promise<Body> {
  return jsonOf(await send(call, options), call)
}

export function jsonOf<Body>(response: Response, call: Call): Promise<Body> {
  const { origin } = new URL(call.url)
  return response.json().then(
    (body) => body as Body,
    (cause: unknown) => {
      if (!(cause instanceof SyntaxError)) throw connectionError(cause, `${origin} broke off`, call.signal)
      throw new NearsideError('upstream_failed', `${origin} did not answer with JSON. Check the URL.`, {
        cause,
      })
    },
  )
}
