/** What an edge does with a query that it cannot embed: ask another edge, search by keyword, or refuse. */
import { NearsideError } from '../../shared/base/errors.ts'
import { within } from '../runtime/clock.ts'
import type { RequestContext } from './context.ts'
import type { Plan } from './plan.ts'
import type { Found, LocalRetrieval } from './retrieval.ts'
import { searchElsewhere } from './upstream/overflow.ts'

/** Why the query could not be embedded here. */
export interface Reason {
  reason: 'overloaded' | 'cold' | 'deadline' | 'model_missing'
  detail?: string
}

function refusal({ edge }: RequestContext, { deadline }: Plan, { reason, detail }: Reason): NearsideError {
  if (reason === 'model_missing') return new NearsideError('model_missing', detail ?? 'The model is missing.')
  if (reason === 'overloaded') {
    const message = `This edge is too busy to answer within ${deadline.budget.ms} ms; retry, or raise "budgetMs".`
    return new NearsideError('overloaded', message, { retryAfterMs: edge.backoff.nextRetryAfterMs() })
  }
  const cause = reason === 'cold' ? 'The model is still loading' : 'The query cannot be embedded in time'
  return new NearsideError('deadline_exceeded', `${cause}; raise "budgetMs", or leave it out.`)
}

async function viaOverflow(
  context: RequestContext,
  plan: Plan,
  query: string,
  { reason }: Reason,
): Promise<Found | undefined> {
  // No edge embeds faster than this one, so a hop cannot help a budget that is simply too small.
  const response = reason === 'deadline' ? undefined : await searchElsewhere(context, plan, query)
  if (response === undefined) return undefined
  const { progress } = context
  const { degraded, stalenessMs, cold } = response.metrics
  Object.assign(progress, { path: 'overflow', stalenessMs, cold, reused: undefined })
  progress.degrade(
    { stage: 'edge', reason, detail: 'An overflow edge retrieved the candidates.' },
    ...degraded,
  )
  const { candidates, facets, correctedQuery, explain } = response
  const { ranks, multilingual } = (explain ?? {}) as Pick<Found, 'ranks' | 'multilingual'>
  return { candidates, facets, ranks, multilingual, correctedQuery, query: correctedQuery ?? query }
}

async function viaKeywords(
  { edge, progress }: RequestContext,
  { mode, priority, request }: Plan,
  local: LocalRetrieval,
  { reason, detail = 'Searched by keyword only.' }: Reason,
): Promise<Found | undefined> {
  // A threshold chosen for one mode's scores would mean something else on another's.
  if (mode === 'keyword' || request.minScore !== undefined) return undefined
  if (mode === 'vector' && reason === 'model_missing') return undefined
  const isBusy = reason === 'overloaded'
  if (isBusy && (priority === 'low' || !edge.keywordAllowance?.tryTake(edge.costs.pace))) return undefined
  const found = isBusy ? await local.byKeywordUnqueued() : await local.byKeyword()
  if ('reason' in found) return undefined
  progress.degrade({ stage: 'vector', reason, detail })
  return found
}

export async function fallBack(
  context: RequestContext,
  plan: Plan,
  local: LocalRetrieval,
  why: Reason,
): Promise<Found> {
  const found =
    (await viaOverflow(context, plan, local.query, why)) ?? (await viaKeywords(context, plan, local, why))
  if (found !== undefined) return found
  const { backoff, clock } = context.edge
  const holdMs = why.reason === 'overloaded' ? backoff.nextHoldMs() : 0
  if (holdMs > 0) await within(clock, holdMs, new Promise(() => {}), context.signal)
  throw refusal(context, plan, why)
}
