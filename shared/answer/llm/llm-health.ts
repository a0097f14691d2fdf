import { CircuitBreaker } from '../../base/resilience/circuit-breaker.ts'
import { LatencyWindow } from '../../base/resilience/latency-window.ts'

/** Ollama unloads a model after five idle minutes, and what was usual before then says nothing of the next call. */
const HABIT_KEEP_MS = 5 * 60_000
const HABIT_CALLS_MIN = 3
/** A first token is slow at this many times the usual wait, and this much later. Prompts differ threefold in size. */
const SLOW_RATIO = 5
const SLOW_MARGIN_MS = 2000
/** A shorter wait says more about the caller's budget than about the LLM. */
const TELLING_WAIT_MS = 200
const MISSES_KEEP_MS = 10_000
/** An LLM that missed short budgets may still meet one that is this much longer. */
const LONGER_BUDGET_RATIO = 1.25

/** One call, from its start to its first token. Only the first verdict counts. */
export interface HealthCheck {
  /** A probe of a failing LLM gives up after this long, since its caller would most likely wait in vain. */
  waitMsMax: number
  /** After this long, call `slow`. */
  slowMs: number
  slow(): void
  answered(): void
  failed(): void
  /** No token came in the time that it was given. */
  missed(): void
}

/**
 * Whether an LLM is worth calling. It is judged by its own habit, so one that is steadily slow is healthy.
 * Callers whose budgets it keeps missing are turned away apart from the rest.
 */
export class LlmHealth {
  readonly breaker: CircuitBreaker
  readonly firstTokenMs: LatencyWindow
  readonly #budgetBreaker: CircuitBreaker
  readonly #missedBudgetsMs: LatencyWindow
  readonly #now: () => number

  constructor(now: () => number) {
    this.breaker = new CircuitBreaker(now)
    this.firstTokenMs = new LatencyWindow(now, HABIT_KEEP_MS)
    this.#budgetBreaker = new CircuitBreaker(now)
    this.#missedBudgetsMs = new LatencyWindow(now, MISSES_KEEP_MS)
    this.#now = now
  }

  /**
   * Null means do not call. `budgetMs` is absent for a caller that waits as long as the LLM takes. `isWarming`
   * says that a call for a single token is still unanswered.
   */
  begin(budgetMs: number | undefined, isWarming: boolean): HealthCheck | null {
    const never = Number.POSITIVE_INFINITY
    const missedMs = this.#missedBudgetsMs.quantile(0.5) ?? never
    const isTight = budgetMs !== undefined && budgetMs <= missedMs * LONGER_BUDGET_RATIO
    if (isTight && this.#budgetBreaker.state === 'open') return null
    const isProbe = this.breaker.state === 'half-open'
    const verdict = this.breaker.begin(never)
    if (verdict === null) return null
    const budgetVerdict = isTight ? this.#budgetBreaker.begin(never) : null

    const usualMs = this.firstTokenMs.size >= HABIT_CALLS_MIN ? this.firstTokenMs.quantile(0.5) : undefined
    const slowMs = usualMs === undefined ? never : Math.max(usualMs * SLOW_RATIO, usualMs + SLOW_MARGIN_MS)
    const probeMs = usualMs === undefined && isWarming ? SLOW_MARGIN_MS : slowMs
    const startedAtMs = this.#now()
    const waitedMs = (): number => this.#now() - startedAtMs
    return {
      waitMsMax: isProbe ? probeMs : never,
      slowMs,
      slow: verdict.failed,
      failed: verdict.failed,
      answered: () => {
        verdict.succeeded()
        budgetVerdict?.succeeded()
        this.firstTokenMs.record(waitedMs())
      },
      missed: () => {
        if (waitedMs() < TELLING_WAIT_MS) return
        if (budgetMs === undefined) {
          verdict.failed()
          // It needs at least this long. So an LLM that stays slower comes to have that as its habit.
          if (isProbe && usualMs !== undefined) this.firstTokenMs.record(waitedMs())
          return
        }
        budgetVerdict?.failed()
        this.#missedBudgetsMs.record(waitedMs())
      },
    }
  }
}
