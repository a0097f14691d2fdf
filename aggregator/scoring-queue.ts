import { setMaxListeners } from 'node:events'
import type { PairScore } from '../shared/model/model.ts'
import { PRIORITIES, type Priority } from '../shared/wire/search.ts'
import { Demand } from './demand.ts'

export interface Claim {
  tenant: string
  priority: Priority
  /** On the queue's clock. */
  deadlineAtMs: number
  /** The compute that the request is expected to need. */
  costMs: number
}

/** One request's place in the queue, from its admission until `release`. */
export interface Ticket {
  /** Time spent with work ready and no thread to run it. */
  readonly waitedMs: number
  /** Runs `slice` when a thread is free and no more urgent request wants it. */
  run(slice: () => Promise<PairScore[]>, costMs: number, signal: AbortSignal): Promise<PairScore[]>
  release(): void
}

interface Entry extends Claim {
  rank: number
  /** The deadline, put back by the work that the same tenant has ahead, so a flood queues behind itself. */
  dueAtMs: number
  /** Slices that wait for a thread. */
  ready: Set<() => void>
  /** Slices that it may still run ahead of its equals in priority. */
  earlySlices: number
  running: number
  waitedMs: number
  waitingSinceMs: number | null
}

/** Unless it is part of a flood, a request may wait this share of its time even if that cuts its rerank. */
const SHORT_WAIT_SHARE = 0.25
/** With fewer, there is nothing to compare. */
const EARLY_SLICES = 2

const precedes = (a: Entry, b: Entry): boolean => (a.rank - b.rank || a.dueAtMs - b.dueAtMs) <= 0

/**
 * Shares the cross-encoder's threads: by priority, then earliest deadline. Work runs in short slices, so a
 * long rerank never holds up an urgent one. The queue is bounded in estimated time and in requests.
 */
export class ScoringQueue {
  readonly #threads: number
  readonly #requestsMax: number
  readonly #now: () => number
  /** Most urgent first. */
  readonly #entries: Entry[] = []
  readonly #demand: Demand
  #busyThreads = 0

  constructor(threads: number, requestsMax: number, now: () => number) {
    this.#threads = threads
    this.#requestsMax = requestsMax
    this.#now = now
    this.#demand = new Demand(threads)
  }

  get length(): number {
    return this.#entries.length
  }

  /** How long a new request of normal priority, with `withinMs` to spend, would wait. */
  backlogMs(withinMs: number): number {
    const dueAtMs = this.#now() + withinMs
    return this.#waitMs(
      this.#entries.filter(
        (entry) => entry.priority === 'high' || (entry.priority === 'normal' && entry.dueAtMs <= dueAtMs),
      ),
    )
  }

  /**
   * A request that would mostly wait is refused at once under overload: better some whole reranks than all
   * cut. In a mere burst it has its first slices early instead, since those decide the most.
   */
  admit(claim: Claim): Ticket | null {
    const own = this.#entries.filter(
      ({ tenant, deadlineAtMs }) => tenant === claim.tenant && deadlineAtMs <= claim.deadlineAtMs,
    )
    const entry: Entry = {
      ...claim,
      rank: PRIORITIES.indexOf(claim.priority),
      dueAtMs: claim.deadlineAtMs + this.#waitMs(own),
      ready: new Set(),
      earlySlices: 0,
      running: 0,
      waitedMs: 0,
      waitingSinceMs: null,
    }
    const ahead = this.#entries.filter((other) => precedes(other, entry))
    const waitMs = this.#waitMs(ahead)
    const timeMs = Math.max(0, claim.deadlineAtMs - this.#now())
    const spareMs = claim.priority === 'low' ? 0 : timeMs - claim.costMs
    // The last places are kept for high priority.
    const places = Math.ceil(this.#requestsMax * [1, 0.9, 0.5][entry.rank])
    const isOverloaded = this.#demand.exceedsSupplyWith(
      Math.min(claim.costMs, timeMs * this.#threads),
      this.#now(),
    )
    if (this.length >= places) return null
    const isFlooding = isOverloaded && own.length > 0 && claim.priority !== 'high'
    if (isFlooding && waitMs > Math.max(0, spareMs)) return null
    if (waitMs > Math.max(spareMs, timeMs * SHORT_WAIT_SHARE)) {
      if (isOverloaded || claim.priority === 'low') return null
      entry.earlySlices = EARLY_SLICES
    }
    this.#entries.splice(ahead.length, 0, entry)
    return {
      get waitedMs() {
        return entry.waitedMs
      },
      run: (slice, costMs, signal) => this.#run(entry, slice, costMs, signal),
      release: () => {
        const at = this.#entries.indexOf(entry)
        if (at !== -1) this.#entries.splice(at, 1)
      },
    }
  }

  #waitMs(ahead: readonly Entry[]): number {
    if (ahead.length < this.#threads && this.#busyThreads < this.#threads) return 0
    return ahead.reduce((total, { costMs }) => total + costMs, 0) / this.#threads
  }

  /** Rejects as soon as `signal` aborts. A slice that has begun keeps its thread until it really ends. */
  #run(
    entry: Entry,
    slice: () => Promise<PairScore[]>,
    costMs: number,
    signal: AbortSignal,
  ): Promise<PairScore[]> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted()
      const abandon = (): void => {
        entry.ready.delete(start)
        this.#clockWait(entry)
        reject(signal.reason)
      }
      const start = async (): Promise<void> => {
        try {
          resolve(await slice())
        } catch (error) {
          reject(error)
        }
        signal.removeEventListener('abort', abandon)
        // A request may need more than was expected, and is never free while it is still here.
        entry.costMs = Math.max(entry.costMs - costMs, costMs / 2)
        entry.running -= 1
        this.#clockWait(entry)
        // The thread is given away a turn later, once this request has had the chance to ask for it again.
        setImmediate(() => {
          this.#busyThreads -= 1
          this.#dispatch()
        })
      }
      setMaxListeners(0, signal)
      signal.addEventListener('abort', abandon, { once: true })
      entry.ready.add(start)
      this.#clockWait(entry)
      this.#dispatch()
    })
  }

  #dispatch(): void {
    while (this.#busyThreads < this.#threads) {
      const waiting = this.#entries.filter(({ ready }) => ready.size > 0)
      if (waiting.length === 0) return
      const entry =
        waiting.find(({ rank, earlySlices }) => earlySlices > 0 && rank === waiting[0].rank) ?? waiting[0]
      const [start] = entry.ready
      this.#busyThreads += 1
      entry.ready.delete(start)
      entry.earlySlices = Math.max(0, entry.earlySlices - 1)
      entry.running += 1
      this.#clockWait(entry)
      start()
    }
  }

  #clockWait(entry: Entry): void {
    const nowMs = this.#now()
    entry.waitedMs += nowMs - (entry.waitingSinceMs ?? nowMs)
    entry.waitingSinceMs = entry.ready.size > 0 && entry.running === 0 ? nowMs : null
  }
}
