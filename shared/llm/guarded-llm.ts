import { CircuitBreaker } from '../resilience/circuit-breaker.ts'
import { LatencyWindow } from '../resilience/latency-window.ts'
import type { RetryBudget } from '../resilience/retry-budget.ts'
import type { Logger } from '../telemetry/logger.ts'
import type { Degradation } from '../wire/search.ts'
import { type ChatMessage, type ChatOutcome, type ChatRequest, LlmClient } from './llm-client.ts'
import { LlmError } from './llm-error.ts'
import type { LlmSettings } from './settings.ts'
import { type TokenLease, TokensInFlight } from './tokens-in-flight.ts'
import { VisibleText } from './visible-text.ts'

export interface LlmPrompt {
  messages: readonly ChatMessage[]
  tokens: number
}

export interface LlmCall<Prompt extends LlmPrompt> extends Omit<ChatRequest, 'messages'> {
  /** The prompt within a `share` of its usual budget. It is asked for less when the LLM's window is too small. */
  prompt(share: number): Prompt
  /** For the first token, on the clock that the LLM was given. */
  deadlineAtMs: number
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

/** A shorter wait says more about the caller's budget than about the LLM. */
const TELLING_WAIT_MS = 200
/** An LLM that missed short deadlines may still meet one that is this much longer. */
const PATIENCE_RATIO = 1.25
const PROMPT_SHARE_MIN = 1 / 8

/** One LLM behind its circuit breaker and its cap on tokens in flight. */
export class GuardedLlm {
  readonly client: LlmClient
  readonly breaker: CircuitBreaker
  readonly inFlight: TokensInFlight
  readonly firstTokenMs: LatencyWindow
  /** Judges calls with less time than the LLM usually needs, so that their misses shut out no others. */
  readonly #hurriedBreaker: CircuitBreaker
  readonly #missedMs: LatencyWindow
  readonly #idleTimeoutMs: number
  readonly #retries: RetryBudget
  readonly #log: Logger
  readonly #now: () => number
  #lastFault = 'failed'

  constructor(settings: LlmSettings, retries: RetryBudget, log: Logger, now: () => number) {
    this.client = new LlmClient(settings)
    this.breaker = new CircuitBreaker(now)
    this.#hurriedBreaker = new CircuitBreaker(now)
    this.inFlight = new TokensInFlight(settings.tokensInFlightMax, now)
    this.firstTokenMs = new LatencyWindow(now)
    this.#missedMs = new LatencyWindow(now)
    this.#idleTimeoutMs = settings.idleTimeoutMs
    this.#retries = retries
    this.#log = log
    this.#now = now
  }

  /** Resolves with a reply, or with why there is none. `signal` must abort by the deadline. */
  async open<Prompt extends LlmPrompt>(
    call: LlmCall<Prompt>,
    signal: AbortSignal,
  ): Promise<LlmReply<Prompt> | Degradation> {
    const { host } = this.client
    const startedAtMs = this.#now()
    const remainingMs = call.deadlineAtMs - startedAtMs
    const verdict = this.#breakerFor(remainingMs).begin(Number.POSITIVE_INFINITY)
    if (verdict === null && !this.#isPatient(remainingMs)) {
      const detail = `The LLM at ${host} is being left alone after repeated faults (${this.#lastFault}).`
      return { stage: 'llm', reason: 'circuit_open', detail }
    }
    try {
      const reply = await this.#openWithRetries(call, signal)
      if ('reason' in reply) return reply
      verdict?.succeeded()
      this.firstTokenMs.record(this.#now() - startedAtMs)
      return reply
    } catch (error) {
      if (error instanceof LlmError) {
        // One caller's oversized request says nothing about the server's health.
        if (error.fault !== 'context_overflow') verdict?.failed()
        this.#noteFault(error.fault)
        return { stage: 'llm', reason: error.fault, detail: error.message }
      }
      if (!signal.aborted) throw error
      const waitedMs = Math.round(this.#now() - startedAtMs)
      if (signal.reason === TOO_SLOW && waitedMs >= TELLING_WAIT_MS) {
        verdict?.failed()
        this.#missedMs.record(waitedMs)
        this.#noteFault('deadline')
      }
      const detail = `The LLM at ${host} sent no token within ${waitedMs} ms; a larger budgetMs waits longer.`
      return { stage: 'llm', reason: 'deadline', detail }
    }
  }

  #breakerFor(remainingMs: number): CircuitBreaker {
    const isHurried = remainingMs < (this.firstTokenMs.quantile(0.5) ?? 0)
    return isHurried && this.breaker.state === 'closed' ? this.#hurriedBreaker : this.breaker
  }

  #isPatient(remainingMs: number): boolean {
    return this.#lastFault === 'deadline' && remainingMs > PATIENCE_RATIO * (this.#missedMs.quantile(1) ?? 0)
  }

  #noteFault(fault: string): void {
    this.#lastFault = fault
    this.#log.warn({ llm: this.client.host, fault }, 'the LLM gave no answer')
  }

  async #openWithRetries<Prompt extends LlmPrompt>(
    call: LlmCall<Prompt>,
    signal: AbortSignal,
  ): Promise<LlmReply<Prompt> | Degradation> {
    let share = 1
    let retried = false
    for (;;) {
      try {
        return await this.#openOnce(call, share, signal)
      } catch (error) {
        if (!(error instanceof LlmError)) throw error
        if (error.fault === 'context_overflow' && share > PROMPT_SHARE_MIN) share /= 2
        else if (error.transient && !retried && this.#retries.tryRetry()) retried = true
        else throw error
      }
    }
  }

  async #openOnce<Prompt extends LlmPrompt>(
    call: LlmCall<Prompt>,
    share: number,
    signal: AbortSignal,
  ): Promise<LlmReply<Prompt> | Degradation> {
    const prompt = call.prompt(share)
    // The window has to hold the output too, so both shrink, and a huge `maxTokens` falls fastest.
    const wantedTokens = share === 1 ? call.outputTokens : Math.min(call.outputTokens, 1024 * share)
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
      lease.renew(this.#idleTimeoutMs)
      if (text !== '') yield text
      if (next.done) return next.value
    }
  }
}
