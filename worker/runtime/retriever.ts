import type { ChunkRange } from '../../shared/answer/neighbours.ts'
import type { ModelIdentity } from '../../shared/model/model.ts'
import type { Findings } from '../../shared/shard/findings.ts'
import type { FusedQuery } from '../../shared/shard/fusion.ts'
import type { TenantAnswerSettings } from '../../shared/wire/answer.ts'
import type { Candidate, Synonyms } from '../../shared/wire/search.ts'

/** How current a result must be, and how long the caller will wait for that. */
export interface Freshness {
  writeToken?: string
  maxStalenessMs?: number
  /** Bounds the wait for a write, and for staleness to fall. */
  waitMs: number
  /** Bounds the wait for a shard that is still loading. */
  coldWaitMs: number
}

/** Its vector is from the model that `TenantIndex` names, and its filter includes the token's. */
export interface RetrievalQuery extends FusedQuery {
  explain?: boolean
  /** A `Retrieval.revision` whose result the caller holds. If it is still current, no search runs. */
  knownRevision?: string
}

/** A candidate's rank, from 1, and raw score in each leg that found it. */
export interface LegRanks {
  id: string
  vector?: { rank: number; score: number }
  keyword?: { rank: number; score: number }
}

export interface Retrieval extends Partial<Findings> {
  /** Best first, or null when `knownRevision` is still current. */
  candidates: Candidate[] | null
  /** Changes whenever the searched documents do, so it belongs in every cache key. */
  revision: string
  stalenessMs: number | null
  /** Whether the replica has lost touch with the core. */
  stale: boolean
  /** Whether a shard had to be loaded first. */
  cold: boolean
  /** How many hits are not among the candidates, because their documents changed before their text was read. */
  leftOut?: number
  /** Present with `explain`. */
  ranks?: LegRanks[]
}

/** A tenant's documents in this region. It belongs to one request. */
export interface TenantIndex {
  /** What queries must be embedded with, or null when the tenant has no documents. */
  readonly model: ModelIdentity | null
  /** What the tenant has set for its answers. */
  readonly answer?: TenantAnswerSettings
  readonly synonyms?: Synonyms
  /** Throws `not_caught_up` when the freshness cannot be had in time. */
  search(query: RetrievalQuery, freshness: Freshness): Promise<Retrieval>
  /** For each range its chunks, with a score of 0; none for an unknown document. No filter is applied. */
  read(ranges: readonly ChunkRange[], freshness: Freshness): Promise<Candidate[][]>
}

/** Where the edge finds documents: replicas that follow the core, or a static shard. */
export interface Retriever {
  /** Throws `wrong_region`, `invalid_write_token`, `not_caught_up` or `unavailable`. */
  open(tenant: string, freshness: Freshness): Promise<TenantIndex>
  /** Resolves once searches can be served, stale or not, with the pinned tenants loaded. */
  warm(): Promise<void>
}
