import { type Context, Hono } from 'hono'
import { cors } from 'hono/cors'
import { NearsideError } from '../../shared/base/errors.ts'
import { openApiDocument } from '../../shared/http/openapi.ts'
import { noSuchRoute, problemResponse } from '../../shared/http/problem-response.ts'
import type { EdgeSettings } from '../../shared/settings/edge.ts'
import type { Exchange, RouteEnv } from '../query/context.ts'
import { HOP_HEADER } from '../query/run.ts'
import { clientLeft } from '../runtime/clock.ts'
import { addCorsHeaders } from './cors.ts'
import { MCP_ROUTE } from './mcp.ts'
import { NATIVE_ROUTES } from './native.ts'
import { CHAT_ROUTE } from './openai-chat.ts'
import { EMBEDDINGS_ROUTE, MODELS_ROUTE } from './openai-embeddings.ts'
import { RESPONSES_ROUTE } from './openai-responses.ts'
import { OPERATION_ROUTES } from './operations.ts'
import { addReportHeaders, recordResponse } from './response-report.ts'
import type { Route } from './route.ts'

type Handling = Pick<Route, 'path' | 'handle' | 'reshapeError' | 'sameOrigin'>

let description: string | undefined

const ROUTES: Route[] = [
  ...NATIVE_ROUTES,
  CHAT_ROUTE,
  RESPONSES_ROUTE,
  EMBEDDINGS_ROUTE,
  MODELS_ROUTE,
  MCP_ROUTE,
  ...OPERATION_ROUTES,
  {
    method: 'get',
    path: '/openapi.json',
    summary: 'This description.',
    open: true,
    handle() {
      description ??= JSON.stringify(openApiDocument('Nearside edge', ROUTES))
      return new Response(description, { headers: { 'content-type': 'application/json' } })
    },
  },
]

function checkHop({ request, region }: Exchange): void {
  if ((request.headers.get(HOP_HEADER) ?? region.name) === region.name) return
  throw new NearsideError(
    'wrong_region',
    `This edge serves "${region.name}", and takes overflow from no other region.`,
  )
}

async function respond(route: Handling, exchange: Exchange): Promise<Response> {
  try {
    checkHop(exchange)
    return await route.handle(exchange)
  } catch (cause) {
    const error = exchange.signal.aborted ? clientLeft() : cause
    exchange.errorCode = error instanceof NearsideError ? error.code : 'internal'
    const problem = problemResponse(error, exchange.edge.log)
    return route.reshapeError?.(problem) ?? problem
  }
}

function handler(route: Handling, allow?: string): (context: Context<RouteEnv>) => Promise<Response> {
  return async ({ env: { exchange } }) => {
    const response = await respond(route, exchange)
    addReportHeaders(response.headers, exchange)
    if (!route.sameOrigin) addCorsHeaders(response.headers, exchange.request, exchange.edge.settings.cors)
    if (allow !== undefined) response.headers.set('allow', allow)
    recordResponse(exchange, route.path, response.status)
    return response
  }
}

export function createRouter(
  settings: EdgeSettings,
  playground?: (exchange: Exchange) => Response | Promise<Response>,
): Hono<RouteEnv> {
  const app = new Hono<RouteEnv>()
  const { origins, maxAgeSeconds } = settings.cors
  const preflight = cors({
    origin: origins.includes('*') ? '*' : origins,
    allowMethods: ['GET', 'POST'],
    maxAge: maxAgeSeconds,
  })
  app.options('*', preflight)
  for (const route of ROUTES) {
    const allow = route.method.toUpperCase()
    const refuse = (): never => {
      throw new NearsideError('method_not_allowed', `${route.path} takes only ${allow}.`)
    }
    // An id may hold slashes, so it is the rest of the path.
    const pattern = route.path.replace('{id}', '*')
    app.on(allow, pattern, handler(route))
    app.all(pattern, handler({ ...route, handle: refuse }, allow))
  }
  if (playground !== undefined) {
    const handle = async (exchange: Exchange): Promise<Response> => {
      const page = await playground(exchange)
      // A fetched response's headers cannot be changed.
      return new Response(page.body, page)
    }
    for (const path of ['/', '/playground/*']) app.get(path, handler({ path, handle }))
  }
  const missing = ({ request }: Exchange): never => {
    throw noSuchRoute(request)
  }
  app.all('*', handler({ path: 'unknown', handle: missing }))
  return app
}
