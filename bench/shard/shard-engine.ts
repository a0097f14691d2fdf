import { fileURLToPath } from 'node:url'
import type { Filter, Metadata, SearchEffort } from '../../shared/shard/index.ts'
import { startWorkerd, type Workerd } from '../../test/harness/inference/workerd.ts'
import { type Effort, type Engine, flatten, K, type SearchRun } from './engine.ts'

export interface Upserts {
  labels: number[]
  metadata?: Metadata[]
  texts?: string[]
}

export interface ShardSearch extends SearchEffort {
  filter?: Filter
  depth?: number
}

export interface Maintenance {
  slicesMs: number[]
}

const BATCH_VECTORS = 2000

/** Drives `shard-worker.ts`. */
export class ShardEngine implements Engine {
  readonly name = 'Nearside (workerd)'
  readonly #workerd: Workerd

  private constructor(workerd: Workerd) {
    this.#workerd = workerd
  }

  static async start(): Promise<ShardEngine> {
    return new ShardEngine(await startWorkerd(fileURLToPath(new URL('shard-worker.ts', import.meta.url))))
  }

  insert(first: number, vectors: Float32Array[]): Promise<number> {
    return this.upsert(vectors, { labels: vectors.map((_, index) => first + index) })
  }

  /** Returns the milliseconds taken. */
  async upsert(vectors: Float32Array[], { labels, metadata, texts }: Upserts): Promise<number> {
    let elapsedMs = 0
    for (let start = 0; start < vectors.length; start += BATCH_VECTORS) {
      const batch = <T>(items?: T[]): T[] | undefined => items?.slice(start, start + BATCH_VECTORS)
      await this.#workerd.call('/vectors', flatten(batch(vectors) ?? []))
      const upserts = { labels: batch(labels), metadata: batch(metadata), texts: batch(texts) }
      elapsedMs += await this.#workerd.call<number>('/upsert', upserts)
    }
    return elapsedMs
  }

  delete(labels: number[]): Promise<void> {
    return this.#workerd.call('/delete', labels)
  }

  /** Until nothing is left to do. */
  maintain(): Promise<Maintenance> {
    return this.#workerd.call('/maintain')
  }

  setQueries(queries: Float32Array[]): Promise<void> {
    return this.#workerd.call('/queries', flatten(queries))
  }

  effortAt(level: number): Effort {
    return { efSearch: 2 * K, margin: level / 1000 }
  }

  search(options: ShardSearch = {}): Promise<SearchRun> {
    return this.#workerd.call('/search', options)
  }

  /** Serializes the shard and loads it into a new memory. Returns the milliseconds that loading took. */
  async reload(): Promise<number> {
    await this.#workerd.call('/unload')
    return this.#workerd.call('/load')
  }

  async serialize(): Promise<Uint8Array> {
    const response = await fetch(new URL('/serialize', this.#workerd.url), {
      headers: { connection: 'close' },
    })
    return new Uint8Array(await response.arrayBuffer())
  }

  bytes(): Promise<number> {
    return this.#workerd.call('/bytes')
  }

  close(): Promise<void> {
    return this.#workerd.close()
  }
}
