import type { Clock } from './clock.ts'

/** Headroom covers a search and the network, which do not grow with the budget. */
const HEADROOM_MS_MAX = 500

/** Whoever waits for another keeps this back, for a late timer, its own fallback and the way to its caller. */
export const marginMs = (waitMs: number): number => Math.min(100, 10 + waitMs * 0.04)

export interface Budget {
  ms: number
  /** Whether the client named it. A default yields to cold starts and to a slow machine. */
  explicit: boolean
  headroomShare: number
}

/** One request's time, from its arrival. */
export class Deadline {
  readonly budget: Budget
  readonly #clock: Clock
  #startedAtMs: number
  /** What is known to have passed, though a frozen clock may not show it yet. */
  #elapsedMsMin = 0

  constructor(clock: Clock, arrivedAtMs: number, budget: Budget) {
    this.#clock = clock
    this.#startedAtMs = arrivedAtMs
    this.budget = budget
  }

  get elapsedMs(): number {
    return Math.max(this.#clock.now() - this.#startedAtMs, this.#elapsedMsMin)
  }

  get remainingMs(): number {
    return this.budget.ms - this.elapsedMs
  }

  /** How long the request may still spend waiting. */
  get slackMs(): number {
    return this.remainingMs - Math.min(HEADROOM_MS_MAX, this.budget.ms * this.budget.headroomShare)
  }

  /** Records that at least `ms` passed after `elapsedMs` was `sinceMs`. */
  charge(sinceMs: number, ms: number): void {
    this.#elapsedMsMin = Math.max(this.#elapsedMsMin, sinceMs + ms)
  }

  /** Starts a default budget afresh, after a wait that it was never meant to cover. */
  restartBudget(): void {
    if (this.budget.explicit) return
    this.#startedAtMs = this.#clock.now()
    this.#elapsedMsMin = 0
  }
}
