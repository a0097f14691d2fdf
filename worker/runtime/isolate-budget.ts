/** Something in memory that can be dropped, and loaded again from disk. */
export interface Evictable {
  readonly bytes: number
  /** False while it is pinned or being written. */
  readonly evictable: boolean
  evict(): void
}

/**
 * One byte budget for everything that the Worker and its Durable Objects hold, since they may
 * share an isolate and its 128 MB. Local workerd enforces no limit, so we do the accounting.
 */
export class IsolateBudget {
  bytesMax = Number.POSITIVE_INFINITY
  evictions = 0
  readonly #reserved = new Map<string, number>()
  /** Least recently used first. */
  readonly #held = new Set<Evictable>()

  get usedBytes(): number {
    let total = 0
    for (const bytes of this.#reserved.values()) total += bytes
    for (const item of this.#held) total += item.bytes
    return total
  }

  /** Counts memory that cannot be evicted, such as a model, and evicts shards to make room for it. */
  reserve(name: string, bytes: number): void {
    const grew = bytes > (this.#reserved.get(name) ?? 0)
    this.#reserved.set(name, bytes)
    if (grew) this.makeRoom(0)
  }

  release(name: string): void {
    this.#reserved.delete(name)
  }

  /** Counts `item`, as the most recently used. */
  touch(item: Evictable): void {
    this.#held.delete(item)
    this.#held.add(item)
  }

  forget(item: Evictable): void {
    this.#held.delete(item)
  }

  /** Evicts until `bytes` more would fit, sparing `keep`, and says whether they do. */
  makeRoom(bytes: number, keep?: Evictable): boolean {
    let excess = this.usedBytes + bytes - this.bytesMax
    for (const item of this.#held) {
      if (excess <= 0) break
      if (item === keep || !item.evictable) continue
      excess -= item.bytes
      this.#held.delete(item)
      item.evict()
      this.evictions += 1
    }
    return excess <= 0
  }
}

export const isolateBudget = new IsolateBudget()
