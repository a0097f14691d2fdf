import { z } from 'zod'
import { NearsideError } from '../../shared/base/errors.ts'
import { METRICS_CONTENT_TYPE } from '../../shared/base/metrics.ts'
import type { RequestContext } from '../query/context.ts'
import { awaitModel } from '../query/embeddings.ts'
import { LATE, within } from '../runtime/clock.ts'
import type { EdgeRoute } from './route.ts'

/** A probe is answered within this, and the warm-up goes on behind it. */
const READY_WAIT_MS = 5000

const statusSchema = z.object({ status: z.string(), region: z.string(), edgeNodeId: z.string() })

function status({ region, nodeId }: RequestContext, text: string): Response {
  return Response.json({ status: text, region: region.name, edgeNodeId: nodeId })
}

/** Probes go on for ever, and must not bring back a model that has given way to those in use. */
const warmed = new WeakSet<RequestContext['edge']>()

async function warm(context: RequestContext): Promise<void> {
  const { clock, settings } = context.edge
  const model =
    !warmed.has(context.edge) &&
    settings.model &&
    awaitModel(context, settings.model, settings.budgets.coldWaitMs)
  const warming = Promise.all([model, context.retriever().warm()])
  context.waitUntil(warming.catch(() => {}))
  if ((await within(clock, READY_WAIT_MS, warming)) === LATE) {
    throw new NearsideError('unavailable', 'The model or the pinned shards are still loading.')
  }
  warmed.add(context.edge)
}

export const OPERATION_ROUTES: EdgeRoute[] = [
  {
    method: 'get',
    path: '/healthz',
    summary: 'Whether the Worker runs.',
    open: true,
    response: statusSchema,
    handle: (context) => status(context, 'ok'),
  },
  {
    method: 'get',
    path: '/readyz',
    summary: 'Warms the model and the pinned shards, and says whether they are loaded.',
    open: true,
    response: statusSchema,
    async handle(context) {
      await warm(context)
      return status(context, 'ready')
    },
  },
  {
    method: 'get',
    path: '/metrics',
    summary: 'Prometheus metrics of the isolate that answers. Takes the metrics token.',
    sameOrigin: true,
    async handle({ edge, request, env }) {
      await edge.auth.guardMetrics(request, env)
      return new Response(edge.instruments.registry.render(), {
        headers: { 'content-type': METRICS_CONTENT_TYPE },
      })
    },
  },
]
