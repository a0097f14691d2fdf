/** What every route of ingest is given: a checked caller, and a bounded body. */
import { z } from 'zod'
import { NearsideError } from '../../shared/base/errors.ts'
import { Authenticator, type Caller } from '../../shared/http/authenticator.ts'
import { resourceName } from '../../shared/http/resource-name.ts'
import { prefixOf, type Route } from '../../shared/http/router.ts'
import { tenantSchema } from '../../shared/wire/names.ts'
import { parseJson, parseWith } from '../../shared/wire/parse.ts'
import type { IngestContext } from '../context.ts'
import { BodyPool } from './body-pool.ts'

// No tenant's name. Administration has a share of its own, so that it can act on a tenant that floods.
const OPERATOR = ''

const batchSchema = z.strictObject({ changes: z.array(z.unknown()) })

export interface IngestCall {
  context: IngestContext
  request: Request
  caller: Caller
  /** The token's or, on an administrative route, the one that the path names. */
  tenant: string
  /** The path's `{id}`. */
  id: string
  query: Record<string, string>
  /** Hands `use` the body, or refuses at once if the caller has too much in memory. */
  withBytes(use: (bytes: Uint8Array) => Promise<Response>): Promise<Response>
  withJson(use: (json: unknown, bytes: Uint8Array) => Promise<Response>): Promise<Response>
}

export interface IngestRoute extends Route<IngestCall> {
  /** `admin` is the operator's: it reaches every tenant, whichever the token names. */
  scope: 'write' | 'admin'
}

function logAdministration({ log }: IngestContext, { method, url }: Request, caller: Caller): void {
  const { pathname, search } = new URL(url)
  // The status is polled, and would bury the rest.
  const level = method === 'GET' && /^\/v1\/(status|tenants)/.test(pathname) ? 'debug' : 'info'
  const { subject = null, signer } = caller
  log[level]({ subject, signer, method, path: pathname + search }, 'administrative request')
}

/** Returns what puts a route behind its scope. The routes share one pool of bodies. */
export function guard(context: IngestContext): (route: IngestRoute) => Route<Request> {
  const authenticator = new Authenticator(context.settings.auth)
  const bodies = new BodyPool(context.settings.limits.batchBytesMax)

  async function callOf({ path, scope }: IngestRoute, request: Request): Promise<IngestCall> {
    const caller = await authenticator.authenticate(request.headers.get('authorization'), scope)
    if (caller.filter !== undefined) {
      throw new NearsideError(
        'forbidden',
        'A token with a "filter" cannot be used at ingest; get one without.',
      )
    }
    if (scope === 'admin') logAdministration(context, request, caller)
    const id = path.endsWith('}') ? resourceName(request.url, prefixOf(path)) : ''
    const { tenant } = path.endsWith('{tenant}')
      ? parseWith(z.object({ tenant: tenantSchema }), { tenant: id })
      : caller
    const withBytes: IngestCall['withBytes'] = (use) =>
      bodies.hold(scope === 'admin' ? OPERATOR : tenant, request, use)
    return {
      ...{ context, request, caller, tenant, id, withBytes },
      query: Object.fromEntries(new URL(request.url).searchParams),
      withJson: (use) => withBytes((bytes) => use(parseJson(bytes), bytes)),
    }
  }

  return (route) => ({ ...route, handle: async (request) => route.handle(await callOf(route, request)) })
}

/** Only the batch is checked here. Each change is judged when it is applied, like one that came over NATS. */
export function batchOf({ settings }: IngestContext, json: unknown): unknown[] {
  const { changes } = parseWith(batchSchema, json)
  const { batchChangesMax } = settings.limits
  if (changes.length <= batchChangesMax) return changes
  const detail = `"changes" has ${changes.length} items, and batchChangesMax is ${batchChangesMax}; split the batch.`
  throw new NearsideError('limit_exceeded', detail)
}
