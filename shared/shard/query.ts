import type { Filter } from '../wire/filter.ts'

/** What a shard is asked. A leg runs when its input is present. */
export interface ShardQuery {
  /** Unit length. */
  vector?: Float32Array
  text?: string
  /** Whether the last word of `text` may be unfinished. */
  prefix?: boolean
  /** Already validated. */
  filter?: Filter
  /** Hits wanted from each leg. */
  depth: number
  /** The most chunks of one document that a leg returns; others take the freed places. */
  maxPerDocument?: number
}

/** A chunk with its raw score from one leg: a cosine, or BM25 as a share of a full match's. */
export interface LegHit {
  documentId: string
  /** The chunk's place in its document, from 0. */
  chunk: number
  score: number
}

/** Each leg's hits, best first. They stay raw so that several shards' hits can be fused once. */
export interface ShardHits {
  vector: LegHit[]
  keyword: LegHit[]
}
