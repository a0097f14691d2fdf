import type { ChatRequest, LlmClient } from './llm-client.ts'

/** Only frees the socket of a server that will never answer. No model takes this long to load. */
const WAIT_MS_MAX = 10 * 60_000
/** An LLM that sent a token this recently is loaded. */
const WARM_FOR_MS = 10_000

const REQUEST: ChatRequest = {
  messages: [{ role: 'user', content: 'Hello' }],
  outputTokens: 1,
  tenant: '',
  priority: 'low',
}

/** Asks for one token, and stays until it comes: Ollama stops loading a model when its client leaves. */
export class WarmUp {
  readonly #client: LlmClient
  readonly #now: () => number
  #call: AbortController | undefined
  /** Kept by time, because a Worker drops a call without running its `finally`. */
  #idleAtMs = Number.NEGATIVE_INFINITY
  #coldAtMs = Number.NEGATIVE_INFINITY

  constructor(client: LlmClient, now: () => number) {
    this.#client = client
    this.#now = now
  }

  get running(): boolean {
    return this.#now() < this.#idleAtMs
  }

  noteToken(): void {
    this.#coldAtMs = this.#now() + WARM_FOR_MS
  }

  /** Does nothing if the model is warm, or being warmed. Never rejects. */
  async run(): Promise<void> {
    if (this.running || this.#now() < this.#coldAtMs) return
    this.#call = new AbortController()
    this.#idleAtMs = this.#now() + WAIT_MS_MAX
    try {
      const signal = AbortSignal.any([this.#call.signal, AbortSignal.timeout(WAIT_MS_MAX)])
      for await (const _ of this.#client.chat(REQUEST, signal));
      this.noteToken()
    } catch {
      // The next question meets the same fault, and reports it.
    } finally {
      this.#idleAtMs = Number.NEGATIVE_INFINITY
    }
  }

  stop(): void {
    this.#call?.abort()
  }
}
