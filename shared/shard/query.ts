import type { Filter } from '../wire/filter.ts'
import type { Facets } from '../wire/search.ts'
import type { UnknownWord } from './keyword/typos.ts'

/** What a shard is asked. A leg runs when its input is present. */
export interface ShardQuery {
  /** Unit length. */
  vector?: Float32Array
  text?: string
  /** Whether the last word of `text` may be unfinished. */
  prefix?: boolean
  /** Other ways to say parts of `text`, which the keyword leg looks for too. */
  synonyms?: string[]
  /** Words of `text`, in lower case, for which to suggest others if the shard lacks them. */
  spellcheck?: string[]
  /** Metadata fields whose values are to be counted. */
  facets?: string[]
  /** With these, facets count only each leg's hits that score at least so much. */
  facetFloors?: Record<'vector' | 'keyword', number>
  /** Already validated. */
  filter?: Filter
  /** Hits wanted from each leg. */
  depth: number
  /** The depth of a second search, for the pages that the first cannot fill. */
  furtherDepth?: number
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
export interface Legs {
  vector: LegHit[]
  keyword: LegHit[]
}

export interface ShardHits extends Legs {
  further?: Legs
  /** The query's, where it has text. */
  language?: string
  unknownWords?: UnknownWord[]
  facets?: Facets
}
