import { z } from 'zod'
import { NearsideError } from '../../shared/base/errors.ts'
import { METRICS_CONTENT_TYPE } from '../../shared/base/metrics.ts'
import type { Exchange } from '../query/context.ts'
import { awaitModel } from '../query/embeddings.ts'
import { LATE, within } from '../runtime/clock.ts'
import type { Route } from './route.ts'

/** A probe is answered within this, and the warm-up goes on behind it. */
const READY_WAIT_MS = 5000

const statusSchema = z.object({ status: z.string(), region: z.string(), edgeNodeId: z.string() })

function status({ region, nodeId }: Exchange, text: string): Response {
  return Response.json({ status: text, region: region.name, edgeNodeId: nodeId })
}

/** Probes go on for ever, and must not bring back a model that has given way to those in use. */
const warmed = new WeakSet<Exchange['edge']>()

async function warm(exchange: Exchange): Promise<void> {
  const { clock, settings } = exchange.edge
  const model =
    !warmed.has(exchange.edge) &&
    settings.model &&
    awaitModel(exchange, settings.model, settings.budgets.coldWaitMs)
  const warming = Promise.all([model, exchange.retriever().warm()])
  exchange.waitUntil(warming.catch(() => {}))
  if ((await within(clock, READY_WAIT_MS, warming)) === LATE) {
    throw new NearsideError('unavailable', 'The model or the pinned shards are still loading.')
  }
  warmed.add(exchange.edge)
}

export const OPERATION_ROUTES: Route[] = [
  {
    method: 'get',
    path: '/healthz',
    summary: 'Whether the Worker runs.',
    open: true,
    response: statusSchema,
    handle: (exchange) => status(exchange, 'ok'),
  },
  {
    method: 'get',
    path: '/readyz',
    summary: 'Warms the model and the pinned shards, and says whether they are loaded.',
    open: true,
    response: statusSchema,
    async handle(exchange) {
      await warm(exchange)
      return status(exchange, 'ready')
    },
  },
  {
    method: 'get',
    path: '/metrics',
    summary: 'Prometheus metrics of the isolate that answers. Takes the metrics token.',
    sameOrigin: true,
    async handle({ edge, request, env }) {
      await edge.doorkeeper.guardMetrics(request, env)
      return new Response(edge.instruments.registry.render(), {
        headers: { 'content-type': METRICS_CONTENT_TYPE },
      })
    },
  },
]
