import { ENGLISH } from './keyword/languages.ts'
import type { LegHit, Legs, ShardHits, ShardQuery } from './query.ts'

export interface FusionOptions {
  topK: number
  /** A hard limit. Without one, a document gives way to others past half of the list, if there are others. */
  maxPerDocument?: number
  /** Skips that many of the list. */
  offset?: number
  /** The list is made in pages of this size, by default `topK`. Slices of it agree only if this does. */
  pageSize?: number
  /** Set when the embedder reads only English. For another language, keywords then decide. */
  readsOnlyEnglish?: boolean
}

/** A chunk's rank, from 1, and raw score in one leg. */
export interface LegPlace {
  rank: number
  score: number
}

export interface FusedHit {
  documentId: string
  chunk: number
  score: number
  vector?: LegPlace
  keyword?: LegPlace
}

export type FusedQuery = Omit<ShardQuery, 'depth' | 'furtherDepth' | 'maxPerDocument'> & FusionOptions

const LEG_DEPTH_MIN = 100
const LEG_CAP_MIN = 10
/** How far a list can be paged. */
export const RESULTS_MAX = 1000

/**
 * What a full keyword match adds, in spreads of the cosines. Above 1, an exact identifier that the embedder
 * missed passes the embedder's favourite. `docs/benchmarks/retrieval.md` has the measurements.
 */
const KEYWORD_WEIGHT = 2

const UNREAD_COSINE_WEIGHT = 0.01

/** When the cosines are all alike, as with very few chunks, keywords should still count. */
const COSINE_SPREAD_MIN = 0.05

/** Hits to take from each leg: enough that a chunk high in one leg usually has a score in the other. */
export function legDepth(topK: number): number {
  return Math.max(LEG_DEPTH_MIN, 2 * topK)
}

/** What to ask every shard, so that `fuse` can make the list that the options describe. */
export function toShardQuery(query: FusedQuery): ShardQuery {
  const {
    vector,
    text,
    prefix,
    synonyms,
    spellcheck,
    facets,
    facetFloors,
    filter,
    topK,
    offset = 0,
    pageSize = topK,
    maxPerDocument,
  } = query
  const depth = legDepth(pageSize)
  // The legs may prefer different chunks of a document, so they are capped as loosely as still fills the list.
  const loosest = Math.floor((depth * (maxPerDocument ?? pageSize)) / pageSize)
  const legCap = Math.min(Math.max(pageSize, LEG_CAP_MIN), loosest)
  const furtherDepth = offset + topK > pageSize ? RESULTS_MAX : undefined
  return {
    vector,
    text,
    prefix,
    synonyms,
    spellcheck,
    facets,
    facetFloors,
    filter,
    depth,
    furtherDepth,
    maxPerDocument: legCap,
  }
}

/**
 * Makes one list, best first, of any number of shards' hits. A single leg keeps its raw scores. A deeper search would
 * order the first hits a little differently, so what it adds only ever follows them.
 */
export function fuse(hits: readonly ShardHits[], options: FusionOptions): FusedHit[] {
  const { topK, offset = 0, pageSize = topK, maxPerDocument, readsOnlyEnglish } = options
  const isUnread = readsOnlyEnglish === true && hits.some(({ language = ENGLISH }) => language !== ENGLISH)
  const list: FusedHit[] = []
  const fillFrom = (ranked: FusedHit[]): void => {
    for (let rest = ranked; rest.length > 0 && list.length < offset + topK; ) {
      const page =
        maxPerDocument === undefined
          ? spreadOverDocuments(rest, pageSize)
          : withinCap(list, rest, maxPerDocument)
      list.push(...page)
      rest =
        maxPerDocument === undefined && list.length < offset + topK
          ? rest.filter((hit) => !page.includes(hit))
          : []
    }
  }
  fillFrom(rank(hits, legDepth(pageSize), isUnread))
  const further = list.length < offset + topK ? hits.flatMap((shard) => shard.further ?? []) : []
  if (further.length > 0) {
    const listed = new Set(list.map(({ documentId, chunk }) => `${chunk} ${documentId}`))
    fillFrom(
      rank(further, RESULTS_MAX, isUnread).filter(
        ({ documentId, chunk }) => !listed.has(`${chunk} ${documentId}`),
      ),
    )
  }
  return list.slice(offset, offset + topK)
}

function rank(shards: readonly Legs[], depth: number, isUnread: boolean): FusedHit[] {
  // Cut to one shard's depth, so that the result does not depend on the number of shards.
  const gather = (leg: keyof Legs): LegHit[] =>
    ([] as LegHit[])
      .concat(...shards.map((shard) => shard[leg]))
      .sort(bestFirst)
      .slice(0, depth)
  const legs = { vector: gather('vector'), keyword: gather('keyword') }
  const ranked = joinLegs(legs)
  if (isUnread) leanOnKeywords(ranked)
  else if (legs.vector.length > 0 && legs.keyword.length > 0) blendScores(ranked, legs, depth)
  return ranked.sort(bestFirst)
}

/** The cosines of text that the model cannot read only break ties, and are kept from later stages. */
function leanOnKeywords(hits: FusedHit[]): void {
  for (const hit of hits) {
    hit.score = (hit.keyword?.score ?? 0) + UNREAD_COSINE_WEIGHT * (hit.vector?.score ?? 0)
    hit.vector = undefined
  }
}

function joinLegs({ vector, keyword }: Legs): FusedHit[] {
  const hits: FusedHit[] = []
  const byDocument = new Map<string, FusedHit[]>()
  for (const { documentId, chunk, score } of vector) {
    const hit = { documentId, chunk, score, vector: { rank: hits.length + 1, score }, keyword: undefined }
    hits.push(hit)
    const siblings = byDocument.get(documentId)
    if (siblings) siblings.push(hit)
    else byDocument.set(documentId, [hit])
  }
  keyword.forEach(({ documentId, chunk, score }, index) => {
    const place = { rank: index + 1, score }
    const known = byDocument.get(documentId)?.find((hit) => hit.chunk === chunk)
    if (known) known.keyword = place
    else hits.push({ documentId, chunk, score, vector: undefined, keyword: place })
  })
  return hits
}

function bestFirst(a: LegHit, b: LegHit): number {
  if (a.score !== b.score) return b.score - a.score
  if (a.documentId !== b.documentId) return a.documentId < b.documentId ? -1 : 1
  return a.chunk - b.chunk
}

/**
 * The cosine plus a bonus for keywords. The bonus is in units of the cosines' spread, since models differ in that.
 * It is not scaled to the best keyword hit: when that matches one word in five, the embedder should decide.
 */
function blendScores(hits: FusedHit[], { vector, keyword }: Legs, depth: number): void {
  const cosineFloor = vector[vector.length - 1].score
  const cosineSpread = Math.max(COSINE_SPREAD_MIN, vector[0].score - cosineFloor)
  // A chunk that missed a full list scored between nothing and the list's last.
  const unlisted = keyword.length < depth ? 0 : keyword[depth - 1].score / 2
  for (const hit of hits) {
    const bonus = KEYWORD_WEIGHT * cosineSpread * (hit.keyword?.score ?? unlisted)
    hit.score = (hit.vector?.score ?? cosineFloor) + bonus
  }
}

/** The hits of `ranked` that keep each document within `max`, counting those already `taken`. */
function withinCap(taken: readonly FusedHit[], ranked: readonly FusedHit[], max: number): FusedHit[] {
  const counts = new Map<string, number>()
  const countOf = ({ documentId }: FusedHit): number => {
    const count = (counts.get(documentId) ?? 0) + 1
    counts.set(documentId, count)
    return count
  }
  taken.forEach(countOf)
  return ranked.filter((hit) => countOf(hit) <= max)
}

/** One page, of which no document takes more than half if there are others. */
function spreadOverDocuments(ranked: FusedHit[], size: number): FusedHit[] {
  const chosen = withinCap([], ranked, Math.max(2, Math.ceil(size / 2))).slice(0, size)
  const passedOver = chosen.length < size ? ranked.filter((hit) => !chosen.includes(hit)) : []
  return [...chosen, ...passedOver.slice(0, size - chosen.length)].sort(bestFirst)
}
