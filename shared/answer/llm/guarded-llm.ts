import type { Logger } from '../../base/logger.ts'
import type { RetryBudget } from '../../base/resilience/retry-budget.ts'
import type { LlmSettings } from '../../settings/llm.ts'
import type { Degradation } from '../../wire/search.ts'
import { type ChatMessage, type ChatOutcome, type ChatRequest, LlmClient } from './llm-client.ts'
import { LlmError } from './llm-error.ts'
import { LlmHealth } from './llm-health.ts'
import { type TokenLease, TokensInFlight } from './tokens-in-flight.ts'
import { VisibleText } from './visible-text.ts'
import { WarmUp } from './warm-up.ts'

export interface LlmPrompt {
  messages: readonly ChatMessage[]
  tokens: number
}

export interface LlmCall<Prompt extends LlmPrompt> extends Omit<ChatRequest, 'messages'> {
  /** The prompt within a `share` of its usual budget. It is asked for less when the LLM's window is too small. */
  prompt(share: number): Prompt
  /** For the first token, on the clock that the LLM was given. Without one, each LLM has its `timeoutMs`. */
  deadlineAtMs?: number
  /** Whether a model that reasons may spend tokens on that beyond `outputTokens`. */
  mayReason?: boolean
  /** Keeps a Worker's request alive for work that outlasts the call. */
  waitUntil?(work: Promise<unknown>): void
}

/** An answer whose first text is in hand. */
export interface LlmReply<Prompt extends LlmPrompt> {
  prompt: Prompt
  firstText: string
  rest: AsyncGenerator<string, ChatOutcome>
  degraded: Degradation[]
  /** Disconnects, if the answer is unfinished, and frees its tokens. */
  close(): void
}

/** Aborts an attempt because its time is up or a later one won, which counts against the LLM. */
export const TOO_SLOW = new Error('The LLM was too slow.')

const PROMPT_SHARE_MIN = 1 / 8
const REASONING_TOKENS = 2048

function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted()
    const timer = setTimeout(resolve, ms)
    signal.addEventListener('abort', () => {
      clearTimeout(timer)
      reject(signal.reason)
    })
  })
}

/** One call as this LLM sees it. */
interface Attempt<Prompt extends LlmPrompt> extends LlmCall<Prompt> {
  deadlineAtMs: number
  signal: AbortSignal
  /** Whether there is no other LLM to turn to, so that a `Retry-After` is worth waiting for. */
  isLast: boolean
}

/** One LLM behind its circuit breaker and its cap on tokens in flight. */
export class GuardedLlm {
  readonly client: LlmClient
  readonly health: LlmHealth
  readonly warmUp: WarmUp
  readonly inFlight: TokensInFlight
  readonly timeoutMs: number
  readonly #idleTimeoutMs: number
  readonly #retries: RetryBudget
  readonly #log: Logger
  readonly #now: () => number
  #lastFault = 'failed'
  /** From the server's `Retry-After`. */
  #retryAtMs = Number.NEGATIVE_INFINITY

  constructor(settings: LlmSettings, retries: RetryBudget, log: Logger, now: () => number) {
    this.client = new LlmClient(settings)
    this.health = new LlmHealth(now)
    this.warmUp = new WarmUp(this.client, now)
    this.inFlight = new TokensInFlight(settings.tokensInFlightMax, now)
    this.timeoutMs = settings.timeoutMs
    this.#idleTimeoutMs = settings.idleTimeoutMs
    this.#retries = retries
    this.#log = log
    this.#now = now
  }

  /** Resolves with a reply, or with why there is none. `callerSignal` must abort by the call's deadline. */
  async open<Prompt extends LlmPrompt>(
    call: LlmCall<Prompt>,
    callerSignal: AbortSignal,
    isLast: boolean,
  ): Promise<LlmReply<Prompt> | Degradation> {
    const { host } = this.client
    const startedAtMs = this.#now()
    const budgetMs = call.deadlineAtMs === undefined ? undefined : call.deadlineAtMs - startedAtMs
    const check = this.health.begin(budgetMs, this.warmUp.running)
    if (check === null) {
      const detail = `The LLM at ${host} is being left alone after repeated faults (${this.#lastFault}).`
      return { stage: 'llm', reason: 'circuit_open', detail }
    }
    const waitMs = budgetMs ?? Math.min(this.timeoutMs, check.waitMsMax)
    const timeout = new AbortController()
    const timers = [
      budgetMs === undefined && setTimeout(() => timeout.abort(TOO_SLOW), waitMs),
      // Judged at once, or every call made while this one waits would wait too.
      check.slowMs < waitMs && setTimeout(() => this.#noteFault('slow', check.slow), check.slowMs),
    ]
    const signal = AbortSignal.any([callerSignal, timeout.signal])
    try {
      const reply = await this.#openWithRetries({
        ...call,
        deadlineAtMs: startedAtMs + waitMs,
        signal,
        isLast,
      })
      if ('reason' in reply) return reply
      check.answered()
      this.warmUp.noteToken()
      return reply
    } catch (error) {
      if (error instanceof LlmError) {
        // One caller's oversized request says nothing about the server's health.
        this.#noteFault(error.fault, error.fault === 'context_overflow' ? undefined : check.failed)
        return { stage: 'llm', reason: error.fault, detail: error.message }
      }
      if (!signal.aborted) throw error
      if (signal.reason === TOO_SLOW) {
        this.#noteFault('deadline', check.missed)
        const warming = this.warmUp.run()
        call.waitUntil?.(warming)
      }
      const remedy = budgetMs === undefined ? 'its timeoutMs (--llm-timeout)' : 'the budget'
      const detail = `The LLM at ${host} sent no token within ${Math.round(this.#now() - startedAtMs)} ms; raise ${remedy} to wait longer.`
      return { stage: 'llm', reason: 'deadline', detail }
    } finally {
      for (const timer of timers) if (timer) clearTimeout(timer)
    }
  }

  #noteFault(fault: string, judge?: () => void): void {
    judge?.()
    this.#lastFault = fault
    this.#log.warn(
      { llm: this.client.host, fault },
      fault === 'slow' ? 'the LLM is far slower than usual' : 'the LLM gave no answer',
    )
  }

  async #openWithRetries<Prompt extends LlmPrompt>(
    call: Attempt<Prompt>,
  ): Promise<LlmReply<Prompt> | Degradation> {
    let share = 1
    let retried = false
    for (;;) {
      const pauseMs = this.#retryAtMs - this.#now()
      if (pauseMs > 0) {
        const answersAtMs = this.#retryAtMs + (this.health.firstTokenMs.quantile(0.5) ?? 0)
        if (!call.isLast || answersAtMs >= call.deadlineAtMs) {
          const detail = `The LLM at ${this.client.host} asked for no calls for another ${Math.ceil(pauseMs / 1000)} s.`
          return { stage: 'llm', reason: 'overloaded', detail }
        }
        await sleep(pauseMs, call.signal)
      }
      const knewOfReasoning = this.client.reasons
      try {
        const reply = await this.#openOnce(call, share)
        const lackedRoom = 'reason' in reply && call.mayReason && this.client.reasons && !knewOfReasoning
        if (!lackedRoom) return reply
      } catch (error) {
        if (!(error instanceof LlmError)) throw error
        if (error.fault === 'context_overflow' && share > PROMPT_SHARE_MIN) share /= 2
        else if (error.retryAfterMs !== undefined) {
          this.#retryAtMs = this.#now() + error.retryAfterMs
          if (retried && !error.transient) throw error
          retried = true
        } else if (error.transient && !retried && this.#retries.tryRetry()) retried = true
        else throw error
      }
    }
  }

  async #openOnce<Prompt extends LlmPrompt>(
    call: Attempt<Prompt>,
    share: number,
  ): Promise<LlmReply<Prompt> | Degradation> {
    const { signal } = call
    const prompt = call.prompt(share)
    const usualTokens = call.outputTokens + (call.mayReason && this.client.reasons ? REASONING_TOKENS : 0)
    // The window has to hold the output too, so both shrink, and a huge `maxTokens` falls fastest.
    const wantedTokens = share === 1 ? usualTokens : Math.min(usualTokens, 1024 * share)
    const leaseMs = call.deadlineAtMs - this.#now() + this.#idleTimeoutMs
    const lease = this.inFlight.lease(prompt.tokens, wantedTokens, call.priority, leaseMs)
    if (lease === null) {
      const detail = `The LLM at ${this.client.host} has all the tokens in flight that it may (tokensInFlightMax).`
      return { stage: 'llm', reason: 'overloaded', detail }
    }
    const closing = new AbortController()
    const close = (): void => {
      closing.abort()
      lease.release()
    }
    try {
      const request = { ...call, messages: prompt.messages, outputTokens: lease.outputTokens }
      const rest = this.#visible(this.client.chat(request, AbortSignal.any([signal, closing.signal])), lease)
      const first = await rest.next()
      if (first.done) {
        const cause = first.value.finishReason === 'length' ? 'spent its tokens on reasoning' : 'sent no text'
        const detail = `The LLM at ${this.client.host} ${cause}.`
        close()
        return { stage: 'llm', reason: 'empty', detail }
      }
      const degraded: Degradation[] = []
      if (share < 1) {
        const detail = `The prompt and answer were cut to ${prompt.tokens} and ${lease.outputTokens} tokens to fit the LLM's window.`
        degraded.push({ stage: 'prompt', reason: 'context_overflow', detail })
      }
      if (lease.outputTokens < wantedTokens) {
        const detail = `The answer is limited to ${lease.outputTokens} tokens while the LLM is busy.`
        degraded.push({ stage: 'output', reason: 'overloaded', detail })
      }
      return { prompt, firstText: first.value, rest, degraded, close }
    } catch (error) {
      close()
      throw error
    }
  }

  async *#visible(
    chat: AsyncGenerator<string, ChatOutcome>,
    lease: TokenLease,
  ): AsyncGenerator<string, ChatOutcome> {
    const visible = new VisibleText()
    for (;;) {
      const next = await chat.next()
      const text = next.done ? visible.flush() : visible.push(next.value)
      this.client.reasons ||= visible.reasoned
      lease.renew(this.#idleTimeoutMs)
      if (text !== '') yield text
      if (next.done) return next.value
    }
  }
}
