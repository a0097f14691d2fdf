import { sameHeadings } from '../../text/join.ts'
import { inTopic } from '../../text/topic.ts'
import type { Piece } from '../rerank/pieces.ts'
import type { Excerpt } from './excerpts.ts'
import { codeIn, type Hit } from './hits.ts'

/** A sentence, a table's row or a code block that might go into the prompt. */
export interface Offer {
  excerpt: Excerpt
  /** Its piece; of a code block, the first. */
  at: number
  /** The chance that it is needed, set against its length. */
  worth: number
}

/** A shorter piece counts as this long, or fragments would crowd out sentences. */
const COUNTED_CHARS_MIN = 60
const LENGTH_POWER = 0.4
/** For a procedure: a hit's prose beside its code, and the code next to it, a chunk further, or under another heading. */
const SHARES = { prose: 0.3, neighbour: 0.3, further: 0.8, otherSection: 0.5 }

/** Best first. For a procedure, the code in and around the hits is offered whatever its words. */
export function offersOf(hits: readonly Hit[], wantsProcedure: boolean): Offer[] {
  const offers = new Map<Piece, Offer>()
  const offer = (excerpt: Excerpt, piece: number, chance: number): void => {
    const { pieces } = excerpt
    const { block } = pieces[piece]
    const { first, last } = block?.kind === 'code' ? block : { first: piece, last: piece }
    const chars = Math.max(COUNTED_CHARS_MIN, pieces[last].end - pieces[first].start)
    const worth = (offers.get(pieces[first])?.worth ?? 0) + chance / chars ** LENGTH_POWER
    offers.set(pieces[first], { excerpt, at: first, worth })
  }
  for (const { excerpt, chunk, at, weight, pieces } of hits) {
    for (const [piece, { share }] of pieces)
      offer(excerpt, piece, weight * share * (wantsProcedure ? SHARES.prose : 1))
    if (!wantsProcedure) continue
    for (const code of codeIn(excerpt, chunk)) offer(excerpt, code, weight)
    for (const step of [-1, 1]) {
      let chance = weight * SHARES.neighbour
      for (
        let place = at + step;
        excerpt.chunks[place] && inTopic(chunk, excerpt.chunks[place]);
        place += step
      ) {
        const neighbour = excerpt.chunks[place]
        const share = sameHeadings(chunk, neighbour) ? 1 : SHARES.otherSection
        for (const code of codeIn(excerpt, neighbour)) offer(excerpt, code, chance * share)
        chance *= SHARES.further
      }
    }
  }
  return [...offers.values()].sort((a, b) => b.worth - a.worth)
}
