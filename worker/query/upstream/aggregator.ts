import {
  type AggregatorCall,
  answerRemotely,
  rankRemotely,
} from '../../../shared/answer/aggregator-client.ts'
import { NearsideError } from '../../../shared/base/errors.ts'
import type {
  AnswerStart,
  AnswerStep,
  AnswerTask,
  Passage,
  RankReply,
} from '../../../shared/wire/aggregator.ts'
import { LATE, within } from '../../runtime/clock.ts'
import { marginMs } from '../../runtime/deadline.ts'
import { tierSecretOf } from '../../runtime/environment.ts'
import type { RequestContext } from '../context.ts'
import type { Plan } from '../plan.ts'
import type { UpstreamCall, UpstreamReply, UpstreamResult } from './upstreams.ts'

/** After its LLM's timeout, an aggregator has this long to say that it gave up. */
const TIMEOUT_GRACE_MS = 2000

/** An answer whose first token is in hand. */
export interface StartedAnswer {
  start: AnswerStart
  rest: AsyncIterable<AnswerStep>
}

type Steps = AsyncGenerator<AnswerStep, void>

/** `first` is a step that was already taken from `steps`. */
export async function started(steps: Steps, first?: AnswerStep): Promise<StartedAnswer> {
  let step = first ?? (await steps.next()).value
  if (step?.step === 'waiting') step = (await steps.next()).value
  if (step?.step === 'start') return { start: step, rest: steps }
  await steps.return()
  throw new NearsideError('upstream_failed', 'An answer began without its sources.')
}

/** How long the edge can wait for a rerank or a first token. */
export function patienceMs({ deadline }: Plan): number {
  return deadline.remainingMs - marginMs(deadline.budget.ms)
}

async function callAggregator<T>(
  { env, trace, edge, region, progress, signal }: RequestContext,
  plan: Plan,
  send: (remainingMs: number, call: AggregatorCall & { signal: AbortSignal }) => Promise<UpstreamReply<T>>,
): Promise<UpstreamResult<T>> {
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
  const { path } = progress
  progress.path = path === 'overflow' ? 'overflow+aggregator' : 'aggregator'
  const outcome = await progress.timed('aggregator', () =>
    region.aggregators.call(patienceMs(plan), signal, sendTo),
  )
  if (outcome.value === undefined) progress.path = path
  else if (outcome.miss !== undefined) {
    progress.degrade({ stage: 'aggregator', reason: outcome.miss, detail: 'Another aggregator stood in.' })
  }
  return outcome
}

export function rankAtAggregator(
  context: RequestContext,
  plan: Plan,
  { query, multilingual }: { query: string; multilingual?: boolean },
  passages: Passage[],
  rerank: true | 'full',
): Promise<UpstreamResult<RankReply>> {
  const { tenant, priority, request } = plan
  const task = {
    tenant,
    priority,
    query,
    multilingual,
    passages,
    rerank,
    explain: request.explain,
    region: context.region.name,
  }
  return callAggregator(context, plan, async (remainingMs, call) => {
    const reply = await rankRemotely({ ...task, remainingMs }, call)
    return { value: reply, load: reply.load }
  })
}

/** The aggregator is held to the budget for its own stages. Once it waits for its LLM, it has that LLM's timeout. */
export async function answerAtAggregator(
  context: RequestContext,
  plan: Plan,
  task: Omit<AnswerTask, 'remainingMs'>,
): Promise<UpstreamResult<StartedAnswer>> {
  const { edge, region, progress } = context
  const request = { ...task, rerank: plan.rerank, region: region.name }
  const { path } = progress
  const stop = new AbortController()
  const { value, miss } = await callAggregator(context, plan, async (remainingMs, call) => {
    const signal = AbortSignal.any([call.signal, stop.signal])
    const steps = answerRemotely({ ...request, remainingMs }, { ...call, signal })
    const { value: first } = await steps.next()
    if (first?.step === 'waiting') return { value: { steps, first }, load: first.load }
    const { start } = await started(steps, first ?? undefined)
    return { value: { steps, first: start as AnswerStep }, load: start.load }
  })
  if (value === undefined) return { miss }
  const { steps, first } = value
  if (first.step !== 'waiting') return { value: await started(steps, first), miss }

  const waiting = (): Promise<StartedAnswer | typeof LATE> =>
    within(edge.clock, first.timeoutMs + TIMEOUT_GRACE_MS, started(steps), context.signal)
  const answer = await progress.timed('aggregator', waiting).catch(() => context.signal.throwIfAborted())
  if (answer && answer !== LATE) return { value: answer, miss }
  stop.abort()
  progress.path = path
  return { miss: answer === LATE ? 'deadline' : 'unavailable' }
}
