/** Who writes an answer: an aggregator, else the edge with its own LLMs, else the edge by extraction. */
import { isUnanswered } from '../../shared/answer/answerability.ts'
import { type SearchedPart, toSources } from '../../shared/answer/passages.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { AnswerEnd, AnswerStart, AnswerStep } from '../../shared/wire/aggregator.ts'
import type { Source } from '../../shared/wire/answer.ts'
import { fromProblem } from '../../shared/wire/problem.ts'
import type { TenantIndex } from '../runtime/retriever.ts'
import { type Gathered, gather, readSurroundings } from './answer-task.ts'
import { LocalRetrieval } from './local-retrieval.ts'
import type { Run } from './run.ts'
import { answerAtAggregator, patienceMs, type StartedAnswer, started } from './upstream/aggregator.ts'

/** `AnswerStep` with the sources looked up, and without `error`, which is thrown. */
export type Step = (AnswerStart & { sources: Source[] }) | Extract<AnswerStep, { step: 'delta' }> | AnswerEnd

type Begun = StartedAnswer & Pick<Gathered, 'candidates'>

async function startHere(run: Run, { task, candidates }: Gathered, remainingMs: number): Promise<Begun> {
  const { region, trace, waitUntil } = run.exchange
  const call = { signal: run.signal, traceparent: trace.traceparent, waitUntil }
  const answer = await started(region.answerer.answer({ ...task, remainingMs }, call))
  for (const [stage, ms] of Object.entries(answer.start.stagesMs)) run.note(stage, run.measured(ms))
  return { ...answer, candidates }
}

async function extractHere(run: Run, { task, candidates }: Gathered): Promise<Begun> {
  const { start, rest } = await startHere(run, { task: { ...task, waitsForLlm: false }, candidates }, 0)
  return {
    start: { ...start, degraded: start.degraded.filter(({ stage }) => stage !== 'llm') },
    rest,
    candidates,
  }
}

async function startAnywhere(run: Run, gathered: Gathered): Promise<Begun> {
  const { task, candidates } = gathered
  if (task.passages.length === 0) return startHere(run, gathered, patienceMs(run))
  const { value, miss } = await answerAtAggregator(run, task)
  if (value !== undefined) {
    for (const [stage, ms] of Object.entries(value.start.stagesMs)) run.note(stage, ms)
    return { ...value, candidates }
  }
  // An edge that was given no aggregator is not degraded by that, unless a rerank was asked for by name.
  const wasExpected = miss !== 'not_configured'
  if (wasExpected) run.degrade({ stage: 'aggregator', reason: miss, detail: 'The edge answered by itself.' })
  if (wasExpected ? run.plan.rerank : run.plan.request.rerank) run.degrade({ stage: 'rerank', reason: miss })
  return startHere(run, gathered, patienceMs(run))
}

/** The parts that the documents seem to answer. It takes the model and the index, so only an edge can tell. */
async function answeredParts(run: Run, parts: readonly SearchedPart[]): Promise<SearchedPart[]> {
  const probe = (text: string, count: number): ReturnType<LocalRetrieval['nearest']> =>
    new LocalRetrieval(run, text).nearest(count).catch((error) => {
      if (error instanceof NearsideError) return undefined
      throw error
    })
  // The wait for an LLM that never answered was no part of a default budget.
  run.deadline.excuseWait()
  const verdicts = await Promise.all(parts.map((part) => isUnanswered(part, probe)))
  run.signal.throwIfAborted()
  if (verdicts.includes(undefined)) {
    run.degrade({
      stage: 'relevance',
      reason: 'deadline',
      detail: 'The quotation may be about something else.',
    })
  }
  return parts.filter((_, at) => verdicts[at] !== true)
}

async function* stepsOf(run: Run, { start, rest, candidates }: Begun): AsyncGenerator<Step, void> {
  run.degrade(...start.degraded)
  yield { ...start, sources: toSources(candidates, start.selections) }
  for await (const step of rest) {
    if (step.step === 'error') throw fromProblem(step.problem)
    if (step.step === 'end') run.degrade(...step.degraded)
    if (step.step === 'delta' || step.step === 'end') yield step
  }
}

export async function* generate(
  run: Run,
  parts: readonly SearchedPart[],
  index: TenantIndex | undefined,
): AsyncGenerator<Step, void> {
  const surroundings = await readSurroundings(run, parts, index)
  const gathered = gather(run, parts, surroundings, index)

  /** An LLM says so itself when its sources hold no answer. A quotation cannot, and is judged more strictly. */
  async function honest(answer: Begun): Promise<Begun> {
    const { generator, degraded, explain } = answer.start
    if (generator !== 'extractive' || !run.exchange.region.settings.answer.refuseIrrelevant) return answer
    const answered = await answeredParts(run, parts)
    if (answered.length === parts.length) return answer
    // Read to its end, so that the connection to the aggregator can be used again.
    for await (const _ of answer.rest);
    const again = await extractHere(run, gather(run, answered, surroundings, index))
    const unanswered = parts.filter((part) => !answered.includes(part)).map(({ question }) => question)
    return { ...again, start: { ...again.start, degraded, explain: explain && { ...explain, unanswered } } }
  }

  const steps = stepsOf(run, await honest(await startAnywhere(run, gathered)))
  if (run.plan.request.stream) return yield* steps
  // A client that does not stream has seen nothing yet, so a failure half-way can still be made good.
  const whole: Step[] = []
  try {
    for await (const step of steps) whole.push(step)
  } catch (error) {
    run.signal.throwIfAborted()
    if (!(error instanceof NearsideError)) throw error
    run.degrade({ stage: 'llm', reason: 'failed', detail: error.message })
    return yield* stepsOf(run, await honest(await extractHere(run, gathered)))
  }
  yield* whole
}
