import { Hono } from 'hono'
import { Answerer } from '../shared/answer/answerer.ts'
import { NearsideError } from '../shared/base/errors.ts'
import type { Logger } from '../shared/base/logger.ts'
import { METRICS_CONTENT_TYPE } from '../shared/base/metrics.ts'
import { Authenticator } from '../shared/http/authenticator.ts'
import { readBody } from '../shared/http/body.ts'
import { type Operation, openApiDocument } from '../shared/http/openapi.ts'
import { noSuchRoute, problemResponse } from '../shared/http/problem-response.ts'
import { refuseWrongMethod } from '../shared/http/wrong-method.ts'
import type { CrossEncoder } from '../shared/model/model.ts'
import { ANSWER_PATH, RANK_PATH } from '../shared/wire/aggregator.ts'
import { parseJson } from '../shared/wire/parse.ts'
import {
  cohereRequestSchema,
  cohereResponse,
  cohereResponseSchema,
  parseCohereRequest,
} from './cohere-rerank.ts'
import { EdgeRoutes, traceparentOf } from './edge-routes.ts'
import { AggregatorMetrics } from './metrics.ts'
import { RequestsInProgress } from './requests-in-progress.ts'
import { RerankService } from './rerank-service.ts'
import type { AggregatorSettings } from './settings.ts'

export interface AggregatorOptions {
  settings: AggregatorSettings
  reranker: CrossEncoder
  /** Reads the candidates first, and alone when `reranker` is too busy. */
  smallReranker?: CrossEncoder
  log: Logger
}

export interface Aggregator {
  fetch(request: Request): Promise<Response> | Response
  /** `/readyz` fails until this has run. */
  warm(): Promise<void>
  /** Refuses new work, and resolves when the rest has finished or been stopped. */
  drain(): Promise<void>
}

const COHERE_PATH = '/v1/rerank'
const ROUTES = new Set([RANK_PATH, ANSWER_PATH, COHERE_PATH])

const OPERATIONS: Operation[] = [
  {
    method: 'post',
    path: COHERE_PATH,
    summary: "Rerank documents, in Cohere's shape",
    request: cohereRequestSchema,
    response: cohereResponseSchema,
  },
  { method: 'get', path: '/healthz', summary: 'Whether the process is alive' },
  { method: 'get', path: '/readyz', summary: 'Whether it is warm and not shutting down' },
  { method: 'get', path: '/metrics', summary: 'Prometheus metrics' },
]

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

  const app = new Hono()
  app.use(async (context, next) => {
    await next()
    const { path, raw } = context.req
    if (!ROUTES.has(path)) return
    const { status } = context.res
    metrics.requests.add({ route: path, status: String(status) })
    log.debug({ route: path, status, traceparent: traceparentOf(raw) }, 'request')
  })
  app.use(refuseWrongMethod(app, log))
  app.post(RANK_PATH, ({ req }) => edgeRoutes.rank(req.raw))
  app.post(ANSWER_PATH, ({ req }) => edgeRoutes.answer(req.raw))
  app.post(COHERE_PATH, ({ req }) => cohereRerank(req.raw))
  app.get('/healthz', () => Response.json({ status: 'ok' }))
  app.get('/readyz', () => {
    if (inProgress.draining) throw new NearsideError('unavailable', 'This aggregator is shutting down.')
    if (!isWarm) throw new NearsideError('unavailable', 'The cross-encoder is still warming up.')
    return Response.json({ status: 'ready', region: settings.region, reranker: reranker.name })
  })
  app.get(
    '/metrics',
    () => new Response(metrics.registry.render(), { headers: { 'content-type': METRICS_CONTENT_TYPE } }),
  )
  app.get('/openapi.json', () => Response.json(openApiDocument('Nearside aggregator', OPERATIONS)))
  app.notFound(({ req }) => problemResponse(noSuchRoute(req.raw), log))
  app.onError((error, { req }) =>
    problemResponse(
      req.raw.signal.aborted ? new NearsideError('cancelled', 'The caller disconnected.') : error,
      log,
    ),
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
