export interface KeywordHit {
  slot: number
  score: number
}

export interface HitLimits {
  /** The most hits to return. */
  depth: number
  /** The filter. It is asked only about chunks that score well enough to matter. */
  allows?: (slot: number) => boolean
  perDocument?: { max: number; documentOf: (slot: number) => number }
}

/** A positive float's bits sort as it does. These leading ones tell scores apart to 6%. */
const BUCKET_SHIFT = 19
const counts = new Uint32Array(2 ** (31 - BUCKET_SHIFT))
/** Leaves room for the hits that a document's cap turns away. */
const SPARE_SHARE = 0.25
export const READ_PER_HIT = 20
const SLOT_MAX = 2 ** 30 - 1

/** The best of the first `count` of `slots`, by their `scores`, with the lower slot first among equals. */
export function topHits(
  slots: Uint32Array,
  count: number,
  scores: Float32Array,
  limits: HitLimits,
): KeywordHit[] {
  const scored = slots.subarray(0, count)
  const likelyFloor = floorOfBest(scored, scores, limits)
  const hits = bestFrom(likelyFloor, scored, scores, limits)
  return hits.length === limits.depth || likelyFloor === 0 ? hits : bestFrom(0, scored, scores, limits)
}

/**
 * A score that a little over `depth` allowed chunks reach, or 0 if there are too few. Only the first slots are
 * read: they hold the query's rarest terms, so the best are mostly among them.
 */
export function floorOfBest(slots: Uint32Array, scores: Float32Array, { depth, allows }: HitLimits): number {
  const bits = new Uint32Array(scores.buffer, scores.byteOffset, scores.length)
  let bucket = 0
  counts.fill(0)
  for (let index = 0, left = depth * READ_PER_HIT; index < slots.length && left > 0; index++) {
    if (allows && !allows(slots[index])) continue
    left -= 1
    const own = bits[slots[index]] >>> BUCKET_SHIFT
    counts[own] += 1
    if (own > bucket) bucket = own
  }
  for (let wanted = depth * (1 + SPARE_SHARE) - counts[bucket]; wanted > 0 && bucket > 0; )
    wanted -= counts[--bucket]
  return new Float32Array(Uint32Array.of(bucket << BUCKET_SHIFT).buffer)[0]
}

function bestFrom(
  scoreMin: number,
  slots: Uint32Array,
  scores: Float32Array,
  limits: HitLimits,
): KeywordHit[] {
  const { depth, allows } = limits
  let hits: KeywordHit[] = []
  // Once `depth` hits are held, nothing below the last can enter: a later chunk displaces only a worse one.
  let floor: KeywordHit = { slot: SLOT_MAX, score: scoreMin }
  for (let index = 0; index < slots.length; index++) {
    const slot = slots[index]
    const score = scores[slot]
    if (score < floor.score || (score === floor.score && slot > floor.slot)) continue
    if (allows && !allows(slot)) continue
    if (hits.push({ slot, score }) < 2 * depth) continue
    hits = keepBest(hits, limits)
    floor = hits[depth - 1] ?? floor
  }
  return keepBest(hits, limits)
}

function keepBest(hits: KeywordHit[], { depth, perDocument }: HitLimits): KeywordHit[] {
  hits.sort((a, b) => b.score - a.score || a.slot - b.slot)
  if (!perDocument) return hits.slice(0, depth)
  const taken = new Map<number, number>()
  const withinCap = hits.filter(({ slot }) => {
    const document = perDocument.documentOf(slot)
    const count = (taken.get(document) ?? 0) + 1
    taken.set(document, count)
    return count <= perDocument.max
  })
  return withinCap.slice(0, depth)
}
