import { loadShardKernel } from '../../node/shard-kernel.ts'
import type { ModelIdentity } from '../../shared/model/model.ts'
import { Shard, type ShardDocument } from '../../shared/shard/shard.ts'
import { quantize } from '../../shared/shard/sq8.ts'
import type { SearchEffort } from '../../shared/shard/vector-search.ts'
import type { Filter, Metadata } from '../../shared/wire/filter.ts'
import { recall, TwinShard } from './twin.ts'

export const THROUGH_GRAPH = { strategy: 'graph' } as const

export function modelOf(dimension: number): ModelIdentity {
  return { name: 'test-model', fingerprint: 'ab'.repeat(32), pooling: 'mean', dimension }
}

export function documentOf(id: string, vectors: Float32Array[], metadata: Metadata = {}, text = '') {
  return { id, metadata, chunks: vectors.map((vector) => ({ vector: quantize(vector), text })) }
}

export function settle(shard: Shard): void {
  while (shard.maintain());
}

/** A shard and its twin, written to together. */
export class ShardPair {
  readonly kernel = loadShardKernel()
  readonly twin = new TwinShard()
  shard: Shard

  constructor(dimension: number) {
    this.shard = Shard.create(this.kernel, modelOf(dimension))
  }

  upsert(document: ShardDocument): void {
    this.shard.upsert(document)
    this.twin.upsert(document)
  }

  put(id: string | number, vector: Float32Array, metadata: Metadata = {}): void {
    this.upsert(documentOf(String(id), [vector], metadata))
  }

  delete(id: string | number): void {
    this.shard.delete(String(id))
    this.twin.delete(String(id))
  }

  async reload(): Promise<void> {
    const loaded = await Shard.load(this.kernel, this.shard.serialize(), this.shard.model)
    this.shard.dispose()
    this.shard = loaded
  }

  /** Mean recall@10 of the graph, with no help from a scan unless it finds too few. */
  recall(queries: Float32Array[], { filter, ...effort }: SearchEffort & { filter?: Filter } = {}): number {
    const recalls = queries.map((vector) => {
      const query = { vector, filter, depth: 10 }
      return recall(this.shard.search(query, { ...THROUGH_GRAPH, ...effort }).vector, this.twin.search(query))
    })
    return recalls.reduce((sum, value) => sum + value) / recalls.length
  }
}

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index))
}
