const MEMORY_MS = 2000
/** However large a flood was, it is forgotten about a second after it ends. */
const SHARE_MAX = 1.5

/** How much work has lately been asked of some threads, refused work included. It tells a burst from overload. */
export class Demand {
  readonly #threads: number
  #share = 0
  #atMs = 0

  constructor(threads: number) {
    this.#threads = threads
  }

  /** Counts a request, and says whether more is now being asked than the threads can do. */
  exceedsSupplyWith(costMs: number, nowMs: number): boolean {
    const remembered = this.#share * Math.exp((this.#atMs - nowMs) / MEMORY_MS)
    this.#share = Math.min(SHARE_MAX, remembered + costMs / (this.#threads * MEMORY_MS))
    this.#atMs = nowMs
    return this.#share > 1
  }
}
