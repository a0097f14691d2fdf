import { LRUCache } from 'lru-cache'
import type { ChunkRange } from '../../shared/answer/neighbours.ts'
import { assert, NearsideError } from '../../shared/base/errors.ts'
import {
  decodePage,
  pageFileName,
  pageOf,
  passageIn,
  type Run,
  SITES_FOLDER,
  type SiteManifest,
  shardFileName,
} from '../../shared/replication/site-format.ts'
import type { FusedHit } from '../../shared/shard/fusion.ts'
import type { ShardKernel } from '../../shared/shard/memory-pool.ts'
import { Shard } from '../../shared/shard/shard.ts'
import type { Candidate } from '../../shared/wire/search.ts'
import { type ChunkHit, toCandidate } from '../runtime/candidates.ts'
import { type Clock, LATE, within } from '../runtime/clock.ts'
import { isolateBudget } from '../runtime/isolate-budget.ts'
import type { ModelAssets } from '../runtime/models/edge-model.ts'

const PAGE_CACHE_BYTES_MAX = 6 * 1024 * 1024
/** Parsed text takes up to two bytes a character. */
const HEAP_BYTES_PER_STORED_BYTE = 2
/** `waitUntil` keeps a load alive for 30 s after its request. One older than this has been dropped. */
const LOAD_MS_MAX = 45_000
const RECHECK_MS = 1000

/** A built site in one isolate: the whole shard, and the pages of text that were read last. */
export class SiteStore {
  readonly manifest: SiteManifest
  readonly #kernel: ShardKernel
  readonly #pages = new LRUCache<number, Run[]>({ maxSize: PAGE_CACHE_BYTES_MAX })
  #shard: Shard | undefined
  #load: { done: Promise<Shard>; startedAtMs: number } | undefined

  constructor(manifest: SiteManifest, kernel: ShardKernel) {
    this.manifest = manifest
    this.#kernel = kernel
  }

  get isLoaded(): boolean {
    return this.#shard !== undefined
  }

  /** The first request loads the shard. Others wait for it, and take over if that request dies. */
  async shard(assets: ModelAssets, clock: Clock): Promise<Shard> {
    while (this.#shard === undefined) {
      if (this.#load === undefined || clock.now() - this.#load.startedAtMs >= LOAD_MS_MAX) {
        this.#load = { done: this.#loadShard(assets), startedAtMs: clock.now() }
      }
      const shard = await within(clock, RECHECK_MS, this.#load.done)
      if (shard !== LATE) return shard
    }
    return this.#shard
  }

  candidates(assets: ModelAssets, hits: readonly FusedHit[]): Promise<Candidate[]> {
    const read = this.#reader(assets)
    return Promise.all(
      hits.map(async (hit) => {
        const candidate = await read(hit)
        assert(candidate, "a site's pages hold every chunk of its shard")
        return candidate
      }),
    )
  }

  ranges(assets: ModelAssets, ranges: readonly ChunkRange[]): Promise<Candidate[][]> {
    const read = this.#reader(assets)
    return Promise.all(
      ranges.map(async ({ documentId, from, to }) => {
        const chunks: Candidate[] = []
        for (let chunk = from; chunk < to; chunk += 1) {
          const candidate = await read({ documentId, chunk })
          if (candidate === undefined) break
          chunks.push(candidate)
        }
        return chunks
      }),
    )
  }

  /** A fetch belongs to its request, so only finished pages are shared with other requests. */
  #reader(assets: ModelAssets): (hit: ChunkHit) => Promise<Candidate | undefined> {
    const reads = new Map<number, Promise<Run[]>>()
    return async (hit) => {
      const page = pageOf(hit.documentId, hit.chunk, this.manifest.pages)
      const read = reads.get(page) ?? this.#page(assets, page)
      reads.set(page, read)
      const passage = passageIn(await read, hit.documentId, hit.chunk)
      return passage && toCandidate(hit, passage.fields, passage.chunk)
    }
  }

  async #loadShard(assets: ModelAssets): Promise<Shard> {
    try {
      const shard = await Shard.load(this.#kernel, this.#shardBytes(assets), this.manifest.model)
      isolateBudget.reserve('site', shard.bytes + PAGE_CACHE_BYTES_MAX)
      this.#shard = shard
      return shard
    } finally {
      this.#load = undefined
    }
  }

  async *#shardBytes(assets: ModelAssets): AsyncGenerator<Uint8Array> {
    for (let index = 0; index < this.manifest.shardFiles; index++) {
      yield* (await this.#fetch(assets, shardFileName(index))).body ?? []
    }
  }

  async #page(assets: ModelAssets, page: number): Promise<Run[]> {
    const known = this.#pages.get(page)
    if (known !== undefined) return known
    const bytes = new Uint8Array(await (await this.#fetch(assets, pageFileName(page))).arrayBuffer())
    const runs = await decodePage(bytes)
    this.#pages.set(page, runs, { size: HEAP_BYTES_PER_STORED_BYTE * bytes.length })
    return runs
  }

  async #fetch(assets: ModelAssets, name: string): Promise<Response> {
    // The assets binding ignores the host. The revision stays out of errors: it is the files' only address.
    const response = await assets.fetch(
      `https://assets.invalid/${SITES_FOLDER}/${this.manifest.revision}/${name}`,
    )
    if (response.ok) return response
    await response.body?.cancel()
    throw response.status === 404
      ? new NearsideError('corrupt_data', `The site's assets lack ${name}. Build and deploy it again.`)
      : new NearsideError('unavailable', `The site's assets answered ${response.status} for ${name}.`)
  }
}
