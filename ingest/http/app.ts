import { Hono } from 'hono'
import { cors } from 'hono/cors'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { METRICS_CONTENT_TYPE } from '../../shared/base/metrics.ts'
import { openApiDocument } from '../../shared/http/openapi.ts'
import { noSuchRoute, problemResponse } from '../../shared/http/problem-response.ts'
import { refuseWrongMethod } from '../../shared/http/wrong-method.ts'
import type { IngestContext } from '../context.ts'
import { isBrokerError } from '../stores/broker-error.ts'
import { ADMIN_OPERATIONS, adminRoutes } from './admin-routes.ts'
import { BACKUP_OPERATIONS, backupRoutes } from './backup-routes.ts'
import { DEBEZIUM_OPERATION, debeziumRoutes } from './debezium-routes.ts'
import { DOCUMENT_OPERATIONS, documentRoutes } from './document-routes.ts'
import { Gate } from './gate.ts'
import { SOURCE_OPERATIONS, sourceRoutes } from './source-routes.ts'

function explained(error: Error): Error {
  return isBrokerError(error)
    ? new NearsideError('unavailable', `NATS did not answer (${messageOf(error)}); try again.`, {
        cause: error,
      })
    : error
}

/** `obstacle` says why the process is not ready, or null when it is. */
export function ingestApp(context: IngestContext, obstacle: () => Promise<string | null>): Hono {
  const gate = new Gate(context)
  const openApi = openApiDocument('Nearside ingest', [
    ...DOCUMENT_OPERATIONS,
    ...SOURCE_OPERATIONS,
    DEBEZIUM_OPERATION,
    ...ADMIN_OPERATIONS,
    ...BACKUP_OPERATIONS,
  ])
  const { corsOrigins } = context.settings
  const app = new Hono()
  if (corsOrigins.length > 0)
    app.use(
      cors({ origin: corsOrigins.includes('*') ? '*' : corsOrigins, exposeHeaders: ['ETag', 'Retry-After'] }),
    )
  return app
    .use(refuseWrongMethod(app, context.log))
    .get('/healthz', (http) => http.json({ status: 'ok' }))
    .get('/readyz', async (http) => {
      const reason = await obstacle()
      if (reason !== null) throw new NearsideError('unavailable', reason)
      return http.json({ status: 'ready' })
    })
    .get('/metrics', async (http) => {
      context.metrics.ready = (await obstacle()) === null
      return http.body(context.metrics.registry.render(), 200, { 'content-type': METRICS_CONTENT_TYPE })
    })
    .get('/openapi.json', (http) => http.json(openApi))
    .route('/', documentRoutes(context, gate))
    .route('/', sourceRoutes(context, gate))
    .route('/', debeziumRoutes(context, gate))
    .route('/', adminRoutes(context, gate))
    .route('/', backupRoutes(context, gate))
    .notFound((http) => problemResponse(noSuchRoute(http.req.raw), context.log))
    .onError((error) => problemResponse(explained(error), context.log))
}
