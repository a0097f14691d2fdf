import { sameHeadings } from '../../text/join.ts'
import { inTopic } from '../../text/topic.ts'
import { range, waysToKeep } from './companions.ts'
import { Context, type ContextBudget, type ContextSource } from './context.ts'
import type { ExcerptChunk } from './excerpts.ts'
import type { Hit } from './hits.ts'
import { offersOf } from './offers.ts'
import { Repetitions } from './repetition.ts'

/** One part of a question. */
export interface Need {
  /** Best first. */
  hits: readonly Hit[]
  wantsProcedure: boolean
  /** Its claim on the budget, beside the other parts'. */
  tokens: number
}

/** The best hit comes with its surroundings if they take no more of the room than this, or than its weight. */
const LEADER_SHARE = 0.4
/** A hit that weighs less than this share of the best one is left out, even if there is room. */
const WEIGHT_SHARE_MIN = { fact: 0.005, procedure: 0.06 }
/** Likewise a fragment, against the best fragment. */
const WORTH_SHARE_MIN = 0.0005

/** What a reader who was sent to the hit would read, widest first: its topic, its section, or its chunk. */
function unitsAround({ excerpt: { chunks, fragments }, chunk, at }: Hit): number[][] {
  const reach = (belongs: (hit: ExcerptChunk, other: ExcerptChunk) => boolean): number[] => {
    let [first, last] = [at, at]
    while (first > 0 && belongs(chunk, chunks[first - 1])) first -= 1
    while (last + 1 < chunks.length && belongs(chunk, chunks[last + 1])) last += 1
    const [from, to] = [chunks[first].firstOwnFragment, chunks[last].endFragment - 1]
    return range(fragments[from].block?.first ?? from, fragments[to].block?.last ?? to)
  }
  return [inTopic, sameHeadings, () => false].map(reach)
}

function fill(context: Context, repetitions: Repetitions, need: Need, fillsUp: boolean): void {
  const [leader] = need.hits
  if (leader === undefined) return
  const usedTokens = context.tokens
  const leaderTokens = context.tokensLeft * Math.max(LEADER_SHARE, leader.weight)
  const unit = unitsAround(leader).find((way) => context.tryAdd(leader.excerpt, way, leaderTokens))
  for (const fragment of unit ?? []) repetitions.note(leader.excerpt, fragment)

  const weightMin = fillsUp ? 0 : leader.weight * WEIGHT_SHARE_MIN[need.wantsProcedure ? 'procedure' : 'fact']
  const offers = offersOf(
    need.hits.filter(({ weight }) => weight >= weightMin),
    need.wantsProcedure,
  )
  for (const { excerpt, at, worth } of offers) {
    if (!fillsUp && context.tokens > usedTokens && worth < offers[0].worth * WORTH_SHARE_MIN) break
    if (context.has(excerpt, at) || !context.mayFit(excerpt, [at])) continue
    if (repetitions.repeats(excerpt, at)) continue
    const added = waysToKeep(excerpt, at).find((way) => context.tryAdd(excerpt, way))
    for (const fragment of added ?? []) repetitions.note(excerpt, fragment)
  }
}

/**
 * Chooses what the LLM reads. For each part of the question, the best hit comes with its section. Then sentences
 * and code blocks are taken by worth, with what they need to be understood, while they fit. With `fillsUp`, as
 * for a size that someone asked for, even the unlikely ones are.
 */
export function prune(needs: readonly Need[], budget: ContextBudget, fillsUp = false): ContextSource[] {
  const weights = new Map<ExcerptChunk, number>()
  for (const { chunk, weight } of needs.flatMap(({ hits }) => hits)) {
    weights.set(chunk, Math.max(weight, weights.get(chunk) ?? 0))
  }
  const context = new Context(budget, (chunk) => weights.get(chunk) ?? 0)
  const repetitions = new Repetitions()
  for (const [at, need] of needs.entries()) {
    context.allow(need.tokens / needs.slice(at).reduce((total, { tokens }) => total + tokens, 0))
    fill(context, repetitions, need, fillsUp)
  }
  return context.sources
}
