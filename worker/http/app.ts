import type { Hono } from 'hono'
import { problemResponse } from '../../shared/http/problem-response.ts'
import { continueTrace } from '../../shared/http/trace.ts'
import type { EdgeSettings, EdgeSettingsInput } from '../../shared/settings/edge.ts'
import type { Exchange, RouteEnv } from '../query/context.ts'
import { Edge } from '../query/edge.ts'
import { type Clock, clientLeft, workersClock } from '../runtime/clock.ts'
import { consoleLogger } from '../runtime/console-logger.ts'
import { configurationOf, type EdgeEnv, readSettings } from '../runtime/environment.ts'
import { GarbageCollection } from '../runtime/garbage-collection.ts'
import type { LoadModel } from '../runtime/models/edge-model.ts'
import { ModelHolder } from '../runtime/models/model-holder.ts'
import { regionOf, type Whereabouts } from '../runtime/regions.ts'
import type { Retriever } from '../runtime/retriever.ts'
import { createRouter } from './router.ts'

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

interface Built<Env> {
  env: Env
  configuration: string
  edge: Edge
  router: Hono<RouteEnv>
}

function build<Env extends EdgeEnv>(parts: EdgeParts<Env>, env: Env, previous?: Built<Env>): Built<Env> {
  const configuration = configurationOf(env)
  if (previous?.configuration === configuration) return { ...previous, env }
  const settings = readSettings(env, parts.builtSettings)
  const clock = previous?.edge.clock ?? parts.clock ?? workersClock()
  const edge = new Edge(settings, env, clock, previous?.edge.models ?? new ModelHolder(clock))
  const { playground } = parts
  const router = createRouter(
    settings,
    playground && ((exchange) => playground(exchange.request, exchange.region.settings)),
  )
  return { env, configuration, edge, router }
}

function openExchange<Env extends EdgeEnv>(
  parts: EdgeParts<Env>,
  { edge, env }: Built<Env>,
  request: Request,
  context: ExecutionContext,
): Exchange {
  const region = edge.regions[regionOf(edge.settings, request.cf as Whereabouts | undefined)]
  const controller = new AbortController()
  const hangUp = (): void => controller.abort(clientLeft())
  request.signal.addEventListener('abort', hangUp)
  let retriever: Retriever | undefined
  return {
    ...{ edge, region, request, env, hangUp },
    nodeId: edge.settings.nodeId ?? `${request.cf?.colo ?? region.name}-${edge.instanceId}`,
    trace: continueTrace(request.headers.get('traceparent')),
    arrivedAtMs: edge.clock.now(),
    signal: controller.signal,
    waitUntil: (work) => context.waitUntil(work),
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
    fetch(request, env, context) {
      try {
        if (built?.env !== env) built = build(parts, env, built)
      } catch (error) {
        return problemResponse(error, consoleLogger('error'))
      }
      built.edge.caches.sweepIfDue()
      const exchange = openExchange(parts, built, request, context)
      const response = Promise.resolve(built.router.fetch(request, { exchange }))
      // Without this, a reset connection ends the handler where it stands, and no `finally` runs.
      context.waitUntil(response.finally(() => garbage.afterRequest()))
      return response
    },
  }
}
