import { NearsideError } from '../../shared/base/errors.ts'
import { METRICS_CONTENT_TYPE } from '../../shared/base/metrics.ts'
import type { Route } from '../../shared/http/router.ts'

export interface Probes {
  /** Why the process is not ready, or null when it is. */
  fault(): Promise<string | null> | string | null
  metrics(request: Request): Promise<string> | string
  /** Added to the replies of `/healthz` and `/readyz`. */
  about?(): object
}

/** What a load balancer and Prometheus ask of every Node process. */
export function probeRoutes({ fault, metrics, about }: Probes): Route<Request>[] {
  const probe = { method: 'get', open: true } as const
  return [
    {
      ...probe,
      path: '/healthz',
      summary: 'Whether the process is alive',
      handle: () => Response.json({ status: 'ok', ...about?.() }),
    },
    {
      ...probe,
      path: '/readyz',
      summary: 'Whether it can take requests',
      async handle() {
        const reason = await fault()
        if (reason !== null) throw new NearsideError('unavailable', reason)
        return Response.json({ status: 'ready', ...about?.() })
      },
    },
    {
      ...probe,
      path: '/metrics',
      summary: 'Prometheus metrics',
      handle: async (request) =>
        new Response(await metrics(request), { headers: { 'content-type': METRICS_CONTENT_TYPE } }),
    },
  ]
}
