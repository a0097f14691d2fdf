import { z } from 'zod'
import { positiveInt, positiveNumber } from '../positive.ts'

export const breakerSettingsSchema = z.strictObject({
  /** How many of the latest calls are judged. */
  windowCalls: positiveInt(10),
  /** Fewer bad calls than this never open the circuit. */
  badCallsMin: positiveInt(3),
  badShare: z.number().gt(0).max(1).default(0.5),
  /** How long calls are refused before one is let through as a probe. */
  openMs: positiveNumber(2000),
})

export type BreakerSettings = z.output<typeof breakerSettingsSchema>

export type BreakerState = 'closed' | 'open' | 'half-open'

/** One call's verdict. Only the first counts, so `abandoned` can go in a `finally`. */
export interface BreakerCall {
  /** It was answered. That still counts against the upstream if it was slow. */
  succeeded(): void
  failed(): void
  /**
   * The caller stopped waiting. That counts only if the call was already slow: one client's tiny
   * budget or dropped connection must not open the circuit for everyone.
   */
  abandoned(): void
}

/** Stops calling an upstream whose latest calls mostly failed or were slow, and probes it until it is well. */
export class CircuitBreaker {
  readonly #settings: BreakerSettings
  readonly #now: () => number
  #wasBad: boolean[] = []
  /** When the next probe may start, or null while the circuit is closed. */
  #probeAtMs: number | null = null
  /** Counts openings and closings, so that a call from before one is not judged after it. */
  #era = 0

  constructor(now: () => number, settings: Partial<BreakerSettings> = {}) {
    this.#now = now
    this.#settings = breakerSettingsSchema.parse(settings)
  }

  get state(): BreakerState {
    if (this.#probeAtMs === null) return 'closed'
    return this.#now() < this.#probeAtMs ? 'open' : 'half-open'
  }

  /** Starts a call that counts as bad if it takes `slowMs` or more. Null means do not call. */
  begin(slowMs: number): BreakerCall | null {
    const state = this.state
    if (state === 'open') return null
    const startedAtMs = this.#now()
    // Probes are spaced by time, not by waiting for a verdict, which a cancelled request never gives.
    if (state === 'half-open') this.#probeAtMs = startedAtMs + this.#settings.openMs
    const era = this.#era
    let judged = false
    const judge = (bad: boolean | undefined): void => {
      if (!judged && bad !== undefined && era === this.#era) this.#record(bad)
      judged = true
    }
    const wasSlow = (): boolean => this.#now() - startedAtMs >= slowMs
    return {
      succeeded: () => judge(wasSlow()),
      failed: () => judge(true),
      abandoned: () => judge(wasSlow() || undefined),
    }
  }

  #record(bad: boolean): void {
    const { windowCalls, badCallsMin, badShare, openMs } = this.#settings
    if (this.#probeAtMs !== null) {
      if (bad) this.#probeAtMs = this.#now() + openMs
      else this.#enter(null)
      return
    }
    this.#wasBad.push(bad)
    if (this.#wasBad.length > windowCalls) this.#wasBad.shift()
    const badCalls = this.#wasBad.filter(Boolean).length
    if (badCalls >= badCallsMin && badCalls >= badShare * this.#wasBad.length)
      this.#enter(this.#now() + openMs)
  }

  #enter(probeAtMs: number | null): void {
    this.#probeAtMs = probeAtMs
    this.#wasBad = []
    this.#era += 1
  }
}
