import { applyRanking, toPassages } from '../../shared/answer/passages.ts'
import type { Caller } from '../../shared/http/authenticator.ts'
import { highlighter } from '../../shared/shard/keyword/highlight.ts'
import { snippetOf } from '../../shared/shard/keyword/snippet.ts'
import type { Ranked } from '../../shared/wire/aggregator.ts'
import type { Candidate, SearchRequest, SearchResponse } from '../../shared/wire/search.ts'
import { HOP_HEADER, type RequestContext, report } from './context.ts'
import { type Plan, planFor } from './plan.ts'
import { relevanceFloors } from './relevance-floors.ts'
import { type Found, retrieve } from './retrieval.ts'
import { rankAtAggregator } from './upstream/aggregator.ts'

type Explanation = SearchResponse['explain']

export function withHighlights<Hit extends Candidate>(
  hits: Hit[],
  { request }: Plan,
  query = request.query,
): Hit[] {
  const { highlight, snippet = request.fields?.includes('snippet'), prefix } = request
  if (!highlight && !snippet) return hits
  const spansIn = highlighter(query, { prefix })
  return hits.map((hit) => ({
    ...hit,
    ...(highlight && { highlights: spansIn(hit.text) }),
    ...(snippet && { snippet: snippetOf(hit.text, spansIn) }),
  }))
}

function relevant(context: RequestContext, candidates: Candidate[], found: Found): Candidate[] {
  const floors = relevanceFloors(context, found)
  const kept = (found.ranks ?? []).filter(
    ({ keyword, vector }) => (keyword?.score ?? 0) >= floors.keyword || (vector?.score ?? 0) >= floors.vector,
  )
  return candidates.filter(({ id }) => kept.some((one) => one.id === id))
}

export function aboveMinScore(candidates: Candidate[], { request: { minScore } }: Plan): Candidate[] {
  return minScore === undefined ? candidates : candidates.filter(({ score }) => score >= minScore)
}

export function explanation(plan: Plan, found: Found, later: Explanation): Explanation {
  if (!plan.request.explain) return undefined
  const firstStage = found.candidates.map(({ id, score }) => ({ id, score }))
  const own = { retrievalQuery: plan.parts[0].query, filter: plan.filter, ranks: found.ranks, firstStage }
  return { ...own, ...later } as unknown as Explanation
}

/** Reranks the leading candidates. The others follow them. */
async function reranked(
  context: RequestContext,
  plan: Plan,
  found: Found,
): Promise<{ candidates: Candidate[]; explain?: Explanation }> {
  const { edge, progress } = context
  const { rerank, depth, slice, prefer = (same) => same } = plan
  const { candidates, ranks, key } = found
  if (rerank === false || slice.offset > 0 || candidates.length === 0) return { candidates }
  function inOrder(ranking: Ranked[]): Candidate[] {
    const ranked = applyRanking(candidates, ranking)
    return [...prefer(ranked.slice(0, ranking.length)), ...ranked.slice(ranking.length)]
  }
  const rankingKey = key && `${rerank} ${key}`
  const known = edge.caches.rankings.get(rankingKey)
  if (known !== undefined) return { candidates: inOrder(known) }
  const { value: reply, miss } = await rankAtAggregator(
    context,
    plan,
    found,
    toPassages(candidates.slice(0, depth), ranks),
    rerank,
  )
  if (reply === undefined) {
    progress.degrade({ stage: 'rerank', reason: miss })
    return { candidates }
  }
  progress.degrade(...reply.degraded)
  progress.note('rerankQueue', reply.load.queueWaitMs)
  progress.note('rerank', reply.load.computeMs)
  if (reply.degraded.length === 0) edge.caches.rankings.set(rankingKey, reply.ranking)
  return { candidates: inOrder(reply.ranking), explain: reply.explain }
}

async function execute(context: RequestContext, plan: Plan): Promise<Omit<SearchResponse, 'metrics'>> {
  const { query, offset = 0, relevantOnly, fields } = plan.request
  const found = await retrieve(context, plan, query)
  const { candidates, explain } = await reranked(context, plan, found)
  const page = aboveMinScore(candidates.slice(offset - plan.slice.offset).slice(0, plan.topK), plan)
  const shown = withHighlights(relevantOnly ? relevant(context, page, found) : page, plan, found.query)
  const { ranks, multilingual, correctedQuery } = found
  const forOtherEdge = context.request.headers.has(HOP_HEADER)
    ? ({ ranks, multilingual } as unknown as Explanation)
    : undefined
  return {
    candidates: fields
      ? shown.map((hit) => Object.fromEntries(fields.map((name) => [name, hit[name]])) as Candidate)
      : shown,
    correctedQuery,
    facets:
      found.facets ??
      (plan.request.facets && Object.fromEntries(plan.request.facets.map((path) => [path, []]))),
    explain: explanation(plan, found, explain) ?? forOtherEdge,
  }
}

export async function search(
  context: RequestContext,
  caller: Caller,
  request: SearchRequest,
): Promise<SearchResponse> {
  const { gate, searches, queryLog } = context.edge
  const plan = planFor(context, 'search', request, caller)
  const leave = gate.enter(plan.tenant)
  try {
    const result = await searches.run(plan.flightKey, context, (signal) =>
      execute({ ...context, signal }, plan),
    )
    const response = { ...result, metrics: report(context) }
    const { headers } = context.request
    // The edge that passed a search on logs it. A token's end is its signature.
    if (!headers.has(HOP_HEADER))
      queryLog?.search(
        plan.tenant,
        caller.address ?? headers.get('authorization')?.slice(-32) ?? '',
        request,
        response,
      )
    return response
  } finally {
    leave()
  }
}
