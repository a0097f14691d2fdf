import { LRUCache } from 'lru-cache'
import type { Counter } from '../../../shared/base/metrics.ts'
import type { Clock } from '../../runtime/clock.ts'

const ENTRY_OVERHEAD_BYTES = 256

export interface ByteCacheOptions<Value> {
  name: string
  /** 0 turns the cache off. */
  bytesMax: number
  ttlMs: number
  clock: Clock
  lookups: Counter
  sizeOf?: (value: Value) => number
}

/** A least-recently-used cache bounded in bytes and in age. Values are shared: never change one. */
export class ByteCache<Value extends object> {
  readonly #entries: LRUCache<string, Value> | undefined
  readonly #options: ByteCacheOptions<Value>

  constructor(options: ByteCacheOptions<Value>) {
    const { bytesMax, ttlMs, clock, sizeOf = (value: Value) => 2 * JSON.stringify(value).length } = options
    this.#options = options
    if (bytesMax === 0) return
    this.#entries = new LRUCache({
      maxSize: bytesMax,
      maxEntrySize: Math.ceil(bytesMax / 8),
      sizeCalculation: (value, key) => ENTRY_OVERHEAD_BYTES + 2 * key.length + sizeOf(value),
      ttl: ttlMs,
      // Any other resolution starts a timer, which would belong to one request and die with it.
      ttlResolution: 0,
      perf: clock,
    })
  }

  get bytes(): number {
    return this.#entries?.calculatedSize ?? 0
  }

  /** An absent key stands for a request that may not use caches. */
  get(key: string | undefined): Value | undefined {
    if (key === undefined || this.#entries === undefined) return undefined
    const value = this.#entries.get(key)
    this.#options.lookups.add({ cache: this.#options.name, outcome: value === undefined ? 'miss' : 'hit' })
    return value
  }

  set(key: string | undefined, value: Value): void {
    if (key !== undefined) this.#entries?.set(key, value)
  }

  dropExpired(): void {
    this.#entries?.purgeStale()
  }
}
