import { Hono } from 'hono'
import { cors } from 'hono/cors'
import { probeRoutes } from '../../node/server/probe-routes.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { problemResponse } from '../../shared/http/problem-response.ts'
import { mountRoutes, openApiRoute } from '../../shared/http/router.ts'
import type { IngestContext } from '../context.ts'
import type { UploadReader } from '../files/upload-reader.ts'
import { isBrokerError } from '../stores/broker-error.ts'
import { ADMIN_ROUTES } from './admin-routes.ts'
import { BACKUP_ROUTES } from './backup-routes.ts'
import { DEBEZIUM_ROUTE } from './debezium-routes.ts'
import { DOCUMENT_ROUTES } from './document-routes.ts'
import { fileRoutes } from './file-routes.ts'
import { guard } from './route.ts'
import { SOURCE_ROUTES } from './source-routes.ts'

const API = [...DOCUMENT_ROUTES, ...SOURCE_ROUTES, DEBEZIUM_ROUTE, ...ADMIN_ROUTES, ...BACKUP_ROUTES]

function explained(error: Error): Error {
  if (!isBrokerError(error)) return error
  const detail = `NATS did not answer (${messageOf(error)}); try again.`
  return new NearsideError('unavailable', detail, { cause: error })
}

/** `fault` says why the process is not ready, or null when it is. */
export function ingestApp(
  context: IngestContext,
  uploads: UploadReader,
  fault: () => Promise<string | null>,
): Hono<{ Bindings: object }> {
  const { settings, metrics, log } = context
  async function renderMetrics(): Promise<string> {
    metrics.ready = (await fault()) === null
    return metrics.registry.render()
  }
  const routes = [
    ...[...API, ...fileRoutes(uploads)].map(guard(context)),
    ...probeRoutes({ fault, metrics: renderMetrics }),
  ]
  const app = new Hono<{ Bindings: object }>().onError((error) => problemResponse(explained(error), log))
  const origin = settings.corsOrigins.includes('*') ? '*' : settings.corsOrigins
  if (origin.length > 0) app.use(cors({ origin, exposeHeaders: ['ETag', 'Retry-After'] }))
  return mountRoutes(app, [...routes, openApiRoute('Nearside ingest', routes)], (route, http) =>
    route.handle(http.req.raw),
  )
}
