import { NearsideError } from '../base/errors.ts'
import type { ChunkHit, DocumentCap } from './best-hits.ts'
import { type FrameReader, uint32Bytes } from './frames.ts'
import { type GraphKernel, NONE } from './graph-kernel.ts'
import { GraphMemory } from './graph-memory.ts'
import type { ShardKernel } from './memory-pool.ts'
import { emptySlots, NO_SLOTS, withSlot } from './slot-array.ts'
import type { Sq8Vector } from './sq8.ts'
import { findHits, type SearchEffort } from './vector-search.ts'

export interface VectorQuery {
  vector: Float32Array
  depth: number
  perDocument?: DocumentCap
  /** Calls `allow` once with each revealed slot that may be returned. Without it, all may. */
  filter?: (allow: (slot: number) => void) => void
}

/** Components multiplied in one slice of a sweep: about 2 ms, whatever the dimension. */
const SLICE_COMPONENTS = 10_000_000
/** Stored batches, of 32 KiB, that one slice of a shrink copies. */
const SLICE_BATCHES = 64
/** Once this share of the nodes is dead, each insertion pays for a slice of the sweep. */
const DEAD_SHARE_MAX = 1 / 24
/** A sweep visits every node however few are dead, so one that can wait starts only at this share. */
const DEAD_SHARE_MIN = 1 / 256
/** Growing moves only the columns, some 20 bytes a node, so small steps are cheap. */
const GROWTH_SHARE = 1 / 128
/** A WASM memory cannot shrink. Below this use of its capacity, the graph moves to a smaller one. */
const USED_SHARE_MIN = 0.45

/** An HNSW graph of SQ8 vectors, addressed by chunk slot. A slot may be reused as soon as it is removed. */
export class VectorIndex {
  readonly #pool: ShardKernel
  readonly #dimension: number
  #memory: GraphMemory
  #nodeBySlot = NO_SLOTS
  #hiddenSlots = new Set<number>()
  /** A smaller copy under construction. Any write abandons it. */
  #shrink: { copy: VectorIndex; batches: Iterator<Uint8Array> } | undefined

  constructor(pool: ShardKernel, dimension: number) {
    this.#pool = pool
    this.#dimension = dimension
    this.#memory = new GraphMemory(pool, dimension)
  }

  /** Reads what `serialize` wrote, a batch at a time, straight into a memory of the final size. */
  static async load(pool: ShardKernel, dimension: number, reader: FrameReader): Promise<VectorIndex> {
    const [nodeCount, blockCount, slotEnd] = await reader.readUint32s(3)
    const index = new VectorIndex(pool, dimension)
    try {
      index.#reserve(nodeCount, blockCount, slotEnd)
      // One buffer serves every batch: garbage as large as the graph would double the peak.
      let buffer = new Uint8Array(0)
      while (index.#memory.open().nodeCount() < nodeCount) {
        const [byteCount] = await reader.readUint32s(1)
        if (buffer.length < byteCount) buffer = new Uint8Array(byteCount + (byteCount >> 3))
        const batch = buffer.subarray(0, byteCount)
        await reader.readInto(batch)
        index.#readBatch(batch)
      }
      return index
    } catch (error) {
      index.dispose()
      throw error
    }
  }

  get bytes(): number {
    return this.#memory.bytes + this.#nodeBySlot.byteLength + (this.#shrink?.copy.bytes ?? 0)
  }

  /** Links a vector into the graph. No search returns it until it is revealed. */
  add(slot: number, { codes, scale }: Sq8Vector): void {
    this.#checkDimension(codes.length)
    if (!(scale >= 0 && Number.isFinite(Math.fround(scale)))) {
      throw new NearsideError(
        'invalid_request',
        `A vector's scale is ${scale}; make vectors with quantize().`,
      )
    }
    this.#abandonShrink()
    let kernel = this.#memory.open()
    if (kernel.deadCount() > kernel.nodeCount() * DEAD_SHARE_MAX) this.#sweepSlice(kernel)
    const capacity = kernel.capacity()
    if (kernel.nodeCount() === capacity) {
      this.#memory.grow(capacity + Math.ceil(capacity * GROWTH_SHARE) + 3)
      kernel = this.#memory.open()
    }
    this.#nodeBySlot = withSlot(this.#nodeBySlot, slot)
    new Int8Array(kernel.memory.buffer).set(codes, kernel.transferAddress() >>> 0)
    this.#nodeBySlot[slot] = kernel.insert(slot, scale)
    this.#hiddenSlots.add(slot)
  }

  reveal(slot: number): void {
    this.#abandonShrink()
    this.#memory.open().reveal(this.#nodeBySlot[slot])
    this.#hiddenSlots.delete(slot)
  }

  remove(slot: number): void {
    this.#abandonShrink()
    const node = this.#nodeBySlot[slot]
    const heir = this.#memory.open().remove(node)
    if (heir !== NONE) this.#nodeBySlot[heir] = node
    this.#nodeBySlot[slot] = NONE
    this.#hiddenSlots.delete(slot)
  }

  search(
    { vector, depth, perDocument, filter }: VectorQuery,
    { efSearch, margin, strategy }: SearchEffort,
  ): ChunkHit[] {
    this.#checkDimension(vector.length)
    for (let index = 0; index < vector.length; index++) {
      if (Number.isFinite(vector[index])) continue
      throw new NearsideError(
        'invalid_request',
        `The query vector holds ${vector[index]}; it must be finite.`,
      )
    }
    const kernel = this.#memory.open()
    const matchCount = filter
      ? this.#allowOnly(kernel, filter)
      : kernel.nodeCount() - kernel.deadCount() - this.#hiddenSlots.size
    new Float32Array(kernel.memory.buffer, kernel.transferAddress() >>> 0, vector.length).set(vector)
    kernel.setQuery()
    return findHits(kernel, {
      depth,
      perDocument,
      filtered: filter !== undefined,
      matchCount,
      efSearch,
      margin,
      strategy,
    })
  }

  /** One slice of repair, or else of shrinking. Returns whether there was any to do. */
  maintain(thorough: boolean): boolean {
    const kernel = this.#memory.open()
    const sparse = isSparse(kernel)
    const deadAllowed = thorough || sparse ? 0 : kernel.nodeCount() * DEAD_SHARE_MIN
    if (kernel.deadCount() > deadAllowed) this.#sweepSlice(kernel)
    else if (sparse) this.#shrinkSlice()
    else return false
    return true
  }

  *serialize(): Generator<Uint8Array> {
    const kernel = this.#memory.open()
    yield uint32Bytes(kernel.nodeCount(), kernel.blockCount(), this.#slotEnd())
    for (const batch of this.#batches()) {
      yield uint32Bytes(batch.length)
      yield batch
    }
  }

  dispose(): void {
    this.#abandonShrink()
    this.#memory.release()
    this.#nodeBySlot = NO_SLOTS
  }

  #checkDimension(dimension: number): void {
    if (dimension === this.#dimension) return
    const detail = `A vector has ${dimension} dimensions, but this shard's model has ${this.#dimension}.`
    throw new NearsideError('model_mismatch', detail)
  }

  #allowOnly(kernel: GraphKernel, filter: NonNullable<VectorQuery['filter']>): number {
    const nodeBySlot = this.#nodeBySlot
    const allowed = new Uint8Array(kernel.memory.buffer, kernel.clearAllowed() >>> 0)
    let count = 0
    filter((slot) => {
      allowed[nodeBySlot[slot]] = 1
      count += 1
    })
    return count
  }

  #sweepSlice(kernel: GraphKernel): void {
    kernel.sweep(SLICE_COMPONENTS / Math.max(this.#dimension, 256))
  }

  #slotEnd(): number {
    return this.#nodeBySlot.findLastIndex((node) => node !== NONE) + 1
  }

  #reserve(nodeCount: number, blockCount: number, slotEnd: number): void {
    this.#memory.grow(this.#pool.shared.capacityFor(nodeCount, blockCount))
    this.#nodeBySlot = emptySlots(slotEnd)
  }

  /** Each batch is a copy, because a search may use the transfer buffer before the next is asked for. */
  *#batches(): Generator<Uint8Array> {
    this.#memory.open().startWriting()
    for (let from = 0; from !== NONE; ) {
      const kernel = this.#memory.open()
      from = kernel.writeNodes(from)
      const address = kernel.transferAddress() >>> 0
      const [byteCount] = new Uint32Array(kernel.memory.buffer, address, 1)
      if (byteCount > 0) yield new Uint8Array(kernel.memory.buffer, address + 4, byteCount).slice()
    }
  }

  #readBatch(batch: Uint8Array): void {
    const kernel = this.#memory.open()
    const first = kernel.nodeCount()
    new Uint8Array(kernel.memory.buffer).set(batch, kernel.transferAddress() >>> 0)
    kernel.readNodes(batch.length)
    for (let node = first, end = kernel.nodeCount(); node < end; node++) {
      const slot = kernel.labelOf(node)
      if (slot !== NONE) this.#nodeBySlot[slot] = node
    }
  }

  #shrinkSlice(): void {
    if (!this.#shrink) {
      const copy = new VectorIndex(this.#pool, this.#dimension)
      const kernel = this.#memory.open()
      copy.#reserve(kernel.nodeCount(), kernel.blockCount(), this.#slotEnd())
      this.#shrink = { copy, batches: this.#batches() }
    }
    const { copy, batches } = this.#shrink
    for (let count = 0; count < SLICE_BATCHES; count++) {
      const batch = batches.next()
      if (batch.done) {
        this.#memory.release()
        this.#memory = copy.#memory
        this.#nodeBySlot = copy.#nodeBySlot
        this.#shrink = undefined
        return
      }
      copy.#readBatch(batch.value)
    }
  }

  #abandonShrink(): void {
    this.#shrink?.copy.dispose()
    this.#shrink = undefined
  }
}

/** Whether a copy would be much smaller. A copy never is sparse itself, so shrinking ends. */
function isSparse(kernel: GraphKernel): boolean {
  const limit = kernel.capacity() * USED_SHARE_MIN - 8
  return kernel.nodeCount() < limit && kernel.capacityFor(kernel.nodeCount(), kernel.blockCount()) < limit
}
