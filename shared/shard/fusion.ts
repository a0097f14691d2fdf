import type { LegHit, ShardHits, ShardQuery } from './query.ts'

export interface FusionOptions {
  topK: number
  /** A hard limit. Without one, a document gives way to others past half of the list, if there are others. */
  maxPerDocument?: number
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

export type FusedQuery = Omit<ShardQuery, 'depth' | 'maxPerDocument'> & FusionOptions

const LEG_DEPTH_MIN = 100
const LEG_CAP_MIN = 10

/**
 * What a full keyword match adds, in spreads of the cosines. Above 1, an exact identifier that the embedder
 * missed passes the embedder's favourite. `docs/benchmarks/retrieval.md` has the measurements.
 */
const KEYWORD_WEIGHT = 2

/** When the cosines are all alike, as with very few chunks, keywords should still count. */
const COSINE_SPREAD_MIN = 0.05

/** Hits to take from each leg: enough that a chunk high in one leg usually has a score in the other. */
export function legDepth(topK: number): number {
  return Math.max(LEG_DEPTH_MIN, 2 * topK)
}

/** What to ask every shard, so that `fuse` can make the list that the options describe. */
export function toShardQuery({ vector, text, prefix, filter, topK, maxPerDocument }: FusedQuery): ShardQuery {
  const depth = legDepth(topK)
  // The legs may prefer different chunks of a document, so they are capped as loosely as still fills the list.
  const loosest = Math.floor((depth * (maxPerDocument ?? topK)) / topK)
  const legCap = Math.min(Math.max(topK, LEG_CAP_MIN), loosest)
  return { vector, text, prefix, filter, depth, maxPerDocument: legCap }
}

/** Makes one list, best first, of any number of shards' hits. A single leg keeps its raw scores. */
export function fuse(hits: readonly ShardHits[], options: FusionOptions): FusedHit[] {
  // Cut to one shard's depth, so that the result does not depend on the number of shards.
  const gather = (leg: keyof ShardHits): LegHit[] =>
    ([] as LegHit[])
      .concat(...hits.map((shard) => shard[leg]))
      .sort(bestFirst)
      .slice(0, legDepth(options.topK))
  const legs = { vector: gather('vector'), keyword: gather('keyword') }

  const ranked = joinLegs(legs)
  if (legs.vector.length > 0 && legs.keyword.length > 0) blendScores(ranked, legs, legDepth(options.topK))
  return spreadOverDocuments(ranked.sort(bestFirst), options)
}

function joinLegs({ vector, keyword }: ShardHits): FusedHit[] {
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
function blendScores(hits: FusedHit[], { vector, keyword }: ShardHits, depth: number): void {
  const cosineFloor = vector[vector.length - 1].score
  const cosineSpread = Math.max(COSINE_SPREAD_MIN, vector[0].score - cosineFloor)
  // A chunk that missed a full list scored between nothing and the list's last.
  const unlisted = keyword.length < depth ? 0 : keyword[depth - 1].score / 2
  for (const hit of hits) {
    const bonus = KEYWORD_WEIGHT * cosineSpread * (hit.keyword?.score ?? unlisted)
    hit.score = (hit.vector?.score ?? cosineFloor) + bonus
  }
}

function spreadOverDocuments(ranked: FusedHit[], { topK, maxPerDocument }: FusionOptions): FusedHit[] {
  const share = maxPerDocument ?? Math.max(2, Math.ceil(topK / 2))
  const taken = new Map<string, number>()
  const chosen: FusedHit[] = []
  const passedOver: FusedHit[] = []
  for (const hit of ranked) {
    if (chosen.length === topK) break
    const count = (taken.get(hit.documentId) ?? 0) + 1
    taken.set(hit.documentId, count)
    if (count <= share) chosen.push(hit)
    else passedOver.push(hit)
  }
  if (maxPerDocument !== undefined) return chosen
  return [...chosen, ...passedOver.slice(0, topK - chosen.length)].sort(bestFirst)
}
