import { applyRanking, toPassages } from '../../shared/answer/passages.ts'
import { assert } from '../../shared/base/errors.ts'
import { highlighter } from '../../shared/shard/keyword/highlight.ts'
import type { Candidate, SearchRequest, SearchResponse } from '../../shared/wire/search.ts'
import type { Visitor } from '../admission/auth.ts'
import type { Exchange } from './context.ts'
import type { Found } from './local-retrieval.ts'
import { type Plan, planFor } from './plan.ts'
import { firstStage } from './retrieval.ts'
import { flightKey, HOP_HEADER, type Progress, Run, report } from './run.ts'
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

export function explanation({ plan }: Run, found: Found, later: Explanation): Explanation {
  if (!plan.request.explain) return undefined
  const firstStage = found.candidates.map(({ id, score }) => ({ id, score }))
  const own = { retrievalQuery: plan.parts[0].query, filter: plan.filter, ranks: found.ranks, firstStage }
  return { ...own, ...later } as unknown as Explanation
}

async function reranked(run: Run, found: Found): Promise<{ candidates: Candidate[]; explain?: Explanation }> {
  const { rerank } = run.plan
  const { candidates } = found
  if (rerank === false || candidates.length === 0) return { candidates }
  const { rankings } = run.exchange.edge.caches
  const key = found.key && `${rerank} ${found.key}`
  const known = rankings.get(key)
  if (known !== undefined) return { candidates: applyRanking(candidates, known) }
  const { value: reply, miss } = await rankAtAggregator(run, toPassages(candidates, found.ranks), rerank)
  if (reply === undefined) {
    run.degrade({ stage: 'rerank', reason: miss })
    return { candidates }
  }
  run.degrade(...reply.degraded)
  run.note('rerankQueue', reply.load.queueWaitMs)
  run.note('rerank', reply.load.computeMs)
  if (reply.degraded.length === 0) rankings.set(key, reply.ranking)
  return { candidates: applyRanking(candidates, reply.ranking), explain: reply.explain }
}

async function* execute(run: Run): AsyncGenerator<Omit<SearchResponse, 'metrics'> & { progress: Progress }> {
  const { plan, progress } = run
  const found = await firstStage(run, plan.request.query)
  const { candidates, explain } = await reranked(run, found)
  const best = aboveMinScore(candidates, plan).slice(0, plan.topK)
  const legs = plan.withRanks ? ({ ranks: found.ranks } as unknown as Explanation) : undefined
  yield {
    candidates: withHighlights(best, plan),
    explain: explanation(run, found, explain) ?? legs,
    progress,
  }
}

export async function search(
  exchange: Exchange,
  visitor: Visitor,
  request: SearchRequest,
): Promise<SearchResponse> {
  const { edge } = exchange
  const plan = planFor('search', request, visitor, edge.settings)
  // The edge that passed this on may be answering, and judges relevance by the cosines.
  plan.withRanks ||= exchange.request.headers.has(HOP_HEADER)
  const leave = edge.gate.enter(plan.tenant)
  try {
    let response: SearchResponse | undefined
    const source = (signal: AbortSignal): ReturnType<typeof execute> =>
      execute(new Run(exchange, plan, signal))
    for await (const { item, shared } of edge.searches.join(flightKey(exchange, plan), exchange, source)) {
      response = {
        candidates: item.candidates,
        metrics: report(exchange, item.progress, shared),
        explain: item.explain,
      }
    }
    assert(response !== undefined, 'a search ends in a result or an error')
    return response
  } finally {
    leave()
  }
}
