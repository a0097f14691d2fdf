import type { Logger } from '../../base/logger.ts'
import { RetryBudget } from '../../base/resilience/retry-budget.ts'
import type { LlmSettings } from '../../settings/llm.ts'
import type { Degradation } from '../../wire/search.ts'
import { GuardedLlm, type LlmCall, type LlmPrompt, type LlmReply, TOO_SLOW } from './guarded-llm.ts'
import { LlmError } from './llm-error.ts'

const DISCOVERY_TIMEOUT_MS = 2000
/** No LLM answers sooner than this, so a call would only waste its time. */
const FIRST_TOKEN_MS_MIN = 5

export interface PoolOutcome<Prompt extends LlmPrompt> {
  reply: LlmReply<Prompt> | null
  /** Why each LLM that was passed over gave no answer. */
  degraded: Degradation[]
}

/** A region's LLMs, in order of preference. */
export class LlmPool {
  readonly llms: readonly GuardedLlm[]
  readonly #retries: RetryBudget
  readonly #log: Logger
  readonly #now: () => number

  constructor(settings: readonly LlmSettings[], log: Logger, now: () => number) {
    this.#retries = new RetryBudget(now)
    this.#log = log
    this.#now = now
    this.llms = settings.map((llm) => new GuardedLlm(llm, this.#retries, log, now))
  }

  /** The longest that `open` takes for a call without a deadline. */
  get timeoutMs(): number {
    return Math.max(0, ...this.llms.map(({ timeoutMs }) => timeoutMs))
  }

  /** Discovers the models, and has them load. An LLM that is down is logged, and tried again later. */
  async warm(): Promise<void> {
    const discover = async ({ client, warmUp }: GuardedLlm): Promise<void> => {
      try {
        await client.model(AbortSignal.timeout(DISCOVERY_TIMEOUT_MS))
        void warmUp.run()
      } catch (error) {
        const cause = error instanceof LlmError ? error.message : 'It did not list its models in time.'
        this.#log.warn({ llm: client.host, cause }, 'answers will be extractive until the LLM responds')
      }
    }
    await Promise.all(this.llms.map(discover))
  }

  close(): void {
    for (const { warmUp } of this.llms) warmUp.stop()
  }

  /** How much of `remainingMs` to leave for the first token. */
  reserveMs(remainingMs: number): number {
    const llm = this.llms.find(({ health }) => health.breaker.state !== 'open')
    if (llm === undefined) return 0
    const usualMs = llm.health.firstTokenMs.quantile(0.9)
    // An LLM that is unknown, or likely to miss anyway, must not cost the whole rerank.
    if (usualMs === undefined || usualMs > remainingMs) return remainingMs * 0.55
    return usualMs * 1.1
  }

  /**
   * Asks each LLM in turn. When one is merely slow, the next is started beside it and the first token
   * decides. Rejects only when `signal` aborts.
   */
  async open<Prompt extends LlmPrompt>(
    call: LlmCall<Prompt>,
    signal: AbortSignal,
  ): Promise<PoolOutcome<Prompt>> {
    if (this.llms.length === 0) return { reply: null, degraded: [] }
    const deadlineAtMs = call.deadlineAtMs ?? this.#now() + this.timeoutMs
    if (deadlineAtMs - this.#now() < FIRST_TOKEN_MS_MIN) {
      const detail = 'No time was left for the LLM; a larger budgetMs leaves more.'
      return { reply: null, degraded: [{ stage: 'llm', reason: 'deadline', detail }] }
    }
    this.#retries.recordFirstAttempt()
    const attempts: Array<{ stop: AbortController; result: Promise<LlmReply<Prompt> | Degradation> }> = []
    let winner: number | undefined
    let running = 0
    let hedge: ReturnType<typeof setTimeout> | undefined
    let deadline: ReturnType<typeof setTimeout> | undefined

    await new Promise<void>((decide, fail) => {
      let decided = false
      const finish = (): void => {
        decided = true
        decide()
      }
      const startNext = (): void => {
        clearTimeout(hedge)
        const at = attempts.length
        const llm = this.llms[at]
        if (llm === undefined || signal.aborted) return void (running === 0 && finish())
        const stop = new AbortController()
        const isLast = at + 1 === this.llms.length
        const result = llm.open(call, AbortSignal.any([signal, stop.signal]), isLast)
        attempts.push({ stop, result })
        running += 1
        result.then((outcome) => {
          running -= 1
          if (decided) return
          if ('reason' in outcome) return startNext()
          winner = at
          finish()
        }, fail)
        if (isLast) return
        hedge = setTimeout(
          () => this.#retries.tryRetry() && startNext(),
          this.#hedgeDelayMs(llm, deadlineAtMs),
        )
      }
      deadline = setTimeout(finish, deadlineAtMs - this.#now())
      startNext()
    }).finally(() => {
      clearTimeout(hedge)
      clearTimeout(deadline)
      for (const [at, { stop }] of attempts.entries()) {
        // One that started after the winner had less time, so its loss is not held against it.
        if (at !== winner) stop.abort(winner === undefined || at < winner ? TOO_SLOW : undefined)
      }
    })

    const outcome: PoolOutcome<Prompt> = { reply: null, degraded: [] }
    for (const [at, result] of (await Promise.all(attempts.map(({ result }) => result))).entries()) {
      if ('reason' in result) {
        if (winner === undefined || at < winner) outcome.degraded.push(result)
      } else if (at === winner && !signal.aborted) outcome.reply = result
      else result.close()
    }
    signal.throwIfAborted()
    return outcome
  }

  /** Late enough that a healthy LLM has answered, early enough that the next one still can. */
  #hedgeDelayMs(llm: GuardedLlm, deadlineAtMs: number): number {
    const halfMs = (deadlineAtMs - this.#now()) / 2
    const usualMs = llm.health.firstTokenMs.quantile(0.95)
    return usualMs === undefined ? halfMs : Math.max(usualMs * 1.25, Math.min(halfMs, usualMs * 4))
  }
}
