import type { Context, Hono } from 'hono'
import { NearsideError } from '../base/errors.ts'
import { type Operation, openApiDocument } from './openapi.ts'

/** A handler beside its OpenAPI description, so that neither exists without the other. */
export interface Route<Call> extends Operation {
  handle(call: Call): Response | Promise<Response>
}

/** The route that describes the others. */
export function openApiRoute(title: string, routes: readonly Operation[]): Route<unknown> {
  let document: string | undefined
  const route: Route<unknown> = {
    method: 'get',
    path: '/openapi.json',
    summary: 'This description.',
    open: true,
    handle() {
      document ??= JSON.stringify(openApiDocument(title, [...routes, route]))
      return new Response(document, { headers: { 'content-type': 'application/json' } })
    },
  }
  return route
}

/** What precedes a path's placeholder. An id may hold slashes, so it is the rest of the path. */
export const prefixOf = (path: string): string => path.replace(/\{\w+\}$/, '')

const patternOf = (path: string): string => path.replace(/\{\w+\}$/, '*')

function wrongMethod(path: string, routes: readonly Operation[]): NearsideError {
  const serving = routes.filter(
    (other) => other.path === path || (other.path.endsWith('}') && path.startsWith(prefixOf(other.path))),
  )
  const allow = [...new Set(serving.map(({ method }) => method.toUpperCase()))].join(', ')
  return new NearsideError('method_not_allowed', `${path} takes only ${allow}.`, { extensions: { allow } })
}

export function noSuchRoute({ method, url }: Request): NearsideError {
  return new NearsideError(
    'not_found',
    `There is no route ${method} ${new URL(url).pathname}; /openapi.json lists them.`,
  )
}

/**
 * Adds the routes to `app`, whose middleware comes first. Each request goes to `serve` with its route or,
 * where none fits, with one that throws the 404 or the 405.
 */
export function mountRoutes<Own extends Route<never>, Bindings extends object>(
  app: Hono<{ Bindings: Bindings }>,
  routes: readonly Own[],
  serve: (route: Own, http: Context<{ Bindings: Bindings }>) => Response | Promise<Response>,
): Hono<{ Bindings: Bindings }> {
  const refusing = (route: Partial<Own>, error: NearsideError): Own =>
    ({ ...route, open: true, handle: () => Promise.reject(error) }) as unknown as Own
  // Hono would let `/a/*` match `/a` too.
  const on = (method: string, path: string, routeFor: () => Own): unknown =>
    app.on(method, patternOf(path), (http, next) =>
      path.endsWith('}') && !http.req.path.startsWith(prefixOf(path)) ? next() : serve(routeFor(), http),
    )
  for (const route of routes) on(route.method, route.path, () => route)
  for (const route of routes) on('ALL', route.path, () => refusing(route, wrongMethod(route.path, routes)))
  const unknown = { path: 'unknown' } as Partial<Own>
  return app.all('*', (http) => serve(refusing(unknown, noSuchRoute(http.req.raw)), http))
}
