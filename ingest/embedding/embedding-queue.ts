import type { Embedder } from '../../shared/model/model.ts'

// A tenant that has had this much since it last had nothing waiting is loading in bulk: about a second of one core.
const BULK_CHARS = 64 * 1024
// Bulk loads get one call in this many while small writes wait, so that they never stop.
const BULK_TURN_EVERY = 4

interface Wanted {
  text: string
  signal: AbortSignal
  resolve(vector: Float32Array): void
  reject(error: unknown): void
}

interface Backlog {
  waiting: Wanted[]
  servedChars: number
}

/** Shares one model among tenants. They take turns, and those with a small write go before those with a bulk load. */
export class EmbeddingQueue {
  readonly #embedder: Pick<Embedder, 'embed' | 'concurrency'>
  readonly #textsPerCall: number
  /** By tenant, in the order of their turns. */
  readonly #backlogs = new Map<string, Backlog>()
  #running = 0
  #turns = 0

  /** A call is never interrupted, so `textsPerCall` should be 1 unless the model gains from batches. */
  constructor(embedder: Pick<Embedder, 'embed' | 'concurrency'>, textsPerCall: number) {
    this.#embedder = embedder
    this.#textsPerCall = textsPerCall
  }

  embed(tenant: string, text: string, signal: AbortSignal): Promise<Float32Array> {
    const backlog = this.#backlogs.get(tenant) ?? { waiting: [], servedChars: 0 }
    this.#backlogs.set(tenant, backlog)
    // Not at once, so that the caller's other texts can share the call.
    if (backlog.waiting.length === 0) queueMicrotask(() => this.#dispatch())
    return new Promise((resolve, reject) => backlog.waiting.push({ text, signal, resolve, reject }))
  }

  #dispatch(): void {
    while (this.#running < this.#embedder.concurrency && this.#backlogs.size > 0) {
      const batch = this.#takeTurn()
      if (batch.length > 0) void this.#run(batch)
    }
  }

  #takeTurn(): Wanted[] {
    const isBulkTurn = ++this.#turns % BULK_TURN_EVERY === 0
    const all = [...this.#backlogs]
    const [tenant, backlog] =
      all.find(([, { servedChars }]) => servedChars >= BULK_CHARS === isBulkTurn) ?? all[0]
    const live = backlog.waiting.findIndex(({ signal }) => !signal.aborted)
    for (const { signal, reject } of backlog.waiting.splice(0, live < 0 ? Infinity : live))
      reject(signal.reason)
    const batch = backlog.waiting.splice(0, this.#textsPerCall)
    for (const { text } of batch) backlog.servedChars += text.length
    this.#backlogs.delete(tenant)
    if (backlog.waiting.length > 0) this.#backlogs.set(tenant, backlog)
    return batch
  }

  async #run(batch: Wanted[]): Promise<void> {
    this.#running += 1
    try {
      const texts = batch.map(({ text }) => text)
      const embeddings = await this.#embedder.embed(texts, 'passage')
      for (const [at, { resolve }] of batch.entries()) resolve(embeddings[at].vector)
    } catch (error) {
      for (const { reject } of batch) reject(error)
    } finally {
      this.#running -= 1
      this.#dispatch()
    }
  }
}
