import type { GraphKernel } from './graph-kernel.ts'

const PAGE_BYTES = 65_536

/** Whoever has its image in the shared instance, and must save it before another uses that. */
export interface Guest {
  leave(shared: GraphKernel): void
}

export function memoryBytes(instance: GraphKernel): number {
  return instance.memory.buffer.byteLength
}

export function growMemory(instance: GraphKernel, bytes: number): void {
  const missing = bytes - memoryBytes(instance)
  if (missing > 0) instance.memory.grow(Math.ceil(missing / PAGE_BYTES))
}

/**
 * The compiled kernel and the WASM memories that run it. Keep one per isolate. The garbage collector frees
 * a dropped memory late, so the memory of a disposed shard waits here for the next one.
 */
export class ShardKernel {
  readonly #module: WebAssembly.Module
  /** Smallest first. */
  #idle: GraphKernel[] = []
  #shared: GraphKernel | undefined
  #guest: Guest | undefined

  constructor(module: WebAssembly.Module) {
    this.#module = module
  }

  /** Memory that no shard uses, and that `trim` can give up. */
  get idleBytes(): number {
    return this.#idle.reduce((total, instance) => total + memoryBytes(instance), 0)
  }

  /** Drops idle memories, smallest first: a large one is the most harmful to allocate twice. */
  trim(idleBytesMax: number): void {
    let excess = this.idleBytes - idleBytesMax
    while (excess > 0 && this.#idle.length > 0) excess -= memoryBytes(this.#idle.shift() as GraphKernel)
  }

  /** @internal The instance that all small graphs take turns in. */
  get shared(): GraphKernel {
    this.#shared ??= this.#instantiate()
    return this.#shared
  }

  /** @internal Hands the shared instance to `guest`. Returns whether it had it already. */
  admit(guest: Guest): boolean {
    if (this.#guest === guest) return true
    this.#guest?.leave(this.shared)
    this.#guest = guest
    return false
  }

  /** @internal */
  dismiss(guest: Guest): void {
    if (this.#guest === guest) this.#guest = undefined
  }

  /** @internal An idle memory that holds `bytes` already, unless the graph would waste a third of it. */
  takeFitting(bytes: number): GraphKernel | undefined {
    const index = this.#idle.findIndex((instance) => memoryBytes(instance) >= bytes)
    if (index < 0 || memoryBytes(this.#idle[index]) > 1.5 * bytes + PAGE_BYTES) return undefined
    return this.#idle.splice(index, 1)[0]
  }

  /** @internal A memory of at least `bytes`: one that fits, else the largest that can grow to fit. */
  take(bytes: number): GraphKernel {
    const instance = this.takeFitting(bytes) ?? this.#takeSmaller(bytes) ?? this.#instantiate()
    growMemory(instance, bytes)
    return instance
  }

  /** @internal */
  release(instance: GraphKernel): void {
    this.#idle.push(instance)
    this.#idle.sort((a, b) => memoryBytes(a) - memoryBytes(b))
  }

  #takeSmaller(bytes: number): GraphKernel | undefined {
    const index = this.#idle.findLastIndex((instance) => memoryBytes(instance) < bytes)
    return index < 0 ? undefined : this.#idle.splice(index, 1)[0]
  }

  #instantiate(): GraphKernel {
    return new WebAssembly.Instance(this.#module).exports as unknown as GraphKernel
  }
}
