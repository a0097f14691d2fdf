import shardModule from '../../dist/wasm/shard.wasm'
import { NearsideError } from '../../shared/base/errors.ts'
import type { ModelIdentity } from '../../shared/model/model.ts'
import { EntryApplier } from '../../shared/replication/entry-applier.ts'
import { decodeEntry } from '../../shared/replication/log-entry.ts'
import { ShardKernel } from '../../shared/shard/memory-pool.ts'
import { Shard } from '../../shared/shard/shard.ts'
import { type Evictable, isolateBudget } from '../runtime/isolate-budget.ts'
import type { CopyState, LocalCopy } from './local-copy.ts'

// Shards that are being written cannot be evicted, but that is soon over.
const ROOM_WAIT_MS = 2000
const ROOM_POLL_MS = 10

const kernel = new ShardKernel(shardModule)

/** By object id. The runtime drops an idle object without notice, and its next instance adopts what it left. */
const loadedShards = new Map<string, LoadedShard>()

export function pause(): Promise<void> {
  return scheduler.wait(0)
}

/** A shard's engine in memory, counted in the isolate's budget. It holds no I/O, so any object may evict it. */
export class LoadedShard implements Evictable {
  /** The checksum of the last entry applied; undefined while the engine is being changed. */
  checksum: string | null | undefined
  /** Where the upgrade of an earlier release's keywords has yet to go. Undefined until that is looked into. */
  outdated: Array<{ documentId: string; from: number }> | undefined
  readonly #objectId: string
  readonly #pinned: boolean
  #applier: EntryApplier | null = null
  #bytes: number
  #users = 0

  private constructor(objectId: string, pinned: boolean, expectedBytes: number) {
    this.#objectId = objectId
    this.#pinned = pinned
    this.#bytes = expectedBytes
  }

  /** What an earlier instance of the object left in memory, if that matches its disk. */
  static adopt(objectId: string, state: CopyState | null): LoadedShard | null {
    const left = loadedShards.get(objectId)
    if (left === undefined) return null
    left.#users = 0
    if (state !== null && left.checksum === state.cursor.checksum) return left
    left.evict()
    return null
  }

  static async load(
    objectId: string,
    copy: LocalCopy,
    state: CopyState,
    { model, pinned }: { model: ModelIdentity; pinned: boolean },
  ): Promise<LoadedShard> {
    const giveUpAtMs = Date.now() + ROOM_WAIT_MS
    // Past the wait it loads all the same: a shard larger than the budget is better served than not.
    const couldFit = state.engineBytes < isolateBudget.bytesMax
    while (
      !isolateBudget.makeRoom(state.engineBytes) &&
      couldFit &&
      hasBusyShard() &&
      Date.now() < giveUpAtMs
    ) {
      await scheduler.wait(ROOM_POLL_MS)
    }
    const loaded = new LoadedShard(objectId, pinned, state.engineBytes)
    loadedShards.set(objectId, loaded)
    isolateBudget.touch(loaded)
    try {
      await loaded.use(() => loaded.#restore(copy, state, model))
      return loaded
    } catch (error) {
      loaded.evict()
      throw error
    }
  }

  get bytes(): number {
    return this.#bytes
  }

  get inUse(): boolean {
    return this.#users > 0
  }

  get evictable(): boolean {
    return !this.#pinned && !this.inUse
  }

  get evicted(): boolean {
    return loadedShards.get(this.#objectId) !== this
  }

  get applier(): EntryApplier {
    if (this.#applier === null) throw new NearsideError('unavailable', 'The shard was unloaded; try again.')
    return this.#applier
  }

  /** Keeps the engine in memory while `work` runs, then accounts for its new size. */
  async use<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#users += 1
    try {
      return await work()
    } finally {
      this.#users -= 1
      const before = this.#bytes
      this.#bytes = this.#applier?.shard.bytes ?? 0
      if (this.#bytes > before) isolateBudget.makeRoom(0, this)
      if (kernel.idleBytes > 0) kernel.trim(Math.max(0, isolateBudget.bytesMax - isolateBudget.usedBytes))
    }
  }

  evict(): void {
    if (this.evicted) return
    loadedShards.delete(this.#objectId)
    isolateBudget.forget(this)
    this.#applier?.shard.dispose()
    this.#applier = null
  }

  async #restore(copy: LocalCopy, state: CopyState, model: ModelIdentity): Promise<void> {
    async function* checkpoint(): AsyncGenerator<Uint8Array> {
      let parts = 0
      for (const bytes of copy.blobs('checkpoint')) {
        yield bytes
        // Other tenants' searches go on while a large shard loads.
        if (++parts % 8 === 0) await pause()
      }
    }
    const empty = state.checkpoint.first === state.checkpoint.next
    const applier = new EntryApplier(
      empty ? Shard.create(kernel, model) : await Shard.load(kernel, checkpoint(), model),
    )
    this.#applier = applier
    let slices = 0
    const seldom = async (): Promise<void> => (++slices % 4 === 0 ? pause() : undefined)
    for (const bytes of copy.blobs('journal')) {
      const commit = await applier.stage(await decodeEntry(bytes), seldom)
      commit()
    }
    this.checksum = state.cursor.checksum
  }
}

function hasBusyShard(): boolean {
  for (const loaded of loadedShards.values()) if (loaded.inUse) return true
  return false
}
