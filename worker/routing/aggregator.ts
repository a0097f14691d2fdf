import { type AggregatorCall, answerRemotely, rankRemotely } from '../../shared/answer/aggregator-client.ts'
import { NearsideError } from '../../shared/errors.ts'
import type { AnswerStart, AnswerStep, AnswerTask, Passage, RankReply } from '../../shared/wire/aggregator.ts'
import { tierSecretOf } from '../environment.ts'
import type { Run } from '../pipeline/run.ts'
import type { Outcome, UpstreamCall, UpstreamReply } from './upstreams.ts'

/** Kept back from other tiers, for the edge's own fallback and the way to the client. */
const RESERVE_SHARE = 0.06
const RESERVE_MS_MAX = 200

/** An answer whose first token is in hand. */
export interface StartedAnswer {
  start: AnswerStart
  rest: AsyncIterable<AnswerStep>
}

export async function started(steps: AsyncGenerator<AnswerStep, void>): Promise<StartedAnswer> {
  const { value } = await steps.next()
  if (value?.step === 'start') return { start: value, rest: steps }
  await steps.return()
  throw new NearsideError('upstream_failed', 'An answer began without its sources.')
}

/** How long the edge can wait for a rerank or a first token. */
export function patienceMs({ deadline }: Run): number {
  return deadline.remainingMs - Math.min(RESERVE_MS_MAX, deadline.budget.ms * RESERVE_SHARE)
}

async function callAggregator<T>(
  run: Run,
  send: (remainingMs: number, call: AggregatorCall) => Promise<UpstreamReply<T>>,
): Promise<Outcome<T>> {
  const { env, trace, edge, region } = run.exchange
  if (region.settings.aggregators.length === 0) return { miss: 'not_configured' }
  const sendTo = ({ url, remainingMs, signal }: UpstreamCall): Promise<UpstreamReply<T>> =>
    send(remainingMs, {
      url,
      signal,
      secret: tierSecretOf(env, region.name) ?? '',
      traceparent: trace.traceparent,
      onBytes: (direction, bytes) =>
        edge.instruments.upstreamBytes.add({ upstream: 'aggregator', direction }, bytes),
    })
  // Set first, for the headers of a slow answer, which leave during the call.
  const { path } = run.progress
  run.progress.path = path === 'overflow' ? 'overflow+aggregator' : 'aggregator'
  const outcome = await run.timed('aggregator', () =>
    region.aggregators.call(patienceMs(run), run.signal, sendTo),
  )
  if (outcome.value === undefined) run.progress.path = path
  else if (outcome.miss !== undefined) {
    run.degrade({ stage: 'aggregator', reason: outcome.miss, detail: 'Another aggregator stood in.' })
  }
  return outcome
}

export function rankAtAggregator(
  run: Run,
  passages: Passage[],
  rerank: true | 'full',
): Promise<Outcome<RankReply>> {
  const { tenant, priority, query, request } = run.plan
  const task = {
    tenant,
    priority,
    query,
    passages,
    rerank,
    explain: request.explain,
    region: run.exchange.region.name,
  }
  return callAggregator(run, async (remainingMs, call) => {
    const reply = await rankRemotely({ ...task, remainingMs }, call)
    return { value: reply, load: reply.load }
  })
}

export function answerAtAggregator(
  run: Run,
  task: Omit<AnswerTask, 'remainingMs'>,
): Promise<Outcome<StartedAnswer>> {
  const request = { ...task, rerank: run.plan.rerank, region: run.exchange.region.name }
  return callAggregator(run, async (remainingMs, call) => {
    const answer = await started(answerRemotely({ ...request, remainingMs }, call))
    return { value: answer, load: answer.start.load }
  })
}
