/** The HTTP side of a model on another machine: bounded batches, a bounded number in flight, checked replies. */
import { z } from 'zod'
import { concatBytes } from '../../../shared/base/bytes.ts'
import { messageOf, NearsideError } from '../../../shared/base/errors.ts'
import { FairScheduler } from '../fair-scheduler.ts'

export const remoteModelSettingsSchema = z.strictObject({
  /** An OpenAI-style base URL, ending in `/v1`. */
  url: z
    .url({ protocol: /^https?$/ })
    .refine((url) => !/^[^/]*\/\/[^/]*@/.test(url), 'credentials belong in apiKey'),
  /** The server's name for the model. By default, the local model's. */
  model: z.string().min(1).optional(),
  /** Checked here because `fetch` would quote a malformed header, key and all, in its error. */
  apiKey: z
    .string()
    .regex(/^[!-~]+$/, 'it must be printable ASCII without spaces')
    .optional(),
  batchTextsMax: z.int().min(1).max(2048).default(32),
  batchTokensMax: z.int().min(1).default(8192),
  /** Requests in flight. */
  concurrency: z.int().min(1).max(256).default(4),
  timeoutMs: z.int().min(1).default(30_000),
})

export type RemoteModelSettings = z.input<typeof remoteModelSettingsSchema>

/** 2,048 vectors of 1,024 dimensions, written as JSON numbers, stay under this. */
const REPLY_BYTES_MAX = 64 * 2 ** 20
const RETRY_DELAY_MS = 250

const REMEDY_BY_STATUS: Record<number, string | undefined> = {
  401: 'Check its API key.',
  403: 'Check its API key.',
  404: 'Check that its URL ends in /v1 and that it serves this model name.',
}

function splitIntoBatches<Item extends { tokens: number }>(
  items: readonly Item[],
  textsMax: number,
  tokensMax: number,
): Item[][] {
  const batches: Item[][] = []
  let tokens = 0
  for (const item of items) {
    const open = batches.at(-1)
    tokens += item.tokens
    if (open && open.length < textsMax && tokens <= tokensMax) {
      open.push(item)
    } else {
      batches.push([item])
      tokens = item.tokens
    }
  }
  return batches
}

export class RemoteServer {
  readonly model: string
  /** For errors: "the rerank server at gpu:8000". */
  readonly label: string
  readonly #settings: z.output<typeof remoteModelSettingsSchema>
  readonly #url: string
  readonly #attempts: number
  readonly #scheduler: FairScheduler

  constructor(
    settings: RemoteModelSettings,
    route: 'embeddings' | 'rerank',
    localName: string,
    attempts: number,
  ) {
    const { data, error } = remoteModelSettingsSchema.safeParse(settings)
    if (!data) {
      const [{ path, message }] = error.issues
      throw new NearsideError(
        'invalid_config',
        `The ${route} server's setting ${path.join('.')} is wrong: ${message}.`,
      )
    }
    this.model = data.model ?? localName
    this.label = `${route} server at ${new URL(data.url).host}`
    this.#settings = data
    this.#url = `${data.url.replace(/\/+$/, '')}/${route}`
    this.#attempts = attempts
    this.#scheduler = new FairScheduler(data.concurrency)
  }

  get concurrency(): number {
    return this.#scheduler.concurrency
  }

  async inBatches<Item extends { tokens: number }, Result>(
    items: readonly Item[],
    send: (batch: Item[]) => Promise<Result[]>,
    signal?: AbortSignal,
  ): Promise<Result[]> {
    const batches = splitIntoBatches(items, this.#settings.batchTextsMax, this.#settings.batchTokensMax)
    return (await this.#scheduler.map(batches, send, signal)).flat()
  }

  /** Posts `body` and returns the reply's `count` entries in the order of the inputs. */
  async post<Entry extends { index: number }>(
    body: object,
    schema: z.ZodType<Entry[]>,
    count: number,
    signal?: AbortSignal,
  ): Promise<Entry[]> {
    const reply = await this.#postWithRetries(JSON.stringify({ model: this.model, ...body }), signal)
    const entries = schema.safeParse(reply).data?.sort((a, b) => a.index - b.index)
    if (entries?.length === count && entries.every((entry, index) => entry.index === index)) return entries
    throw this.failure(`did not answer with one result for each of ${count} texts.`)
  }

  failure(problem: string, options?: { cause?: unknown; retryAfterMs?: number }): NearsideError {
    return new NearsideError('upstream_failed', `The ${this.label} ${problem}`, options)
  }

  async #postWithRetries(body: string, signal?: AbortSignal): Promise<unknown> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#postOnce(body, signal)
      } catch (error) {
        signal?.throwIfAborted()
        const delayMs = error instanceof NearsideError ? error.retryAfterMs : undefined
        if (delayMs === undefined || attempt === this.#attempts) throw error
        await new Promise((resolve) => setTimeout(resolve, delayMs * attempt))
      }
    }
  }

  /** A failure that may pass has `retryAfterMs`. An error's body is never quoted, since it may echo the texts. */
  async #postOnce(body: string, signal?: AbortSignal): Promise<unknown> {
    const { apiKey, timeoutMs } = this.#settings
    const timeout = AbortSignal.timeout(timeoutMs)
    try {
      const response = await fetch(this.#url, {
        method: 'POST',
        headers: { 'content-type': 'application/json', ...(apiKey && { authorization: `Bearer ${apiKey}` }) },
        body,
        redirect: 'manual',
        signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
      })
      if (response.ok) return await this.#readJson(response)
      await response.body?.cancel()
      const { status } = response
      const retryAfterMs = status === 429 || status >= 500 ? RETRY_DELAY_MS : undefined
      throw this.failure(`answered ${status}. ${REMEDY_BY_STATUS[status] ?? 'Its log should say why.'}`, {
        retryAfterMs,
      })
    } catch (cause) {
      if (cause instanceof NearsideError) throw cause
      if (cause instanceof SyntaxError) throw this.failure('did not answer with JSON.')
      const problem = timeout.aborted
        ? `did not answer within ${timeoutMs} ms.`
        : `cannot be reached: ${messageOf((cause as Error).cause ?? cause)}.`
      throw this.failure(problem, { cause, retryAfterMs: RETRY_DELAY_MS })
    }
  }

  async #readJson(response: Response): Promise<unknown> {
    const pieces: Uint8Array[] = []
    let bytes = 0
    for await (const piece of response.body ?? []) {
      bytes += piece.length
      if (bytes > REPLY_BYTES_MAX) throw this.failure(`answered with more than ${REPLY_BYTES_MAX} bytes.`)
      pieces.push(piece)
    }
    return JSON.parse(new TextDecoder().decode(concatBytes(pieces)))
  }
}
