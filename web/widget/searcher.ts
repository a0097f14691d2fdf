import type { SearchRequest, SearchResponse } from '../../shared/wire/search.ts'
import type { Host } from './host.ts'

// A public site allows an address bursts of 75, and 300 searches a minute. This sends at most 270.
const BURST = 30
const REFILL_MS = 250
const REMEMBERED_MAX = 50

export type Outcome = { request: SearchRequest; isLatest: boolean } & (
  | { response: SearchResponse }
  | { error: unknown }
)

/** Sends a search for each key, at once while its allowance lasts. A reply never follows that of a later search. */
export class Searcher {
  readonly #host: Host
  readonly #onOutcome: (outcome: Outcome) => void
  /** For going back over what was typed. */
  readonly #replies = new Map<string, SearchResponse>()
  #asked = 0
  #shown = 0
  /** When the allowance will be whole again. */
  #fullAtMs = 0
  #refusedUntilMs = 0
  #timer: number | undefined

  constructor(host: Host, onOutcome: (outcome: Outcome) => void) {
    this.#host = host
    this.#onOutcome = onOutcome
  }

  get isWaiting(): boolean {
    return this.#shown < this.#asked
  }

  search(request: SearchRequest): void {
    const number = ++this.#asked
    clearTimeout(this.#timer)
    const response = this.#replies.get(JSON.stringify(request))
    const waitMs = Math.max(this.#fullAtMs - BURST * REFILL_MS, this.#refusedUntilMs) - performance.now()
    if (response) this.#deliver(number, request, { response })
    else if (waitMs > 0) this.#timer = setTimeout(() => this.#send(number, request), waitMs)
    else void this.#send(number, request)
  }

  /** Nothing that is under way will be shown. */
  cancel(): void {
    clearTimeout(this.#timer)
    this.#shown = this.#asked
  }

  forget(): void {
    this.cancel()
    this.#replies.clear()
  }

  async #send(number: number, request: SearchRequest): Promise<void> {
    this.#fullAtMs = Math.max(this.#fullAtMs, performance.now()) + REFILL_MS
    try {
      const reply = await this.#host.post('/v1/search', request, AbortSignal.timeout(60_000))
      const response: SearchResponse = await reply.json()
      if (number <= this.#shown) return
      if (this.#replies.size === REMEMBERED_MAX) this.#replies.clear()
      if (response.metrics.degraded.length === 0) this.#replies.set(JSON.stringify(request), response)
      this.#deliver(number, request, { response })
    } catch (error) {
      const { retryAfterMs } = Object(error)
      if (retryAfterMs !== undefined) this.#refusedUntilMs = performance.now() + Math.max(retryAfterMs, 1000)
      // A refusal holds up later searches too, so it is shown even if one is waiting.
      if (number !== this.#asked && retryAfterMs === undefined) return
      const isLatest = this.#deliver(number, request, { error })
      if (isLatest && retryAfterMs !== undefined) this.search(request)
    }
  }

  #deliver(
    number: number,
    request: SearchRequest,
    result: { response: SearchResponse } | { error: unknown },
  ): boolean {
    if (number <= this.#shown) return false
    this.#shown = number
    const isLatest = number === this.#asked
    this.#onOutcome({ request, isLatest, ...result })
    return isLatest
  }
}
