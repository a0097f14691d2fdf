import type { Context } from 'hono'
import { z } from 'zod'
import { assert, NearsideError } from '../../shared/base/errors.ts'
import { Authenticator, type Caller } from '../../shared/http/authenticator.ts'
import { parseJson, parseWith } from '../../shared/wire/parse.ts'
import type { IngestContext } from '../context.ts'
import { BodyPool } from './body-pool.ts'

// No tenant's name. Administration has a share of its own, so that it can act on a tenant that floods.
const OPERATOR = ''

const batchSchema = z.strictObject({ changes: z.array(z.unknown()) })

/** What every route of ingest does first: check the caller, and read a bounded body. */
export class Gate {
  readonly #context: IngestContext
  readonly #authenticator: Authenticator
  readonly #bodies: BodyPool
  readonly #senders = new WeakMap<Context, string>()

  constructor(context: IngestContext) {
    this.#context = context
    this.#authenticator = new Authenticator(context.settings.auth)
    this.#bodies = new BodyPool(context.settings.limits.batchBytesMax)
  }

  async caller(http: Context, scope: 'write' | 'admin'): Promise<Caller> {
    const caller = await this.#authenticator.authenticate(http.req.header('authorization'), scope)
    if (caller.filter !== undefined) {
      throw new NearsideError(
        'forbidden',
        'A token with a "filter" cannot be used at ingest; get one without.',
      )
    }
    if (scope === 'admin') this.#logAdministration(http, caller)
    this.#senders.set(http, scope === 'admin' ? OPERATOR : caller.tenant)
    return caller
  }

  #logAdministration({ req: { method, url } }: Context, { subject, signer }: Caller): void {
    const { pathname, search } = new URL(url)
    // The status is polled, and would bury the rest.
    const level = method === 'GET' && /^\/v1\/(status|tenants)/.test(pathname) ? 'debug' : 'info'
    const request = { subject: subject ?? null, signer, method, path: pathname + search }
    this.#context.log[level](request, 'administrative request')
  }

  withJson(http: Context, use: (json: unknown, bytes: Uint8Array) => Promise<Response>): Promise<Response> {
    return this.withBytes(http, (bytes) => use(parseJson(bytes), bytes))
  }

  /** Hands `use` the request's body, or refuses at once if the caller has too much in memory. */
  withBytes(http: Context, use: (bytes: Uint8Array) => Promise<Response>): Promise<Response> {
    const sender = this.#senders.get(http)
    assert(sender !== undefined, 'the caller is checked before the body is read')
    return this.#bodies.hold(sender, http.req.raw, use)
  }

  /** Only the batch is checked here. Each change is judged at its turn, like one that came over NATS. */
  batchOf(json: unknown): unknown[] {
    const { changes } = parseWith(batchSchema, json)
    const { batchChangesMax } = this.#context.settings.limits
    if (changes.length <= batchChangesMax) return changes
    const detail = `"changes" has ${changes.length} items, and batchChangesMax is ${batchChangesMax}; split the batch.`
    throw new NearsideError('limit_exceeded', detail)
  }
}
