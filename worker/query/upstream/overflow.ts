import { NearsideError } from '../../../shared/base/errors.ts'
import { parseJson, parseWith } from '../../../shared/wire/parse.ts'
import { fromProblem, problemSchema } from '../../../shared/wire/problem.ts'
import { type SearchRequest, type SearchResponse, searchResponseSchema } from '../../../shared/wire/search.ts'
import { HOP_HEADER, type RequestContext } from '../context.ts'
import type { Plan } from '../plan.ts'
import type { UpstreamCall, UpstreamReply } from './upstreams.ts'

async function send(
  { edge, region, request, trace }: RequestContext,
  plan: Plan,
  query: string,
  call: UpstreamCall,
): Promise<UpstreamReply<SearchResponse>> {
  const { filter, prefix, typos, facets, maxPerDocument, writeToken, maxStalenessMs, cache, explain } =
    plan.request
  const search: SearchRequest = {
    ...{ filter, prefix, typos, facets, maxPerDocument, writeToken, maxStalenessMs, cache, explain },
    query,
    topK: Math.min(plan.slice.topK, edge.settings.limits.topKMax),
    offset: plan.slice.offset || undefined,
    mode: plan.mode,
    priority: plan.priority,
    tenantId: plan.tenant,
    budgetMs: call.remainingMs,
  }
  const body = new TextEncoder().encode(JSON.stringify(search))
  const headers = new Headers({
    'content-type': 'application/json',
    traceparent: trace.traceparent,
    [HOP_HEADER]: region.name,
  })
  // The other edge checks the client's own token, so it applies the same tenant and filter.
  const authorization = request.headers.get('authorization')
  if (authorization !== null) headers.set('authorization', authorization)

  const { upstreamBytes } = edge.instruments
  upstreamBytes.add({ upstream: 'overflow', direction: 'sent' }, body.length)
  const response = await fetch(`${call.url}/v1/search`, {
    method: 'POST',
    headers,
    body,
    // A redirect could take the question and the client's token out of their region.
    redirect: 'manual',
    signal: call.signal,
  })
  const bytes = new Uint8Array(await response.arrayBuffer())
  upstreamBytes.add({ upstream: 'overflow', direction: 'received' }, bytes.length)
  if (!response.headers.get('content-type')?.includes('json')) {
    throw new NearsideError('upstream_failed', `The overflow edge answered with status ${response.status}.`)
  }
  if (!response.ok) throw fromProblem(parseWith(problemSchema, parseJson(bytes), 'upstream_failed'))
  const value = parseWith(searchResponseSchema, parseJson(bytes), 'upstream_failed')
  return { value, load: { elapsedMs: value.metrics.stagesMs.total ?? null } }
}

/** Has another edge of the region do the first stage. A request that came that way goes no further. */
export async function searchElsewhere(
  context: RequestContext,
  plan: Plan,
  query: string,
): Promise<SearchResponse | undefined> {
  const { region, request, progress, signal } = context
  if (region.settings.overflow.length === 0 || request.headers.has(HOP_HEADER)) return undefined
  const { value } = await progress.timed('overflow', () =>
    region.overflow.call(plan.deadline.slackMs, signal, (call) => send(context, plan, query, call)),
  )
  return value
}
