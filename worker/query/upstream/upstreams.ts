import { messageOf, NearsideError } from '../../../shared/base/errors.ts'
import type { Logger } from '../../../shared/base/logger.ts'
import type { Counter } from '../../../shared/base/metrics.ts'
import { CircuitBreaker } from '../../../shared/base/resilience/circuit-breaker.ts'
import { LatencyWindow } from '../../../shared/base/resilience/latency-window.ts'
import { RetryBudget } from '../../../shared/base/resilience/retry-budget.ts'
import type { EdgeSettings } from '../../../shared/settings/edge.ts'
import { type Clock, LATE, within } from '../../runtime/clock.ts'
import { marginMs } from '../../runtime/deadline.ts'

/** Differences smaller than this are noise, and leave the configured order alone. */
const PREFERENCE_STEP_MS = 50

export interface UpstreamCall {
  url: string
  /** What to pass on as the time remaining. */
  remainingMs: number
  signal: AbortSignal
}

export interface UpstreamReply<T> {
  value: T
  /** What the upstream says of itself: its time on this call, and the wait for a call made now. */
  load?: { elapsedMs: number | null; backlogMs?: number }
}

export type Miss = 'not_configured' | 'deadline' | 'circuit_open' | 'unavailable'

/** `miss` on a value says why the first choice did not give it. */
export type UpstreamResult<T> = { value: T; miss?: Miss } | { value?: undefined; miss: Miss }

export interface UpstreamOptions {
  kind: 'aggregator' | 'overflow'
  urls: readonly string[]
  clock: Clock
  settings: Pick<EdgeSettings, 'breaker' | 'retries' | 'budgets'>
  calls: Counter
  log: Logger
}

interface Upstream {
  url: string
  breaker: CircuitBreaker
  roundTrips: LatencyWindow
  idleAtMs: number
}

const roundTripMs = (upstream: Upstream): number => upstream.roundTrips.quantile(0.95) ?? 0

/** A region's aggregators, or its overflow edges: which to call, for how long, and when to try another. */
export class Upstreams {
  readonly #options: UpstreamOptions
  readonly #all: Upstream[]
  readonly #retries: RetryBudget

  constructor(options: UpstreamOptions) {
    const { clock, settings, urls } = options
    this.#options = options
    this.#retries = new RetryBudget(clock.now, settings.retries)
    this.#all = urls.map((url) => ({
      url: url.replace(/\/+$/, ''),
      breaker: new CircuitBreaker(clock.now, settings.breaker),
      roundTrips: new LatencyWindow(clock.now, 10_000),
      idleAtMs: 0,
    }))
  }

  get openCircuits(): number {
    return this.#all.filter(({ breaker }) => breaker.state !== 'closed').length
  }

  /** Calls the upstreams, most promising first, until one replies or `waitMs` is over. Throws only on abort. */
  async call<T>(
    waitMs: number,
    signal: AbortSignal,
    send: (call: UpstreamCall) => Promise<UpstreamReply<T>>,
  ): Promise<UpstreamResult<T>> {
    const { clock } = this.#options
    const giveUpAtMs = clock.now() + waitMs
    let miss: Miss | undefined
    let attempts = 0
    for (const upstream of this.#byPromise()) {
      const leftMs = giveUpAtMs - clock.now()
      if (upstream.breaker.state === 'open') miss ??= 'circuit_open'
      else if (leftMs <= Math.max(2, roundTripMs(upstream))) miss ??= 'deadline'
      else {
        if (attempts === 0) this.#retries.recordFirstAttempt()
        else if (!this.#retries.tryRetry()) break
        attempts += 1
        const outcome = await this.#attempt(upstream, leftMs, signal, send)
        if (outcome.value !== undefined) return { value: outcome.value, miss }
        miss ??= outcome.miss
      }
    }
    return { miss: miss ?? 'not_configured' }
  }

  #byPromise(): Upstream[] {
    const nowMs = this.#options.clock.now()
    const delay = (upstream: Upstream): number =>
      Math.floor((roundTripMs(upstream) + Math.max(0, upstream.idleAtMs - nowMs)) / PREFERENCE_STEP_MS)
    return this.#all.toSorted((a, b) => delay(a) - delay(b))
  }

  async #attempt<T>(
    upstream: Upstream,
    waitMs: number,
    signal: AbortSignal,
    send: (call: UpstreamCall) => Promise<UpstreamReply<T>>,
  ): Promise<UpstreamResult<T>> {
    const { clock, settings, calls, kind, log } = this.#options
    const graceMs = marginMs(waitMs)
    // Using the time that it was given is not slowness; overrunning it is.
    const verdict = upstream.breaker.begin(Math.max(settings.budgets.upstreamSlowMs, waitMs - graceMs / 4))
    if (verdict === null) return { miss: 'circuit_open' }
    const timeout = new AbortController()
    const startedAtMs = clock.now()
    try {
      const remainingMs = Math.max(1, waitMs - graceMs - roundTripMs(upstream))
      const sent = send({ url: upstream.url, remainingMs, signal: AbortSignal.any([signal, timeout.signal]) })
      const reply = await within(clock, waitMs, sent, signal)
      calls.add({ upstream: kind, outcome: reply === LATE ? 'late' : 'ok' })
      if (reply === LATE) {
        timeout.abort()
        return { miss: 'deadline' }
      }
      verdict.succeeded()
      this.#learn(upstream, clock.now() - startedAtMs, reply.load)
      return { value: reply.value }
    } catch (error) {
      signal.throwIfAborted()
      // A refusal of this one request says nothing of the upstream's health.
      const isOwnFault = error instanceof NearsideError && [400, 413, 429].includes(error.status)
      if (!isOwnFault) verdict.failed()
      calls.add({ upstream: kind, outcome: isOwnFault ? 'refused' : 'failed' })
      log.warn(
        { url: upstream.url, cause: isOwnFault ? error.code : messageOf(error) },
        `${kind} call failed`,
      )
      return { miss: 'unavailable' }
    } finally {
      verdict.abandoned()
    }
  }

  #learn(upstream: Upstream, tookMs: number, load: UpstreamReply<unknown>['load']): void {
    if (load === undefined) return
    if (load.elapsedMs !== null) upstream.roundTrips.record(Math.max(0, tookMs - load.elapsedMs))
    upstream.idleAtMs = this.#options.clock.now() + (load.backlogMs ?? 0)
  }
}
