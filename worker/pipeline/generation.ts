/** Who writes an answer: an aggregator, else the edge with its own LLMs, else the edge by extraction. */
import { toPassages } from '../../shared/answer/passages.ts'
import { NearsideError } from '../../shared/errors.ts'
import type { AnswerEnd, AnswerStart, AnswerStep, AnswerTask } from '../../shared/wire/aggregator.ts'
import { fromProblem } from '../../shared/wire/problem.ts'
import type { Candidate } from '../../shared/wire/search.ts'
import type { LegRanks } from '../retrieval/retriever.ts'
import { answerAtAggregator, patienceMs, type StartedAnswer, started } from '../routing/aggregator.ts'
import type { Run } from './run.ts'

type Task = Omit<AnswerTask, 'remainingMs'>

/** `AnswerStep` without `error`, which is thrown. */
export type Step = AnswerStart | Extract<AnswerStep, { step: 'delta' }> | AnswerEnd

async function startHere(run: Run, task: Task, remainingMs: number): Promise<StartedAnswer> {
  const { region, trace } = run.exchange
  const call = { signal: run.signal, traceparent: trace.traceparent }
  const answer = await started(region.answerer.answer({ ...task, remainingMs }, call))
  for (const [stage, ms] of Object.entries(answer.start.stagesMs)) run.note(stage, run.measured(ms))
  return answer
}

async function startAnywhere(run: Run, task: Task): Promise<StartedAnswer> {
  if (task.passages.length === 0) return startHere(run, task, patienceMs(run))
  const { value, miss } = await answerAtAggregator(run, task)
  if (value !== undefined) {
    for (const [stage, ms] of Object.entries(value.start.stagesMs)) run.note(stage, ms)
    return value
  }
  // An edge that was given no aggregator is not degraded by that, unless a rerank was asked for by name.
  const wasExpected = miss !== 'not_configured'
  if (wasExpected) run.degrade({ stage: 'aggregator', reason: miss, detail: 'The edge answered by itself.' })
  if (wasExpected ? run.plan.rerank : run.plan.request.rerank) run.degrade({ stage: 'rerank', reason: miss })
  return startHere(run, task, patienceMs(run))
}

async function* stepsOf(run: Run, { start, rest }: StartedAnswer): AsyncGenerator<Step, void> {
  run.degrade(...start.degraded)
  yield start
  for await (const step of rest) {
    if (step.step === 'error') throw fromProblem(step.problem)
    if (step.step === 'end') run.degrade(...step.degraded)
    yield step
  }
}

export async function* generate(
  run: Run,
  candidates: Candidate[],
  ranks?: LegRanks[],
): AsyncGenerator<Step, void> {
  const { tenant, priority, query, maxTokens, request } = run.plan
  const task: Task = {
    ...{ tenant, priority, query, maxTokens },
    passages: toPassages(candidates, ranks),
    question: query === request.query ? undefined : request.query,
    history: request.history,
    explain: request.explain,
  }
  const steps = stepsOf(run, await startAnywhere(run, task))
  if (request.stream) return yield* steps
  // A client that does not stream has seen nothing yet, so a failure half-way can still be made good.
  const whole: Step[] = []
  try {
    for await (const step of steps) whole.push(step)
  } catch (error) {
    run.signal.throwIfAborted()
    if (!(error instanceof NearsideError)) throw error
    run.degrade({ stage: 'llm', reason: 'failed', detail: error.message })
    const { start, rest } = await startHere(run, task, 0)
    const degraded = start.degraded.filter(({ stage }) => stage !== 'llm')
    return yield* stepsOf(run, { start: { ...start, degraded }, rest })
  }
  yield* whole
}
