import { Hono } from 'hono'
import { probeRoutes } from '../node/server/probe-routes.ts'
import { Answerer } from '../shared/answer/answerer.ts'
import { NearsideError } from '../shared/base/errors.ts'
import type { Logger } from '../shared/base/logger.ts'
import { Authenticator } from '../shared/http/authenticator.ts'
import { readBody } from '../shared/http/body.ts'
import { problemResponse } from '../shared/http/problem-response.ts'
import { mountRoutes, openApiRoute, type Route } from '../shared/http/router.ts'
import { traceparentOf } from '../shared/http/trace.ts'
import { ANSWER_PATH, RANK_PATH } from '../shared/wire/aggregator.ts'
import { parseJson } from '../shared/wire/parse.ts'
import {
  cohereRequestSchema,
  cohereResponse,
  cohereResponseSchema,
  parseCohereRequest,
} from './cohere-rerank.ts'
import { EdgeRoutes } from './edge-routes.ts'
import { AggregatorMetrics } from './metrics.ts'
import { RequestsInProgress } from './requests-in-progress.ts'
import { type Rerankers, RerankService } from './rerank-service.ts'
import type { AggregatorSettings } from './settings.ts'

export interface AggregatorOptions extends Rerankers {
  settings: AggregatorSettings
  log: Logger
}

export interface Aggregator {
  fetch(request: Request): Promise<Response> | Response
  /** `/readyz` fails until this has run. */
  warm(): Promise<void>
  /** Refuses new work, and resolves when the rest has finished or been stopped. */
  drain(): Promise<void>
}

export function createAggregator(options: AggregatorOptions): Aggregator {
  const { settings, reranker, log } = options
  const { budgets } = settings
  const metrics = new AggregatorMetrics()
  const inProgress = new RequestsInProgress(budgets.requestsMax)
  const reranks = new RerankService(options, budgets.queuedRequestsMax, metrics, log)
  const answerer = new Answerer({
    settings: settings.answer,
    llms: settings.llms,
    log,
    metrics: metrics.registry,
  })
  const edgeRoutes = new EdgeRoutes({ settings, reranks, answerer, inProgress, metrics, log })
  const authenticator = settings.auth && new Authenticator(settings.auth)
  metrics.registry.gauge(
    'nearside_requests_in_progress',
    'Streaming answers included.',
    () => inProgress.count,
  )
  let isWarm = false

  async function cohereRerank(request: Request): Promise<Response> {
    const arrivedAtMs = performance.now()
    if (authenticator === undefined) {
      throw new NearsideError(
        'unauthorized',
        'No token can be checked: give this aggregator "auth" settings.',
      )
    }
    const { tenant } = await authenticator.authenticate(request.headers.get('authorization'), 'query')
    const { signal, finish } = inProgress.begin(request)
    try {
      const bytes = await readBody(request, budgets.bodyBytesMax, 'bodyBytesMax')
      const body = parseCohereRequest(parseJson(bytes), budgets.rerankDocumentsMax)
      const job = { tenant, priority: body.priority, signal, deadlineAtMs: arrivedAtMs + body.budgetMs }
      const scores = await reranks.scoreAll(body.query, body.documents, job)
      const headers = { 'server-timing': `rerank;dur=${(performance.now() - arrivedAtMs).toFixed(1)}` }
      return Response.json(cohereResponse(body, scores, reranker.name), { headers })
    } finally {
      finish()
    }
  }

  const internal = { method: 'post', unlisted: true, summary: 'For edges' } as const
  const api: Route<Request>[] = [
    { ...internal, path: RANK_PATH, handle: (request) => edgeRoutes.rank(request) },
    { ...internal, path: ANSWER_PATH, handle: (request) => edgeRoutes.answer(request) },
    {
      method: 'post',
      path: '/v1/rerank',
      summary: "Rerank documents, in Cohere's shape",
      request: cohereRequestSchema,
      response: cohereResponseSchema,
      handle: cohereRerank,
    },
  ]
  const probes = probeRoutes({
    fault() {
      if (inProgress.draining) return 'This aggregator is shutting down.'
      return isWarm ? null : 'The cross-encoder is still warming up.'
    },
    metrics: () => metrics.registry.render(),
    about: () => ({ region: settings.region, reranker: reranker.name }),
  })

  async function serve(route: Route<Request>, request: Request): Promise<Response> {
    const response = await (async () => route.handle(request))().catch((error) =>
      problemResponse(
        request.signal.aborted ? new NearsideError('cancelled', 'The caller disconnected.') : error,
        log,
      ),
    )
    if (api.some(({ path }) => path === route.path)) {
      const { status } = response
      metrics.requests.add({ route: route.path, status: String(status) })
      log.debug({ route: route.path, status, traceparent: traceparentOf(request) }, 'request')
    }
    return response
  }

  const routes = [...api, ...probes, openApiRoute('Nearside aggregator', [...api, ...probes])]
  const app = mountRoutes(new Hono<{ Bindings: object }>(), routes, (route, http) =>
    serve(route, http.req.raw),
  )

  return {
    fetch: (request) => app.fetch(request),
    async warm() {
      await Promise.all([reranks.warm(), answerer.warm()])
      isWarm = true
    },
    drain: () => inProgress.drain(budgets.drainMs).finally(() => answerer.close()),
  }
}
