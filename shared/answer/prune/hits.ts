import type { Ranked } from '../../wire/aggregator.ts'
import type { Reading } from '../rerank/reading.ts'
import { range } from './companions.ts'
import type { Excerpt, ExcerptChunk, Excerpts } from './excerpts.ts'

/** A ranked passage, in its excerpt. */
export interface Hit {
  excerpt: Excerpt
  chunk: ExcerptChunk
  /** The chunk's place in the excerpt. */
  at: number
  /** The chance that it is what a reader needs. The weights of one question's hits sum to 1. */
  weight: number
  /** By their place in the excerpt, each piece's chance of being the one that answers, and the query's terms in it. */
  pieces: Map<number, { share: number; matched: string[] }>
  /** The query's terms that the passage or its label holds. */
  found: ReadonlySet<string>
}

/**
 * A rerank's chances were fitted to questions that copy their passage's words. People who ask how to do something
 * use their own, so there the chances are flattened, and the cosine (in standard deviations) and code count too.
 */
const BLEND = {
  fact: { chance: 0.7, cosine: 0.3, code: 0 },
  procedure: { chance: 0.3, cosine: 0.5, code: 0.7 },
}
const COSINE_DEVIATION_MIN = 0.04

/** The first piece of each code block that the chunk holds, or holds a part of. */
export function codeIn({ pieces }: Excerpt, { firstOwnPiece, endPiece }: ExcerptChunk): number[] {
  const blocks = new Set(range(firstOwnPiece, endPiece - 1).map((at) => pieces[at].block))
  return [...blocks].flatMap((block) => (block?.kind === 'code' ? block.first : []))
}

function standardCosines({ passages }: Reading): number[] {
  const known = passages.flatMap(({ similarity }) => similarity ?? [])
  if (known.length === 0) return passages.map(() => 0)
  const mean = known.reduce((sum, one) => sum + one, 0) / known.length
  const variance = known.reduce((sum, one) => sum + (one - mean) ** 2, 0) / known.length
  const deviation = Math.max(COSINE_DEVIATION_MIN, Math.sqrt(variance))
  // A passage without one was too far from the query for the vector leg.
  const unlisted = Math.min(...known) - deviation / 2
  return passages.map(({ similarity = unlisted }) => (similarity - mean) / deviation)
}

function piecesOf(reading: Reading, index: number, excerpt: Excerpt, chunk: ExcerptChunk): Hit['pieces'] {
  const { found, pieces: read } = reading.at(index)
  const pieces: Hit['pieces'] = new Map()
  let place = chunk.firstOwnPiece
  for (const { start, share, terms } of chunk.endPiece > place ? read : []) {
    while (place + 1 < chunk.endPiece && excerpt.pieces[place + 1].start <= start + chunk.shift) place += 1
    const matched = [...found].filter((term) => terms.has(term))
    if (share > (pieces.get(place)?.share ?? 0)) pieces.set(place, { share, matched })
  }
  return pieces
}

/** Best first. `offset` is the place of the reading's first passage among those of `excerpts`. */
export function hitsOf(
  reading: Reading,
  ranking: readonly Ranked[],
  { excerpts, offset, wantsProcedure }: { excerpts: Excerpts; offset: number; wantsProcedure: boolean },
): Hit[] {
  const blend = BLEND[wantsProcedure ? 'procedure' : 'fact']
  const cosines = standardCosines(reading)
  const hits = ranking.map(({ index, score }) => {
    const { excerpt, at } = excerpts.around(offset + index)
    const chunk = excerpt.chunks[at]
    const hasCode = codeIn(excerpt, chunk).length > 0
    const weight =
      score ** blend.chance * Math.exp(blend.cosine * cosines[index] + (hasCode ? blend.code : 0))
    const pieces = piecesOf(reading, index, excerpt, chunk)
    return { excerpt, chunk, at, weight, pieces, found: reading.at(index).found }
  })
  const total = hits.reduce((sum, { weight }) => sum + weight, 0)
  return hits
    .filter(({ pieces }) => pieces.size > 0)
    .map((hit) => ({ ...hit, weight: hit.weight / total }))
    .sort((a, b) => b.weight - a.weight)
}
