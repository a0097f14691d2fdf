import { NearsideError } from '../../shared/base/errors.ts'
import { within } from '../runtime/clock.ts'
import { type Found, isObstacle, LocalRetrieval, type Obstacle } from './local-retrieval.ts'
import type { Run } from './run.ts'
import { searchElsewhere } from './upstream/overflow.ts'

function refusal({ reason, detail }: Obstacle, run: Run): NearsideError {
  if (reason === 'model_missing') return new NearsideError('model_missing', detail ?? 'The model is missing.')
  if (reason === 'overloaded') {
    const message = `This edge is too busy to answer within ${run.plan.budget.ms} ms; retry, or raise "budgetMs".`
    return new NearsideError('overloaded', message, {
      retryAfterMs: run.exchange.edge.backoff.nextRetryAfterMs(),
    })
  }
  const cause = reason === 'cold' ? 'The model is still loading' : 'The query cannot be embedded in time'
  return new NearsideError('deadline_exceeded', `${cause}; raise "budgetMs", or leave it out.`)
}

async function viaOverflow(run: Run, query: string, { reason }: Obstacle): Promise<Found | undefined> {
  const response = await searchElsewhere(run, query)
  if (response === undefined) return undefined
  const { degraded, stalenessMs, cold } = response.metrics
  Object.assign(run.progress, { path: 'overflow', stalenessMs, cold, reused: undefined })
  run.degrade({ stage: 'edge', reason, detail: 'An overflow edge retrieved the candidates.' }, ...degraded)
  return { candidates: response.candidates, ranks: response.explain?.ranks as Found['ranks'] }
}

async function viaKeywords(run: Run, local: LocalRetrieval, obstacle: Obstacle): Promise<Found | undefined> {
  const { mode, priority, request } = run.plan
  // A threshold chosen for one mode's scores would mean something else on another's.
  if (mode === 'keyword' || request.minScore !== undefined) return undefined
  if (mode === 'vector' && obstacle.reason === 'model_missing') return undefined
  const isBusy = obstacle.reason === 'overloaded'
  const { keywordAllowance, costs } = run.exchange.edge
  if (isBusy && (priority === 'low' || !keywordAllowance?.tryTake(costs.pace))) return undefined
  const found = isBusy ? await local.byKeywordOutOfTurn() : await local.byKeyword()
  if (isObstacle(found)) return undefined
  run.degrade({
    stage: 'vector',
    reason: obstacle.reason,
    detail: obstacle.detail ?? 'Searched by keyword only.',
  })
  return found
}

async function despite(obstacle: Obstacle, run: Run, local: LocalRetrieval): Promise<Found> {
  // No edge embeds faster than this one, so a hop cannot help a budget that is simply too small.
  const elsewhere = obstacle.reason === 'deadline' ? undefined : await viaOverflow(run, local.query, obstacle)
  const found = elsewhere ?? (await viaKeywords(run, local, obstacle))
  if (found !== undefined) return found
  const { backoff, clock } = run.exchange.edge
  const holdMs = obstacle.reason === 'overloaded' ? backoff.nextHoldMs() : 0
  if (holdMs > 0) await within(clock, holdMs, new Promise(() => {}), run.signal)
  throw refusal(obstacle, run)
}

/** The candidates, from the highest rung that can be had in time: this edge, another, keywords, or a 503. */
export async function firstStage(run: Run, query: string): Promise<Found> {
  const local = new LocalRetrieval(run, query)
  const outcome = await local.inFull()
  const found = isObstacle(outcome) ? await despite(outcome, run, local) : outcome
  const { edge, arrivedAtMs } = run.exchange
  run.progress.retrievalLatencyMs = run.measured(edge.clock.now() - arrivedAtMs)
  return found
}
