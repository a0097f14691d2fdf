import { NearsideError } from '../../shared/base/errors.ts'

/** Callers keep about `concurrency` calls in flight, so a queue this long means that one has lost count. */
const WAITING_CALLS_MAX = 4096

interface Call {
  startNext(): Promise<void>
  hasMore(): boolean
  fail(reason: unknown): void
}

/**
 * Runs the items of many calls, at most `concurrency` at a time. Calls take turns item by item, so a short
 * call never waits for the whole of a long one.
 */
export class FairScheduler {
  readonly concurrency: number
  /** Calls with items yet to start, in the order of their turns. */
  readonly #waiting = new Set<Call>()
  #running = 0

  constructor(concurrency: number) {
    this.concurrency = concurrency
  }

  /** Rejects at once on an abort or the first failure. Items under way finish, and the rest never start. */
  async map<Item, Result>(
    items: readonly Item[],
    work: (item: Item) => Promise<Result>,
    signal?: AbortSignal,
  ): Promise<Result[]> {
    signal?.throwIfAborted()
    if (items.length === 0) return []
    if (this.#waiting.size >= WAITING_CALLS_MAX) {
      throw new NearsideError('overloaded', `${WAITING_CALLS_MAX} calls are already waiting for the model.`, {
        retryAfterMs: 1000,
      })
    }
    let onAbort = (): void => {}
    return new Promise<Result[]>((resolve, reject) => {
      const results = new Array<Result>(items.length)
      let started = 0
      let finished = 0
      const call: Call = {
        startNext: async () => {
          const index = started++
          results[index] = await work(items[index])
          if (++finished === items.length) resolve(results)
        },
        hasMore: () => started < items.length,
        fail: (reason) => {
          this.#waiting.delete(call)
          reject(reason)
        },
      }
      onAbort = () => call.fail(signal?.reason)
      signal?.addEventListener('abort', onAbort)
      this.#waiting.add(call)
      this.#dispatch()
    }).finally(() => signal?.removeEventListener('abort', onAbort))
  }

  #dispatch(): void {
    // A set's iterator also visits what is added while it runs, so this goes round until the slots are full.
    for (const call of this.#waiting) {
      if (this.#running >= this.concurrency) return
      this.#running++
      this.#waiting.delete(call)
      const item = call.startNext()
      if (call.hasMore()) this.#waiting.add(call)
      item.catch(call.fail).finally(() => {
        this.#running--
        this.#dispatch()
      })
    }
  }
}
