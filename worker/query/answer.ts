import type { Caller } from '../../shared/http/authenticator.ts'
import { corrected } from '../../shared/shard/keyword/typos.ts'
import type { AnswerRequest, AnswerResponse } from '../../shared/wire/answer.ts'
import { openBriefly } from './answer-task.ts'
import type { AnswerLookup } from './caching/answer-cache.ts'
import { type RequestContext, report } from './context.ts'
import { type AnswerUpdate, generate, type Written } from './generation.ts'
import { type Plan, planFor } from './plan.ts'
import { type Found, retrieve } from './retrieval.ts'
import { aboveMinScore, explanation, withHighlights } from './search.ts'

function lookupFor({ request, rerank }: Plan, found: readonly Found[]): AnswerLookup | undefined {
  const [{ vector, candidates, index }] = found
  const scopes = found.map(({ scope }) => scope)
  if (scopes.includes(undefined)) return undefined
  const { query, history = [], maxTokens, minScore, contextTokens, sourcesMax } = request
  const options = [rerank, maxTokens, minScore, contextTokens, sourcesMax, index?.answer]
  return {
    scope: JSON.stringify([scopes, options, history]),
    question: query,
    // The vector of a follow-up is mostly its history's, and that of one part says nothing of the others.
    vector: history.length === 0 && found.length === 1 ? vector : undefined,
    candidates,
  }
}

async function execute(
  context: RequestContext,
  plan: Plan,
  send: (update: AnswerUpdate) => void,
): Promise<Written> {
  const { edge, progress } = context
  const { caches, instruments } = edge
  const found = await Promise.all(plan.parts.map(({ query }) => retrieve(context, plan, query)))
  send({ event: 'retrieved' })

  const corrections = found.flatMap((part) => part.corrections ?? [])
  const correctedQuery =
    corrections.length > 0 ? corrected(plan.request.query, corrections) : found[0].correctedQuery
  const lookup = lookupFor(plan, found)
  const hit = lookup && caches.answers.get(lookup)
  if (hit !== undefined) {
    progress.reused = hit.exact ? 'answer' : 'similar-answer'
    const sources = withHighlights(hit.stored.sources, plan)
    send({ event: 'sources', data: { sources } })
    send({ event: 'delta', data: { text: hit.stored.answer } })
    return { ...hit.stored, sources, correctedQuery }
  }

  const parts = plan.parts.map((part, at) => ({
    ...found[at],
    question: corrected(part.question, found[at].corrections ?? []),
    candidates: aboveMinScore(found[at].candidates.slice(0, plan.depth), plan),
  }))
  const degradedBefore = progress.degraded.length
  const index = found[0].index ?? (await openBriefly(context, plan))
  const { usage, explain, ...stored } = await generate(context, plan, parts, index, send)
  // The next request may have the time for a better answer than a degraded one.
  if (lookup !== undefined && progress.degraded.length === degradedBefore) caches.answers.set(lookup, stored)
  instruments.answers.add({ generator: stored.generator })
  instruments.tokens.add({ kind: 'prompt' }, usage?.promptTokens ?? 0)
  instruments.tokens.add({ kind: 'output' }, usage?.outputTokens ?? 0)
  const sources = withHighlights(stored.sources, plan)
  return { ...stored, sources, correctedQuery, usage, explain: explanation(plan, found[0], explain) }
}

/** With `stream`, `onUpdate` gets `sources` once the first token is in hand, and then each `delta`. */
export async function answer(
  context: RequestContext,
  caller: Caller,
  request: AnswerRequest,
  onUpdate?: (update: AnswerUpdate) => void,
): Promise<AnswerResponse> {
  const { gate, answers, queryLog } = context.edge
  const plan = planFor(context, 'answer', request, caller)
  const leave = gate.enter(plan.tenant)
  try {
    const written = await answers.run(
      plan.flightKey,
      context,
      (signal, send) => execute({ ...context, signal }, plan, send),
      onUpdate,
    )
    const response = { ...written, metrics: report(context) }
    queryLog?.answer(plan.tenant, request.query, response)
    return response
  } finally {
    leave()
  }
}
