import type { Caller } from '../../shared/http/authenticator.ts'
import { readBody } from '../../shared/http/body.ts'
import type { Route } from '../../shared/http/router.ts'
import { parseJson } from '../../shared/wire/parse.ts'
import type { PublicRoute } from '../admission/auth.ts'
import type { RequestContext } from '../query/context.ts'

export interface EdgeRoute extends Route<RequestContext> {
  /** Gets no CORS headers, so that no page of another origin can read it. */
  sameOrigin?: boolean
  /** Rewrites a problem response, for clients that expect another shape. */
  reshapeError?(problem: Response): Promise<Response>
}

export async function identify(context: RequestContext, publicRoute?: PublicRoute): Promise<Caller> {
  const caller = await context.edge.auth.identify(context.request, context.env, publicRoute)
  context.tenant = caller.tenant
  return caller
}

export async function readJson({ request, edge }: RequestContext): Promise<unknown> {
  return parseJson(await readBody(request, edge.settings.limits.edgeBodyBytesMax, 'edgeBodyBytesMax'))
}
