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

/** The best of the first `count` of `slots`, by their `scores`, with the lower slot first among equals. */
export function topHits(
  slots: Uint32Array,
  count: number,
  scores: Float32Array,
  limits: HitLimits,
): KeywordHit[] {
  const { depth, allows } = limits
  let hits: KeywordHit[] = []
  // Once `depth` hits are held, nothing below the last can enter: a later chunk displaces only a worse one.
  let floor: KeywordHit = { slot: 0, score: 0 }
  for (let index = 0; index < count; index++) {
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
