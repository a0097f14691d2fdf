import { readBody } from '../../shared/http/body.ts'
import { parseJson } from '../../shared/wire/parse.ts'
import type { PublicRoute, Visitor } from '../admission/auth.ts'
import type { Exchange } from '../query/context.ts'

export async function identify(exchange: Exchange, publicRoute?: PublicRoute): Promise<Visitor> {
  const visitor = await exchange.edge.doorkeeper.identify(exchange.request, exchange.env, publicRoute)
  exchange.tenant = visitor.tenant
  return visitor
}

export async function readJson({ request, edge }: Exchange): Promise<unknown> {
  return parseJson(await readBody(request, edge.settings.limits.edgeBodyBytesMax, 'edgeBodyBytesMax'))
}
