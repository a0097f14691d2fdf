import { EFFORT_TOKENS_MAX } from '../shared/answer/rerank/rerank.ts'
import { LatencyWindow } from '../shared/base/resilience/latency-window.ts'
import type { CrossEncoder, PairScore } from '../shared/model/model.ts'
import { PRIORITIES, type Priority } from '../shared/wire/search.ts'

export interface RerankJob {
  tenant: string
  priority: Priority
  /** On the queue's clock. */
  deadlineAtMs: number
  signal: AbortSignal
}

/** Where one request's time went. */
export interface Timings {
  queueWaitMs: number
  computeMs: number
}

/** `deadline`: it could not be done in time even alone. */
export type Refusal = 'overloaded' | 'deadline'

interface Entry {
  tenant: string
  rank: number
  /** The deadline, put back by the work that the same tenant has ahead, so that a flood queues behind itself. */
  dueAtMs: number
  /** The most that it may still read. */
  tokens: number
  /** Starts each of its pairs that wait for a thread. */
  waiting: Array<() => Promise<void>>
}

/** After this long a measure of speed is forgotten, so a stall cannot keep reranks refused. */
const SPEED_KEPT_MS = 1500
const WARM_UP_QUERY = 'How long does a kettle take to boil?'
const WARM_UP_PASSAGE =
  'A full kettle boils in about four minutes, and sooner once it has been descaled. '.repeat(3)

/**
 * Shares a cross-encoder's threads, pair by pair: by priority, then earliest deadline. A request is admitted only
 * if the work ahead of it and its own fit before its deadline. So it gets a whole rerank or, at once, none.
 */
export class RerankQueue {
  readonly model: CrossEncoder
  readonly #requestsMax: number
  readonly #now: () => number
  /** Most urgent first. */
  readonly #entries: Entry[] = []
  readonly #recentMsPerToken: LatencyWindow
  #idleMsPerToken = 0.5
  #busyThreads = 0

  constructor(model: CrossEncoder, requestsMax: number, now: () => number) {
    this.model = model
    this.#requestsMax = requestsMax
    this.#now = now
    this.#recentMsPerToken = new LatencyWindow(now, SPEED_KEPT_MS)
  }

  get length(): number {
    return this.#entries.length
  }

  get msPerToken(): number {
    return this.#recentMsPerToken.quantile(0.5) ?? this.#idleMsPerToken
  }

  /** How long all that is here could take. */
  get backlogMs(): number {
    return this.#msFor(this.#entries)
  }

  msToRead(tokens: number): number {
    return (tokens * this.msPerToken) / this.model.concurrency
  }

  /** Runs every thread, and takes the measure of speed that stands when there is no recent one. */
  async warm(): Promise<void> {
    const rounds: number[] = []
    while (rounds.length < 3) {
      const startedAtMs = this.#now()
      const threads = Array.from({ length: this.model.concurrency }, () =>
        this.model.score(WARM_UP_QUERY, [WARM_UP_PASSAGE]),
      )
      const [[{ tokens }]] = await Promise.all(threads)
      rounds.push((this.#now() - startedAtMs) / tokens)
    }
    this.#idleMsPerToken = Math.min(...rounds)
  }

  /** Lends `work` the model, for at most `tokens`, and a signal that aborts at the deadline. */
  async run<Result extends object>(
    job: RerankJob,
    tokens: number,
    timings: Timings,
    work: (model: CrossEncoder, stop: AbortSignal) => Promise<Result>,
  ): Promise<Result | Refusal> {
    const entry = this.#admit(job, tokens)
    if (typeof entry === 'string') return entry
    const over = new AbortController()
    const timer = setTimeout(() => over.abort(), job.deadlineAtMs - this.#now())
    const stop = AbortSignal.any([job.signal, over.signal])
    const stopped = new Promise<never>((_, reject) =>
      stop.addEventListener('abort', () => reject(stop.reason)),
    )
    stopped.catch(() => {})
    const score: CrossEncoder['score'] = (query, passages) =>
      Promise.race([
        stopped,
        Promise.all(passages.map((passage) => this.#score(entry, query, passage, timings))),
      ])
    try {
      stop.throwIfAborted()
      const { name, tokenizer, pairTokensMax, concurrency } = this.model
      return await work({ name, tokenizer, pairTokensMax, concurrency, score }, stop)
    } finally {
      clearTimeout(timer)
      this.#entries.splice(this.#entries.indexOf(entry), 1)
    }
  }

  #admit({ tenant, priority, deadlineAtMs }: RerankJob, tokens: number): Entry | Refusal {
    // A default rerank reads one window after another, so more threads hardly shorten it.
    const ownMs = Math.max(this.msToRead(tokens), Math.min(tokens, EFFORT_TOKENS_MAX) * this.msPerToken)
    const spareMs = deadlineAtMs - this.#now() - ownMs
    if (spareMs < 0) return 'deadline'
    const rank = PRIORITIES.indexOf(priority)
    const own = this.#entries.filter((other) => other.tenant === tenant && other.rank === rank)
    const entry: Entry = { tenant, rank, tokens, dueAtMs: deadlineAtMs + this.#msFor(own), waiting: [] }
    const ahead = this.#entries.filter((other) => (other.rank - rank || other.dueAtMs - entry.dueAtMs) <= 0)
    if (ahead.length >= this.#requestsMax || this.#msFor(ahead) > spareMs) return 'overloaded'
    this.#entries.splice(ahead.length, 0, entry)
    return entry
  }

  #msFor(entries: readonly Entry[]): number {
    return this.msToRead(entries.reduce((total, { tokens }) => total + tokens, 0))
  }

  #score(entry: Entry, query: string, passage: string, timings: Timings): Promise<PairScore> {
    const askedAtMs = this.#now()
    return new Promise((resolve, reject) => {
      entry.waiting.push(async () => {
        const startedAtMs = this.#now()
        if (timings.computeMs === 0) timings.queueWaitMs ||= startedAtMs - askedAtMs
        try {
          const [score] = await this.model.score(query, [passage])
          const ms = this.#now() - startedAtMs
          timings.computeMs += ms
          entry.tokens = Math.max(0, entry.tokens - score.tokens)
          this.#recentMsPerToken.record(ms / Math.max(1, score.tokens))
          resolve(score)
        } catch (error) {
          reject(error)
        }
      })
      this.#dispatch()
    })
  }

  #dispatch(): void {
    while (this.#busyThreads < this.model.concurrency) {
      const start = this.#entries.find(({ waiting }) => waiting.length > 0)?.waiting.shift()
      if (start === undefined) return
      this.#busyThreads += 1
      // The thread is freed a tick later, so that the same request can ask for it again first.
      void start().then(() =>
        setImmediate(() => {
          this.#busyThreads -= 1
          this.#dispatch()
        }),
      )
    }
  }
}
