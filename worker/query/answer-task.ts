/** Gathers what an answer is written from: each part's hits, the chunks around them, and the tenant's settings. */
import { NO_SURROUNDINGS, type Surroundings, surroundingsOf } from '../../shared/answer/neighbours.ts'
import { type SearchedPart, toMaterial } from '../../shared/answer/passages.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { AnswerTask } from '../../shared/wire/aggregator.ts'
import type { Candidate } from '../../shared/wire/search.ts'
import { LATE, within } from '../runtime/clock.ts'
import type { TenantIndex } from '../runtime/retriever.ts'
import type { RequestContext } from './context.ts'
import { readVisible } from './documents.ts'
import type { Plan } from './plan.ts'

/** A loaded shard answers at once. After an overflow, this edge's may not be loaded, and is not waited for. */
const BRIEFLY = { waitMs: 50, coldWaitMs: 50 }
const READ_WAIT_MS_MIN = 100

export interface Gathered {
  task: Omit<AnswerTask, 'remainingMs'>
  /** What the answer's selections point to. */
  candidates: Candidate[]
}

/** The hits alone will still do, so a fault here is only reported. */
async function orWithout<T>(
  { edge, progress, signal, waitUntil }: RequestContext,
  { deadline }: Plan,
  work: Promise<T>,
): Promise<T | undefined> {
  const { budget } = deadline
  const waitMs = budget.explicit ? Math.max(READ_WAIT_MS_MIN, deadline.slackMs / 2) : budget.ms
  waitUntil(work.catch(() => {}))
  try {
    const outcome = await progress.timed('context', () => within(edge.clock, waitMs, work, signal))
    if (outcome !== LATE) return outcome
  } catch (error) {
    signal.throwIfAborted()
    if (!(error instanceof NearsideError)) throw error
  }
  progress.degrade({
    stage: 'context',
    reason: 'unavailable',
    detail: 'The chunks around the hits were not read.',
  })
  return undefined
}

/** For an answer whose search another edge did. */
export function openBriefly(context: RequestContext, plan: Plan): Promise<TenantIndex | undefined> {
  return orWithout(context, plan, context.retriever().open(plan.tenant, BRIEFLY))
}

function contextTokensOf(plan: Plan, index: TenantIndex | undefined): number | undefined {
  return plan.request.contextTokens ?? index?.answer?.contextTokens
}

export async function readSurroundings(
  context: RequestContext,
  plan: Plan,
  parts: readonly SearchedPart[],
  index: TenantIndex | undefined,
): Promise<Surroundings> {
  if (index === undefined || parts.every(({ candidates }) => candidates.length === 0)) return NO_SURROUNDINGS
  const settings = context.region.settings.answer
  const reading = surroundingsOf(parts, settings, contextTokensOf(plan, index), (ranges) =>
    readVisible(index, ranges, plan.filter, BRIEFLY),
  )
  return (await orWithout(context, plan, reading)) ?? NO_SURROUNDINGS
}

export function gather(
  plan: Plan,
  parts: readonly SearchedPart[],
  surroundings: Surroundings,
  index: TenantIndex | undefined,
): Gathered {
  const { tenant, priority, request, waitsForLlm, parts: asked } = plan
  const { material, candidates } = toMaterial(parts, surroundings)
  const task = {
    ...{ tenant, priority, waitsForLlm, ...material },
    maxTokens: request.maxTokens,
    query: parts[0]?.query ?? asked[0].query,
    multilingual: parts[0]?.multilingual,
    question: request.query,
    history: request.history,
    contextTokens: contextTokensOf(plan, index),
    sourcesMax: request.sourcesMax ?? index?.answer?.sourcesMax,
    instructions: index?.answer?.instructions,
    explain: request.explain,
  }
  return { task, candidates }
}
