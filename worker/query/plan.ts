import { CANDIDATES_WANTED } from '../../shared/answer/passages.ts'
import { partsOf, type QuestionPart } from '../../shared/answer/question.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { Caller } from '../../shared/http/authenticator.ts'
import { requireScope } from '../../shared/http/authenticator.ts'
import type { EdgeSettings } from '../../shared/settings/edge.ts'
import { allOf, validateFilter } from '../../shared/shard/filter/validate.ts'
import { RESULTS_MAX } from '../../shared/shard/fusion.ts'
import type { AnswerRequest } from '../../shared/wire/answer.ts'
import type { Filter } from '../../shared/wire/filter.ts'
import type { Priority, SearchMode, SearchRequest } from '../../shared/wire/search.ts'
import { Deadline } from '../runtime/deadline.ts'
import { HOP_HEADER, type RequestContext } from './context.ts'
import { type Prefer, preferencesOf } from './preferences.ts'

const SEARCH_TOP_K = 10
/** For retrieval and the rerank, where no budget is given. An LLM's time comes on top. */
const STAGES_BUDGET_MS = 1000

/** Boosts and phrases choose among this many. Each has its text read, which is what a longer list would cost. */
const PREFERRED_AMONG = 100

type AnyRequest = AnswerRequest & SearchRequest

/** A request with its limits checked, its defaults filled in and its token applied. */
export interface Plan {
  /** As the client sent it, less what a caller without a token may not have. */
  request: AnyRequest
  tenant: string
  /** Who shares the processor equally: a tenant or, on a public edge, an address. */
  client: string
  priority: Priority
  /** What is retrieved with. A search has one part, and so have most questions. */
  parts: QuestionPart[]
  /** The request's and the token's. */
  filter: Filter | undefined
  mode: SearchMode
  rerank: boolean | 'full'
  topK: number
  /** The part of the first stage's list that is read. */
  slice: { offset: number; topK: number; pageSize: number }
  /** How many leading candidates a rerank or an answer takes. */
  depth: number
  /** For the first `slice.pageSize` candidates of the list. */
  prefer: Prefer | undefined
  /** Whether each leg's raw scores are needed. */
  withRanks: boolean
  /** Undefined if the request may not use caches. */
  cacheKey(...parts: unknown[]): string | undefined
  /** Requests with the same key share their work. */
  flightKey: string | undefined
  deadline: Deadline
  /** Whether the budget leaves out the wait for an LLM. */
  waitsForLlm: boolean
}

function checkLimits(request: AnyRequest, { limits }: EdgeSettings): void {
  const { query, topK, offset = 0, filter, boost = [] } = request
  if (query.length > limits.queryCharsMax && [...query].length > limits.queryCharsMax) {
    const detail = `"query" is over ${limits.queryCharsMax} characters (queryCharsMax); shorten it.`
    throw new NearsideError('limit_exceeded', detail)
  }
  if (topK !== undefined && topK > limits.topKMax) {
    throw new NearsideError('limit_exceeded', `"topK" is over ${limits.topKMax} (topKMax); ask for fewer.`)
  }
  if (offset > 0 && offset + (topK ?? SEARCH_TOP_K) > RESULTS_MAX) {
    throw new NearsideError(
      'limit_exceeded',
      `"offset" and "topK" reach past result ${RESULTS_MAX}; narrow the search.`,
    )
  }
  if (filter !== undefined) validateFilter(filter, limits)
  for (const [at, one] of boost.entries()) {
    try {
      if ('filter' in one) validateFilter(one.filter, limits)
    } catch (cause) {
      throw cause instanceof NearsideError
        ? new NearsideError(cause.code, `In "boost.${at}": ${cause.message}`)
        : cause
    }
  }
}

export function checkRights(request: Partial<AnswerRequest>, caller: Caller, { limits }: EdgeSettings): void {
  if (request.tenantId !== undefined && request.tenantId !== caller.tenant) {
    throw new NearsideError(
      'forbidden',
      '"tenantId" is not the tenant of the token; remove it or correct it.',
    )
  }
  if (request.explain) requireScope(caller, 'explain')
  try {
    if (caller.filter !== undefined) validateFilter(caller.filter, limits)
  } catch (cause) {
    if (!(cause instanceof NearsideError)) throw cause
    throw new NearsideError('unauthorized', `The token's "filter" claim is wrong. ${cause.message}`)
  }
}

/** Anyone may call a public edge, and its operator pays. So nothing asked for there costs more than the default. */
function withinDefaults(request: AnyRequest, budgetMsMax: number, settings: EdgeSettings): AnyRequest {
  const { priority, rerank, budgetMs, maxTokens } = request
  return {
    ...request,
    priority: priority === 'high' ? 'normal' : priority,
    rerank: rerank === 'full' ? true : rerank,
    budgetMs: budgetMs !== undefined && budgetMs <= budgetMsMax ? budgetMs : undefined,
    maxTokens: maxTokens && Math.min(maxTokens, settings.answer.outputTokens),
    contextTokens: undefined,
    sourcesMax: undefined,
  }
}

export function planFor(
  { edge: { settings, clock }, region, request: http, arrivedAtMs }: RequestContext,
  route: 'search' | 'answer',
  asked: AnyRequest,
  caller: Caller,
): Plan {
  checkRights(asked, caller, settings)
  checkLimits(asked, settings)
  const { budgets, limits, admission } = settings
  const isAnswer = route === 'answer'
  const usualBudgetMs = isAnswer || asked.rerank ? (budgets.answerMs ?? STAGES_BUDGET_MS) : budgets.searchMs
  const request = caller.address === undefined ? asked : withinDefaults(asked, usualBudgetMs, settings)
  const rerank = request.rerank ?? isAnswer
  const topK = request.topK ?? Math.min(limits.topKMax, isAnswer ? CANDIDATES_WANTED : SEARCH_TOP_K)
  const filter = allOf(caller.filter, request.filter)
  const depth = rerank && !isAnswer ? Math.max(topK, Math.min(limits.topKMax, CANDIDATES_WANTED)) : topK
  const prefer = preferencesOf(request, clock.now())
  const pageSize = prefer ? Math.max(depth, PREFERRED_AMONG) : depth
  const { offset = 0 } = request
  // What is ordered anew must be read whole, whichever part of it is shown.
  const isReordered = (rerank !== false || prefer !== undefined) && offset < pageSize
  const slice = isReordered
    ? { offset: 0, topK: Math.max(pageSize, offset + topK), pageSize }
    : { offset, topK, pageSize }
  const hop = http.headers.get(HOP_HEADER)
  const mayReuse = request.cache !== false && request.explain !== true
  const cacheKey: Plan['cacheKey'] = (...parts) =>
    mayReuse ? JSON.stringify([caller.tenant, region.name, ...parts]) : undefined
  return {
    ...{ request, filter, rerank, topK, slice, depth, prefer, cacheKey },
    tenant: caller.tenant,
    client: caller.address ?? caller.tenant,
    priority: request.priority ?? 'normal',
    parts: isAnswer
      ? partsOf(request.query, request.history)
      : [{ query: request.query, question: request.query }],
    mode: request.mode ?? 'hybrid',
    // The edge that passed a search on may be answering, and judges relevance by the cosines.
    withRanks: isAnswer || request.explain === true || request.relevantOnly === true || hop !== null,
    // What an earlier request retrieved may have grown too stale by the time that this one joins it.
    flightKey: request.maxStalenessMs === undefined ? cacheKey(filter, request, hop) : undefined,
    deadline: new Deadline(clock, arrivedAtMs, {
      ms: request.budgetMs ?? usualBudgetMs,
      explicit: request.budgetMs !== undefined,
      headroomShare: admission.headroomShare,
    }),
    waitsForLlm: request.budgetMs === undefined && budgets.answerMs === undefined,
  }
}
