import { Hono } from 'hono'
import { cors } from 'hono/cors'
import { NearsideError } from '../../shared/base/errors.ts'
import { problemResponse } from '../../shared/http/problem-response.ts'
import { mountRoutes } from '../../shared/http/router.ts'
import { continueTrace } from '../../shared/http/trace.ts'
import type { EdgeSettings, EdgeSettingsInput } from '../../shared/settings/edge.ts'
import { HOP_HEADER, type RequestContext } from '../query/context.ts'
import { Edge } from '../query/edge.ts'
import { Progress } from '../query/progress.ts'
import { type Clock, clientLeft, workersClock } from '../runtime/clock.ts'
import { consoleLogger } from '../runtime/console-logger.ts'
import { configurationOf, type EdgeEnv, readSettings } from '../runtime/environment.ts'
import { GarbageCollection } from '../runtime/garbage-collection.ts'
import type { LoadModel } from '../runtime/models/edge-model.ts'
import { ModelHolder } from '../runtime/models/model-holder.ts'
import { type Geo, regionOf } from '../runtime/regions.ts'
import type { Retriever } from '../runtime/retriever.ts'
import { addCorsHeaders } from './cors.ts'
import { addReportHeaders, recordResponse } from './response-report.ts'
import type { EdgeRoute } from './route.ts'
import { EDGE_ROUTES } from './routes.ts'

export type { EdgeEnv }

/** What differs between kinds of edge. */
export interface EdgeParts<Env extends EdgeEnv> {
  loadModel: LoadModel
  /** Settings that were built into the script. `NEARSIDE_EDGE` overrides them. */
  builtSettings?: EdgeSettingsInput
  /** Called at most once for a request. `settings.region` is that request's region. */
  retriever(env: Env, request: Request, settings: EdgeSettings): Retriever
  /** Serves `GET /` and everything under `/playground/`, without a token. */
  playground?(request: Request, settings: EdgeSettings): Response | Promise<Response>
  clock?: Clock
}

type Router = Hono<{ Bindings: RequestContext }>

interface Built<Env> {
  env: Env
  configuration: string
  edge: Edge
  router: Router
}

async function handle(route: EdgeRoute, context: RequestContext): Promise<Response> {
  const { edge, region, request, signal } = context
  try {
    if ((request.headers.get(HOP_HEADER) ?? region.name) !== region.name) {
      const detail = `This edge serves "${region.name}", and takes overflow from no other region.`
      throw new NearsideError('wrong_region', detail)
    }
    return await route.handle(context)
  } catch (cause) {
    const error = signal.aborted ? clientLeft() : cause
    context.errorCode = error instanceof NearsideError ? error.code : 'internal'
    const problem = problemResponse(error, edge.log)
    return route.reshapeError?.(problem) ?? problem
  }
}

function createRouter(settings: EdgeSettings, playground: EdgeParts<EdgeEnv>['playground']): Router {
  const { origins, maxAgeSeconds: maxAge } = settings.cors
  const router: Router = new Hono()
  const origin = origins.includes('*') ? '*' : origins
  router.options('*', cors({ origin, allowMethods: ['GET', 'POST'], maxAge }))
  const pages = playground === undefined ? [] : pageRoutes(playground)
  return mountRoutes(router, [...EDGE_ROUTES, ...pages], async (route, { env: context }) => {
    const response = await handle(route, context)
    addReportHeaders(response.headers, context)
    if (!route.sameOrigin) addCorsHeaders(response.headers, context.request, settings.cors)
    recordResponse(context, route.path, response.status)
    return response
  })
}

function pageRoutes(serve: NonNullable<EdgeParts<EdgeEnv>['playground']>): EdgeRoute[] {
  return ['/', '/playground/*'].map((path) => ({
    method: 'get',
    path,
    summary: 'The playground.',
    sameOrigin: true,
    async handle({ request, region }) {
      const page = await serve(request, region.settings)
      // A fetched response's headers cannot be changed.
      return new Response(page.body, page)
    },
  }))
}

function build<Env extends EdgeEnv>(parts: EdgeParts<Env>, env: Env, previous?: Built<Env>): Built<Env> {
  const configuration = configurationOf(env)
  if (previous?.configuration === configuration) return { ...previous, env }
  const settings = readSettings(env, parts.builtSettings)
  const clock = previous?.edge.clock ?? parts.clock ?? workersClock()
  const edge = new Edge(settings, env, clock, previous?.edge.models ?? new ModelHolder(clock))
  return { env, configuration, edge, router: createRouter(settings, parts.playground) }
}

function contextOf<Env extends EdgeEnv>(
  parts: EdgeParts<Env>,
  { edge, env }: Built<Env>,
  request: Request,
  execution: ExecutionContext,
): RequestContext {
  const region = edge.regions[regionOf(edge.settings, request.cf as Geo | undefined)]
  const controller = new AbortController()
  const hangUp = (): void => controller.abort(clientLeft())
  request.signal.addEventListener('abort', hangUp)
  const trace = continueTrace(request.headers.get('traceparent'))
  let retriever: Retriever | undefined
  return {
    ...{ edge, region, request, env, trace, hangUp },
    nodeId: edge.settings.nodeId ?? `${request.cf?.colo ?? region.name}-${edge.instanceId}`,
    progress: new Progress(trace.requestId, edge.clock, edge.instruments),
    arrivedAtMs: edge.clock.now(),
    signal: controller.signal,
    waitUntil: (work) => execution.waitUntil(work),
    loadModel: (fingerprint) => parts.loadModel(env.ASSETS, fingerprint),
    retriever() {
      retriever ??= parts.retriever(env, request, region.settings)
      return retriever
    },
  }
}

/** The stateless edge Worker. It needs the compatibility flag `enable_request_signal`. */
export function createEdge<Env extends EdgeEnv>(parts: EdgeParts<Env>): ExportedHandler<Env> {
  let built: Built<Env> | undefined
  const garbage = new GarbageCollection()
  return {
    fetch(request, env, execution) {
      try {
        if (built?.env !== env) built = build(parts, env, built)
      } catch (error) {
        return problemResponse(error, consoleLogger('error'))
      }
      built.edge.caches.sweepIfDue()
      const context = contextOf(parts, built, request, execution)
      const response = Promise.resolve(built.router.fetch(request, context))
      // Without this, a reset connection ends the handler where it stands, and no `finally` runs.
      execution.waitUntil(response.finally(() => garbage.afterRequest()))
      return response
    },
  }
}
