import { assert } from '../../shared/base/errors.ts'
import type { AnswerStart } from '../../shared/wire/aggregator.ts'
import type { AnswerEvent, AnswerRequest, AnswerResponse, Source } from '../../shared/wire/answer.ts'
import type { Metrics } from '../../shared/wire/search.ts'
import type { Visitor } from '../admission/auth.ts'
import { openBriefly } from './answer-task.ts'
import type { AnswerLookup } from './caching/answer-cache.ts'
import type { Exchange } from './context.ts'
import { generate } from './generation.ts'
import type { Found } from './local-retrieval.ts'
import { planFor } from './plan.ts'
import { firstStage } from './retrieval.ts'
import { flightKey, type Progress, Run, report } from './run.ts'
import { aboveMinScore, explanation, withHighlights } from './search.ts'

/** Failures are thrown: the route knows whether that means a status or an `error` event. */
export type GoodEvent = Exclude<AnswerEvent, { event: 'error' }>

/** From here on an answer is certain, from one rung or another. */
export interface Retrieved {
  event: 'retrieved'
  /** Puts what is known by then into the response's headers. */
  report(): void
}

/** An event as it is shared between requests, before each adds its own `metrics`. */
export type SharedEvent = { progress: Progress } & (
  | { event: 'retrieved' }
  | Exclude<GoodEvent, { event: 'done' }>
  | { event: 'done'; data: Omit<AnswerResponse, 'metrics'> }
)

function lookupFor({ plan }: Run, found: readonly Found[]): AnswerLookup | undefined {
  const [{ vector, candidates, index }] = found
  const scopes = found.map(({ scope }) => scope)
  if (scopes.includes(undefined)) return undefined
  const { query, history = [], minScore, contextTokens, sourcesMax } = plan.request
  const options = [plan.rerank, plan.maxTokens, minScore, contextTokens, sourcesMax, index?.answer]
  return {
    scope: JSON.stringify([scopes, options, history]),
    question: query,
    // The vector of a follow-up is mostly its history's, and that of one part says nothing of the others.
    vector: history.length === 0 && found.length === 1 ? vector : undefined,
    candidates,
  }
}

async function* written(
  run: Run,
  found: readonly Found[],
  lookup: AnswerLookup | undefined,
): AsyncGenerator<SharedEvent> {
  const { plan, progress } = run
  const { caches, instruments } = run.exchange.edge
  const parts = plan.parts.map((part, at) => ({
    ...part,
    ...found[at],
    candidates: aboveMinScore(found[at].candidates, plan),
  }))
  const degradedBefore = progress.degraded.length
  let start: AnswerStart | undefined
  let sources: Source[] = []
  let text = ''
  for await (const step of generate(run, parts, found[0].index ?? (await openBriefly(run)))) {
    if (step.step === 'delta') {
      text += step.text
      yield { event: 'delta', data: { text: step.text }, progress }
      continue
    }
    if (step.step === 'start') {
      start = step
      sources = step.sources
      yield { event: 'sources', data: { sources: withHighlights(sources, plan) }, progress }
      continue
    }
    assert(start !== undefined, 'an answer starts before it ends')
    const { finishReason, usage, citations, answer = text } = step
    const stored = { answer, citations, generator: start.generator, finishReason, sources }
    // The next request may have the time for a better answer than a degraded one.
    if (lookup !== undefined && progress.degraded.length === degradedBefore)
      caches.answers.set(lookup, stored)
    instruments.answers.add({ generator: start.generator })
    instruments.tokens.add({ kind: 'prompt' }, usage?.promptTokens ?? 0)
    instruments.tokens.add({ kind: 'output' }, usage?.outputTokens ?? 0)
    const explain = explanation(run, found[0], start.explain)
    yield {
      event: 'done',
      data: { ...stored, sources: withHighlights(sources, plan), usage, explain },
      progress,
    }
  }
}

async function* execute(run: Run): AsyncGenerator<SharedEvent> {
  const { plan, progress } = run
  const found = await Promise.all(plan.parts.map(({ query }) => firstStage(run, query)))
  yield { event: 'retrieved', progress }
  const lookup = lookupFor(run, found)
  const hit = lookup && run.exchange.edge.caches.answers.get(lookup)
  if (hit === undefined) return yield* written(run, found, lookup)
  progress.reused = hit.exact ? 'answer' : 'similar-answer'
  const sources = withHighlights(hit.stored.sources, plan)
  yield { event: 'sources', data: { sources }, progress }
  yield { event: 'delta', data: { text: hit.stored.answer }, progress }
  yield { event: 'done', data: { ...hit.stored, sources }, progress }
}

/** `retrieved`, then `sources`, which comes only once the first token is in hand, then each `delta`, then `done`. */
export async function* answerEvents(
  exchange: Exchange,
  visitor: Visitor,
  request: AnswerRequest,
): AsyncGenerator<Retrieved | GoodEvent, void> {
  const { edge } = exchange
  const plan = planFor('answer', request, visitor, edge.settings)
  const leave = edge.gate.enter(plan.tenant)
  try {
    const source = (signal: AbortSignal): AsyncGenerator<SharedEvent> =>
      execute(new Run(exchange, plan, signal))
    for await (const { item, shared } of edge.answers.join(flightKey(exchange, plan), exchange, source)) {
      const metrics = (): Metrics => report(exchange, item.progress, shared)
      if (item.event === 'sources') metrics()
      if (item.event === 'retrieved') yield { event: 'retrieved', report: metrics }
      else if (item.event === 'done') yield { event: 'done', data: { ...item.data, metrics: metrics() } }
      else yield item
    }
  } finally {
    leave()
  }
}

export async function answer(
  exchange: Exchange,
  visitor: Visitor,
  request: AnswerRequest,
): Promise<AnswerResponse> {
  let response: AnswerResponse | undefined
  for await (const item of answerEvents(exchange, visitor, { ...request, stream: false })) {
    if (item.event === 'done') response = item.data
  }
  assert(response !== undefined, 'an answer ends in "done" or an error')
  return response
}
