/** Who writes an answer: an aggregator, else the edge with its own LLMs, else the edge by extraction. */
import { isUnanswered } from '../../shared/answer/answerability.ts'
import { type SearchedPart, toSources } from '../../shared/answer/passages.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { AnswerEvent, AnswerResponse } from '../../shared/wire/answer.ts'
import { fromProblem } from '../../shared/wire/problem.ts'
import type { TenantIndex } from '../runtime/retriever.ts'
import { type Gathered, gather, readSurroundings } from './answer-task.ts'
import type { RequestContext } from './context.ts'
import type { Plan } from './plan.ts'
import { LocalRetrieval } from './retrieval.ts'
import { withHighlights } from './search.ts'
import { answerAtAggregator, patienceMs, type StartedAnswer, started } from './upstream/aggregator.ts'

/** The events that precede `done`. From `retrieved` on, some answer is certain; no client is sent that one. */
export type AnswerUpdate = { event: 'retrieved' } | Extract<AnswerEvent, { event: 'sources' | 'delta' }>

export type Written = Omit<AnswerResponse, 'metrics'>

type Begun = StartedAnswer & Pick<Gathered, 'candidates'>

async function startHere(
  { region, trace, signal, waitUntil, progress }: RequestContext,
  { task, candidates }: Gathered,
  remainingMs: number,
): Promise<Begun> {
  const call = { signal, waitUntil, traceparent: trace.traceparent }
  const answer = await started(region.answerer.answer({ ...task, remainingMs }, call))
  for (const [stage, ms] of Object.entries(answer.start.stagesMs)) progress.note(stage, progress.measured(ms))
  return { ...answer, candidates }
}

async function extractHere(context: RequestContext, { task, candidates }: Gathered): Promise<Begun> {
  const { start, rest } = await startHere(context, { task: { ...task, waitsForLlm: false }, candidates }, 0)
  const degraded = start.degraded.filter(({ stage }) => stage !== 'llm')
  return { start: { ...start, degraded }, rest, candidates }
}

async function startAnywhere(context: RequestContext, plan: Plan, gathered: Gathered): Promise<Begun> {
  const { progress } = context
  const { task, candidates } = gathered
  if (task.passages.length === 0) return startHere(context, gathered, patienceMs(plan))
  const { value, miss } = await answerAtAggregator(context, plan, task)
  if (value !== undefined) {
    for (const [stage, ms] of Object.entries(value.start.stagesMs)) progress.note(stage, ms)
    return { ...value, candidates }
  }
  // An edge that was given no aggregator is not degraded by that, unless a rerank was asked for by name.
  const wasExpected = miss !== 'not_configured'
  if (wasExpected)
    progress.degrade({ stage: 'aggregator', reason: miss, detail: 'The edge answered by itself.' })
  if (wasExpected ? plan.rerank : plan.request.rerank) progress.degrade({ stage: 'rerank', reason: miss })
  return startHere(context, gathered, patienceMs(plan))
}

/** The parts that the documents seem to answer. It takes the model and the index, so only an edge can tell. */
async function answeredParts(
  context: RequestContext,
  plan: Plan,
  parts: readonly SearchedPart[],
): Promise<SearchedPart[]> {
  const probe = (text: string, count: number): ReturnType<LocalRetrieval['nearest']> =>
    new LocalRetrieval(context, plan, text).nearest(count).catch((error) => {
      if (error instanceof NearsideError) return undefined
      throw error
    })
  // The wait for an LLM that never answered was no part of a default budget.
  plan.deadline.restartBudget()
  const verdicts = await Promise.all(parts.map((part) => isUnanswered(part, probe)))
  context.signal.throwIfAborted()
  if (verdicts.includes(undefined)) {
    const detail = 'The quotation may be about something else.'
    context.progress.degrade({ stage: 'relevance', reason: 'deadline', detail })
  }
  return parts.filter((_, at) => verdicts[at] !== true)
}

/** The one place where the steps that tiers exchange become the events that clients get. */
async function relay(
  { progress }: RequestContext,
  plan: Plan,
  { start, rest, candidates }: Begun,
  send: (update: AnswerUpdate) => void,
): Promise<Written> {
  const { generator, explain } = start
  const sources = toSources(candidates, start.selections)
  progress.degrade(...start.degraded)
  send({ event: 'sources', data: { sources: withHighlights(sources, plan) } })
  let text = ''
  let written: Written | undefined
  for await (const step of rest) {
    if (step.step === 'error') throw fromProblem(step.problem)
    if (step.step === 'delta') {
      text += step.text
      send({ event: 'delta', data: { text: step.text } })
    } else if (step.step === 'end') {
      const { finishReason, usage, citations, answer = text } = step
      progress.degrade(...step.degraded)
      written = { answer, citations, generator, finishReason, sources, usage, explain }
    }
  }
  if (written === undefined) throw new NearsideError('upstream_failed', 'The answer broke off.')
  return written
}

export async function generate(
  context: RequestContext,
  plan: Plan,
  parts: readonly SearchedPart[],
  index: TenantIndex | undefined,
  send: (update: AnswerUpdate) => void,
): Promise<Written> {
  const { region, progress, signal } = context
  const surroundings = await readSurroundings(context, plan, parts, index)
  const gathered = gather(plan, parts, surroundings, index)

  /** An LLM says so itself when its sources hold no answer. A quotation cannot, and is judged more strictly. */
  async function honest(answer: Begun): Promise<Begun> {
    const { generator, degraded, explain } = answer.start
    if (generator !== 'extractive' || !region.settings.answer.refuseIrrelevant) return answer
    const answered = await answeredParts(context, plan, parts)
    if (answered.length === parts.length) return answer
    // Read to its end, so that the connection to the aggregator can be used again.
    for await (const _ of answer.rest);
    const again = await extractHere(context, gather(plan, answered, surroundings, index))
    const unanswered = parts.filter((part) => !answered.includes(part)).map(({ question }) => question)
    return { ...again, start: { ...again.start, degraded, explain: explain && { ...explain, unanswered } } }
  }

  const begun = await honest(await startAnywhere(context, plan, gathered))
  if (plan.request.stream) return relay(context, plan, begun, send)
  // A client that does not stream has seen nothing yet, so a failure half-way can still be made good.
  return relay(context, plan, begun, () => {}).catch(async (error) => {
    signal.throwIfAborted()
    if (!(error instanceof NearsideError)) throw error
    progress.degrade({ stage: 'llm', reason: 'failed', detail: error.message })
    return relay(context, plan, await honest(await extractHere(context, gathered)), () => {})
  })
}
