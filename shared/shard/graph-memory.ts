import { NearsideError } from '../base/errors.ts'
import type { GraphKernel } from './graph-kernel.ts'
import { type Guest, growMemory, memoryBytes, type ShardKernel } from './memory-pool.ts'

/** Swapping an image of this size takes a few microseconds. At 384 dimensions it holds 480 vectors. */
const PARKED_BYTES_MAX = 256 * 1024

/** WASM addresses 4 GiB. This leaves room for the scratch, and keeps the kernel's arithmetic in range. */
const GRAPH_BYTES_MAX = 3.75 * 2 ** 30
const NODE_OVERHEAD_BYTES = 168

/**
 * Where one graph lives. A WASM memory grows in steps of 64 KiB and needs scratch, which 500 tiny tenants
 * cannot each afford. So a small graph is parked in a plain array of its exact size, and is copied into
 * a shared instance for use. A larger one has an instance of its own.
 */
export class GraphMemory implements Guest {
  readonly #pool: ShardKernel
  readonly #dimension: number
  #own: GraphKernel | undefined
  #parked: Uint8Array
  #neededBytes: number

  constructor(pool: ShardKernel, dimension: number) {
    this.#pool = pool
    this.#dimension = dimension
    this.#parked = new Uint8Array(pool.shared.imageBytesFor(dimension, 0))
    this.#neededBytes = pool.shared.bytesFor(dimension, 0)
    this.open().create(dimension)
  }

  get bytes(): number {
    return this.#own ? memoryBytes(this.#own) : this.#parked.length
  }

  /** The instance that holds this graph. It is valid until another graph is opened, or this one grows. */
  open(): GraphKernel {
    if (this.#own) return this.#own
    const { shared } = this.#pool
    if (!this.#pool.admit(this)) {
      growMemory(shared, this.#neededBytes)
      new Uint8Array(shared.memory.buffer).set(this.#parked)
    }
    return shared
  }

  leave(shared: GraphKernel): void {
    this.#parked.set(new Uint8Array(shared.memory.buffer, 0, this.#parked.length))
  }

  grow(capacity: number): void {
    if (capacity * (this.#dimension + NODE_OVERHEAD_BYTES) > GRAPH_BYTES_MAX) {
      const detail = `${capacity} vectors of ${this.#dimension} dimensions exceed one shard's 4 GiB; use more shards.`
      throw new NearsideError('tenant_full', detail)
    }
    const current = this.open()
    const bytes = current.bytesFor(this.#dimension, capacity) >>> 0
    const imageBytes = current.imageBytesFor(this.#dimension, capacity) >>> 0
    if (this.#own) {
      const roomier = bytes > memoryBytes(current) ? this.#pool.takeFitting(bytes) : undefined
      if (roomier) this.#moveTo(roomier, current)
    } else if (imageBytes > PARKED_BYTES_MAX) {
      this.#moveTo(this.#pool.take(bytes), current)
    } else {
      this.#parked = new Uint8Array(imageBytes)
    }
    const instance = this.#own ?? current
    growMemory(instance, bytes)
    instance.grow(capacity)
    this.#neededBytes = bytes
  }

  release(): void {
    if (this.#own) this.#pool.release(this.#own)
    this.#pool.dismiss(this)
    this.#own = undefined
    this.#parked = new Uint8Array(0)
  }

  #moveTo(target: GraphKernel, current: GraphKernel): void {
    const imageBytes = current.imageBytesFor(this.#dimension, current.capacity()) >>> 0
    new Uint8Array(target.memory.buffer).set(new Uint8Array(current.memory.buffer, 0, imageBytes))
    this.release()
    this.#own = target
  }
}
