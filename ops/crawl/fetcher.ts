import { setTimeout as sleep } from 'node:timers/promises'
import { fetchThroughProxy } from '../../node/system/download.ts'
import { concatBytes } from '../../shared/base/bytes.ts'
import { hasCode, messageOf } from '../../shared/base/errors.ts'

export const USER_AGENT = 'Nearside'

const BODY_MIB_MAX = 32
const RESPONSE_MS_MAX = 60_000
const ATTEMPTS_MAX = 3
const BACKOFF_MS = 500
const WAIT_MS_MAX = 120_000
/** After this many pages in a row have failed, the site is taken to be down. */
const FAILURES_IN_A_ROW_MAX = 10

export type Reply =
  | { status: number; headers: Headers; body: Uint8Array }
  /** `isLasting` if it is the page's own fault, and says nothing about the site. */
  | { failure: string; isLasting?: boolean }

function retryAfterMs(header: string | null): number | undefined {
  const waitMs = /^\d+$/.test(header ?? '') ? Number(header) * 1000 : Date.parse(header ?? '') - Date.now()
  return Number.isNaN(waitMs) ? undefined : Math.max(waitMs, 0)
}

/** Asks one site for pages, at the pace that it wants. It follows no redirect. */
export class Fetcher {
  /** From `Crawl-delay`. */
  gapMs = 0
  /** Why nothing more is asked. */
  gaveUp: string | undefined
  readonly #signal: AbortSignal | undefined
  #nextAtMs = 0
  #failuresInARow = 0

  constructor(signal: AbortSignal | undefined) {
    this.#signal = signal
  }

  /** A body is read only if `isWanted` says so from the headers. */
  async get(
    url: string,
    headers: Record<string, string> = {},
    isWanted: (headers: Headers) => boolean = () => true,
  ): Promise<Reply> {
    for (let attempt = 1; ; attempt++) {
      while (!this.gaveUp && Date.now() < this.#nextAtMs)
        await sleep(this.#nextAtMs - Date.now(), undefined, { signal: this.#signal })
      if (this.gaveUp) return { failure: this.gaveUp }
      this.#nextAtMs = Date.now() + this.gapMs
      const reply = await this.#attempt(url, headers, isWanted)
      if (
        'failure' in reply
          ? reply.isLasting
          : reply.status < 500 && reply.status !== 429 && reply.status !== 408
      ) {
        this.#failuresInARow = 0
        return reply
      }
      const failure = 'failure' in reply ? reply.failure : `it answers ${reply.status}`
      const askedMs = 'failure' in reply ? undefined : retryAfterMs(reply.headers.get('retry-after'))
      // The wait holds for the whole site.
      if (askedMs !== undefined && askedMs > WAIT_MS_MAX)
        this.gaveUp = `the site asks for a wait of ${Math.ceil(askedMs / 1000)} s`
      else if (askedMs !== undefined) this.#nextAtMs = Math.max(this.#nextAtMs, Date.now() + askedMs)
      if (attempt === ATTEMPTS_MAX) {
        if (++this.#failuresInARow === FAILURES_IN_A_ROW_MAX) this.gaveUp = `the site is down (${failure})`
        return { failure }
      }
      if (askedMs === undefined) await sleep(BACKOFF_MS * attempt, undefined, { signal: this.#signal })
    }
  }

  async #attempt(
    url: string,
    headers: Record<string, string>,
    isWanted: (headers: Headers) => boolean,
  ): Promise<Reply> {
    const done = new AbortController()
    const stop = (): void => done.abort()
    const timer = setTimeout(
      () => done.abort(new Error(`no answer in ${RESPONSE_MS_MAX / 1000} s`)),
      RESPONSE_MS_MAX,
    )
    this.#signal?.addEventListener('abort', stop)
    const tooLarge = { failure: `it is larger than ${BODY_MIB_MAX} MiB`, isLasting: true }
    try {
      this.#signal?.throwIfAborted()
      const init = {
        headers: { 'user-agent': USER_AGENT, accept: 'text/html, */*;q=0.8', ...headers },
        signal: done.signal,
      }
      const response = await fetchThroughProxy(url, { ...init, redirect: 'manual' })
      const isRead = response.ok && isWanted(response.headers)
      if (isRead && Number(response.headers.get('content-length')) > BODY_MIB_MAX * 2 ** 20) return tooLarge
      const pieces: Uint8Array[] = []
      let length = 0
      for await (const piece of (isRead && response.body) || []) {
        length += piece.length
        if (length > BODY_MIB_MAX * 2 ** 20) return tooLarge
        pieces.push(piece)
      }
      return { status: response.status, headers: response.headers, body: concatBytes(pieces) }
    } catch (error) {
      this.#signal?.throwIfAborted()
      if (hasCode(error, 'invalid_config')) throw error
      const { cause } = Object(error)
      return { failure: `it cannot be fetched: ${messageOf(cause ?? error) || cause?.code}` }
    } finally {
      clearTimeout(timer)
      this.#signal?.removeEventListener('abort', stop)
      stop()
    }
  }
}
