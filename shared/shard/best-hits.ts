export interface ChunkHit {
  /** The chunk's slot in its shard. */
  slot: number
  score: number
}

/** Limits how many hits one document may have. */
export interface DocumentCap {
  max: number
  documentOf(slot: number): number
}

/** Collects the best `depth` hits from any number, offered in any order, in memory bounded by `depth`. */
export class BestHits {
  /** No hit that scores this or less can enter any more. */
  scoreFloor = Number.NEGATIVE_INFINITY
  readonly #depth: number
  readonly #cap: DocumentCap | undefined
  #hits: ChunkHit[] = []

  constructor(depth: number, cap: DocumentCap | undefined) {
    this.#depth = depth
    this.#cap = cap
  }

  offer(slot: number, score: number): void {
    if (score <= this.scoreFloor) return
    this.#hits.push({ slot, score })
    if (this.#hits.length >= 2 * this.#depth + 16) this.ranked()
  }

  /** Best first. */
  ranked(): ChunkHit[] {
    this.#hits.sort((a, b) => b.score - a.score || a.slot - b.slot)
    if (this.#cap) this.#hits = withinCap(this.#hits, this.#cap)
    if (this.#hits.length >= this.#depth) {
      this.#hits.length = this.#depth
      this.scoreFloor = this.#hits[this.#depth - 1].score
    }
    return this.#hits
  }
}

function withinCap(ranked: ChunkHit[], cap: DocumentCap): ChunkHit[] {
  const counts = new Map<number, number>()
  return ranked.filter(({ slot }) => {
    const document = cap.documentOf(slot)
    const count = (counts.get(document) ?? 0) + 1
    counts.set(document, count)
    return count <= cap.max
  })
}
