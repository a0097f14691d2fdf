import { NearsideError } from '../../shared/base/errors.ts'
import { findingsOf } from '../../shared/shard/findings.ts'
import { fuse, toShardQuery } from '../../shared/shard/fusion.ts'
import { toLegRanks } from '../runtime/candidates.ts'
import type { Clock } from '../runtime/clock.ts'
import type { ModelAssets } from '../runtime/models/edge-model.ts'
import type { Freshness, Retriever, TenantIndex } from '../runtime/retriever.ts'
import type { SiteStore } from './site-store.ts'

/** A site follows no log, so it is never behind one. */
const CURRENT = { stalenessMs: null, stale: false }

const NO_DOCUMENTS: TenantIndex = {
  model: null,
  search: async () => ({ ...CURRENT, candidates: [], ranks: [], revision: 'empty', cold: false }),
  read: async (ranges) => ranges.map(() => []),
}

/** Finds documents in the shard that was built into the Worker's assets. It belongs to one request. */
export class StaticRetriever implements Retriever {
  readonly #store: SiteStore
  readonly #assets: ModelAssets
  readonly #clock: Clock

  constructor(store: SiteStore, assets: ModelAssets, clock: Clock) {
    this.#store = store
    this.#assets = assets
    this.#clock = clock
  }

  async open(tenant: string, { writeToken }: Freshness): Promise<TenantIndex> {
    const { manifest, isLoaded } = this.#store
    if (writeToken !== undefined) {
      throw new NearsideError('invalid_write_token', 'A built site takes no writes; leave out "writeToken".')
    }
    if (tenant !== manifest.tenant) return NO_DOCUMENTS
    const shard = await this.#store.shard(this.#assets, this.#clock)
    const { model, revision, synonyms } = manifest
    const summary = { ...CURRENT, revision, cold: !isLoaded }
    return {
      model,
      synonyms,
      read: (ranges) => this.#store.ranges(this.#assets, ranges),
      search: async ({ explain, knownRevision, ...query }) => {
        if (knownRevision === revision) return { ...summary, candidates: null }
        const found = [shard.search(toShardQuery(query))]
        const hits = fuse(found, query)
        const candidates = await this.#store.candidates(this.#assets, hits)
        return {
          ...summary,
          ...findingsOf(found),
          candidates,
          ranks: explain ? hits.map(toLegRanks) : undefined,
        }
      },
    }
  }

  async warm(): Promise<void> {
    await this.#store.shard(this.#assets, this.#clock)
  }
}
