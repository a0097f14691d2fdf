import { sameHeadings } from '../../text/join.ts'
import { inTopic } from '../../text/topic.ts'
import type { Fragment } from '../rerank/fragments.ts'
import type { Excerpt } from './excerpts.ts'
import { codeIn, type Hit } from './hits.ts'

/** A sentence, a table's row or a code block that might go into the prompt. */
export interface Offer {
  excerpt: Excerpt
  /** Its fragment; of a code block, the first. */
  at: number
  /** The probability that it is needed, set against its length. */
  worth: number
}

/** A shorter fragment counts as this long, or scraps would crowd out sentences. */
const COUNTED_CHARS_MIN = 60
const LENGTH_POWER = 0.4
/** For a procedure: a hit's prose beside its code, and the code next to it, a chunk further, or under another heading. */
const SHARES = { prose: 0.3, neighbour: 0.3, further: 0.8, otherSection: 0.5 }

/** Best first. For a procedure, the code in and around the hits is offered whatever its words. */
export function offersOf(hits: readonly Hit[], wantsProcedure: boolean): Offer[] {
  const offers = new Map<Fragment, Offer>()
  const offer = (excerpt: Excerpt, fragment: number, probability: number): void => {
    const { fragments } = excerpt
    const { block } = fragments[fragment]
    const { first, last } = block?.kind === 'code' ? block : { first: fragment, last: fragment }
    const chars = Math.max(COUNTED_CHARS_MIN, fragments[last].end - fragments[first].start)
    const worth = (offers.get(fragments[first])?.worth ?? 0) + probability / chars ** LENGTH_POWER
    offers.set(fragments[first], { excerpt, at: first, worth })
  }
  for (const { excerpt, chunk, at, weight, fragments } of hits) {
    for (const [fragment, { share }] of fragments)
      offer(excerpt, fragment, weight * share * (wantsProcedure ? SHARES.prose : 1))
    if (!wantsProcedure) continue
    for (const code of codeIn(excerpt, chunk)) offer(excerpt, code, weight)
    for (const step of [-1, 1]) {
      let probability = weight * SHARES.neighbour
      for (
        let place = at + step;
        excerpt.chunks[place] && inTopic(chunk, excerpt.chunks[place]);
        place += step
      ) {
        const neighbour = excerpt.chunks[place]
        const share = sameHeadings(chunk, neighbour) ? 1 : SHARES.otherSection
        for (const code of codeIn(excerpt, neighbour)) offer(excerpt, code, probability * share)
        probability *= SHARES.further
      }
    }
  }
  return [...offers.values()].sort((a, b) => b.worth - a.worth)
}
