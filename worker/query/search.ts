import { applyRanking, toPassages } from '../../shared/answer/passages.ts'
import type { Caller } from '../../shared/http/authenticator.ts'
import { highlighter } from '../../shared/shard/keyword/highlight.ts'
import type { Candidate, SearchRequest, SearchResponse } from '../../shared/wire/search.ts'
import { type RequestContext, report } from './context.ts'
import { type Plan, planFor } from './plan.ts'
import { type Found, retrieve } from './retrieval.ts'
import { rankAtAggregator } from './upstream/aggregator.ts'

type Explanation = SearchResponse['explain']

export function withHighlights<Hit extends Candidate>(hits: Hit[], { request }: Plan): Hit[] {
  if (!request.highlight) return hits
  const spansIn = highlighter(request.query, { prefix: request.prefix })
  return hits.map((hit) => ({ ...hit, highlights: spansIn(hit.text) }))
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

async function reranked(
  context: RequestContext,
  plan: Plan,
  { candidates, ranks, key }: Found,
): Promise<{ candidates: Candidate[]; explain?: Explanation }> {
  const { edge, progress } = context
  const { rerank } = plan
  if (rerank === false || candidates.length === 0) return { candidates }
  const rankingKey = key && `${rerank} ${key}`
  const known = edge.caches.rankings.get(rankingKey)
  if (known !== undefined) return { candidates: applyRanking(candidates, known) }
  const { value: reply, miss } = await rankAtAggregator(context, plan, toPassages(candidates, ranks), rerank)
  if (reply === undefined) {
    progress.degrade({ stage: 'rerank', reason: miss })
    return { candidates }
  }
  progress.degrade(...reply.degraded)
  progress.note('rerankQueue', reply.load.queueWaitMs)
  progress.note('rerank', reply.load.computeMs)
  if (reply.degraded.length === 0) edge.caches.rankings.set(rankingKey, reply.ranking)
  return { candidates: applyRanking(candidates, reply.ranking), explain: reply.explain }
}

async function execute(context: RequestContext, plan: Plan): Promise<Omit<SearchResponse, 'metrics'>> {
  const found = await retrieve(context, plan, plan.request.query)
  const { candidates, explain } = await reranked(context, plan, found)
  const best = aboveMinScore(candidates, plan).slice(0, plan.topK)
  const legs = plan.withRanks ? ({ ranks: found.ranks } as unknown as Explanation) : undefined
  return { candidates: withHighlights(best, plan), explain: explanation(plan, found, explain) ?? legs }
}

export async function search(
  context: RequestContext,
  caller: Caller,
  request: SearchRequest,
): Promise<SearchResponse> {
  const { gate, searches } = context.edge
  const plan = planFor(context, 'search', request, caller)
  const leave = gate.enter(plan.tenant)
  try {
    const result = await searches.run(plan.flightKey, context, (signal) =>
      execute({ ...context, signal }, plan),
    )
    return { ...result, metrics: report(context) }
  } finally {
    leave()
  }
}
