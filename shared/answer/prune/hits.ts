import type { Ranked } from '../../wire/aggregator.ts'
import type { AnalysedPassages } from '../rerank/analysed-passages.ts'
import { range } from './companions.ts'
import type { Excerpt, ExcerptChunk, Excerpts } from './excerpts.ts'

/** A ranked passage, in its excerpt. */
export interface Hit {
  excerpt: Excerpt
  chunk: ExcerptChunk
  /** The chunk's place in the excerpt. */
  at: number
  /** The probability that it is what a reader needs. The weights of one question's hits sum to 1. */
  weight: number
  /** By their place in the excerpt, each fragment's probability of being the one that answers, and the query's terms in it. */
  fragments: Map<number, { share: number; matched: string[] }>
  /** The query's terms that the passage or its label holds. */
  found: ReadonlySet<string>
}

/**
 * A rerank's probabilities were fitted to questions that copy their passage's words. People who ask how to do something
 * use their own, so there the probabilities are flattened, and the cosine (in standard deviations) and code count too.
 */
const BLEND = {
  fact: { probability: 0.7, cosine: 0.3, code: 0 },
  procedure: { probability: 0.3, cosine: 0.5, code: 0.7 },
}
const COSINE_DEVIATION_MIN = 0.04

/** The first fragment of each code block that the chunk holds, or holds a part of. */
export function codeIn({ fragments }: Excerpt, { firstOwnFragment, endFragment }: ExcerptChunk): number[] {
  const blocks = new Set(range(firstOwnFragment, endFragment - 1).map((at) => fragments[at].block))
  return [...blocks].flatMap((block) => (block?.kind === 'code' ? block.first : []))
}

function standardCosines({ passages }: AnalysedPassages): number[] {
  const known = passages.flatMap(({ similarity }) => similarity ?? [])
  if (known.length === 0) return passages.map(() => 0)
  const mean = known.reduce((sum, one) => sum + one, 0) / known.length
  const variance = known.reduce((sum, one) => sum + (one - mean) ** 2, 0) / known.length
  const deviation = Math.max(COSINE_DEVIATION_MIN, Math.sqrt(variance))
  // A passage without one was too far from the query for the vector leg.
  const unlisted = Math.min(...known) - deviation / 2
  return passages.map(({ similarity = unlisted }) => (similarity - mean) / deviation)
}

function fragmentsOf(
  analysed: AnalysedPassages,
  index: number,
  excerpt: Excerpt,
  chunk: ExcerptChunk,
): Hit['fragments'] {
  const { found, fragments: read } = analysed.at(index)
  const fragments: Hit['fragments'] = new Map()
  let place = chunk.firstOwnFragment
  for (const { start, share, terms } of chunk.endFragment > place ? read : []) {
    while (place + 1 < chunk.endFragment && excerpt.fragments[place + 1].start <= start + chunk.shift)
      place += 1
    const matched = [...found].filter((term) => terms.has(term))
    if (share > (fragments.get(place)?.share ?? 0)) fragments.set(place, { share, matched })
  }
  return fragments
}

/** Best first. `offset` is the place of the first analysed passage among those of `excerpts`. */
export function hitsOf(
  analysed: AnalysedPassages,
  ranking: readonly Ranked[],
  { excerpts, offset, wantsProcedure }: { excerpts: Excerpts; offset: number; wantsProcedure: boolean },
): Hit[] {
  const blend = BLEND[wantsProcedure ? 'procedure' : 'fact']
  const cosines = standardCosines(analysed)
  const hits = ranking.map(({ index, score }) => {
    const { excerpt, at } = excerpts.around(offset + index)
    const chunk = excerpt.chunks[at]
    const hasCode = codeIn(excerpt, chunk).length > 0
    const weight =
      score ** blend.probability * Math.exp(blend.cosine * cosines[index] + (hasCode ? blend.code : 0))
    const fragments = fragmentsOf(analysed, index, excerpt, chunk)
    return { excerpt, chunk, at, weight, fragments, found: analysed.at(index).found }
  })
  const total = hits.reduce((sum, { weight }) => sum + weight, 0)
  return hits
    .filter(({ fragments }) => fragments.size > 0)
    .map((hit) => ({ ...hit, weight: hit.weight / total }))
    .sort((a, b) => b.weight - a.weight)
}
