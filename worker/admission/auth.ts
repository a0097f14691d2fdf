import { LRUCache } from 'lru-cache'
import { sha256Hex } from '../../shared/base/bytes.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import { TokenBucket } from '../../shared/base/resilience/token-bucket.ts'
import { Authenticator, type Caller } from '../../shared/http/authenticator.ts'
import type { EdgeSettings } from '../../shared/settings/edge.ts'
import type { Clock } from '../runtime/clock.ts'
import type { EdgeEnv } from '../runtime/environment.ts'
import { clientAddress } from './client-address.ts'

const TOKEN_CHARS_KEPT_MAX = 256 * 1024
/** A key that the identity provider withdraws stops working without waiting for its tokens to expire. */
const TOKEN_KEPT_MS_MAX = 5 * 60_000
const ADDRESSES_MAX = 10_000

export type PublicRoute = 'search' | 'answer' | 'feedback'

/** Decides who a request is from: a token's holder or, on a public edge, an address. */
export class Auth {
  readonly #clock: Clock
  readonly #settings: EdgeSettings
  readonly #authenticator: Authenticator | undefined
  readonly #verified = new LRUCache<string, Caller>({
    maxSize: TOKEN_CHARS_KEPT_MAX,
    sizeCalculation: (_caller, authorization) => authorization.length,
  })
  readonly #allowances = new LRUCache<string, TokenBucket>({ max: ADDRESSES_MAX })

  constructor(clock: Clock, settings: EdgeSettings) {
    this.#clock = clock
    this.#settings = settings
    this.#authenticator = settings.auth && new Authenticator(settings.auth)
  }

  /** `publicRoute` is given by the routes that a public edge opens. */
  async identify(request: Request, env: EdgeEnv, publicRoute?: PublicRoute): Promise<Caller> {
    const authorization = request.headers.get('authorization')
    const open = this.#settings.public
    if (open && publicRoute && (authorization === null || this.#authenticator === undefined)) {
      const address = clientAddress(request, open.addressHeader)
      const perMinute = publicRoute === 'search' ? open.searchesPerMinute : open.answersPerMinute
      await this.#spend(`${publicRoute} ${address}`, perMinute, env)
      return { tenant: open.tenant, scopes: ['query'], filter: undefined, expiresAtMs: 0, address }
    }
    if (this.#authenticator === undefined) {
      throw new NearsideError(
        'unauthorized',
        'This public edge serves only /v1/search, /v1/answer, /v1/feedback and /v1/documents.',
      )
    }
    const known = this.#verified.get(authorization ?? '')
    if (known !== undefined && this.#clock.now() < known.expiresAtMs) return known
    const caller = await this.#authenticator.authenticate(authorization, 'query')
    const expiresAtMs = Math.min(caller.expiresAtMs, this.#clock.now() + TOKEN_KEPT_MS_MAX)
    this.#verified.set(authorization ?? '', { ...caller, expiresAtMs })
    return caller
  }

  async guardMetrics(request: Request, env: EdgeEnv): Promise<void> {
    const token = env.NEARSIDE_METRICS_TOKEN
    if (!token && this.#settings.openMetrics) return
    const given = request.headers.get('authorization')?.replace(/^Bearer +/i, '') ?? ''
    // Comparing digests leaks nothing through timing.
    if (token && (await sha256Hex(given)) === (await sha256Hex(token))) return
    const remedy = token ? 'send it as a bearer token' : 'set it, or set "openMetrics" on a private network'
    throw new NearsideError('unauthorized', `/metrics needs NEARSIDE_METRICS_TOKEN: ${remedy}.`)
  }

  async #spend(key: string, perMinute: number, env: EdgeEnv): Promise<void> {
    let bucket = this.#allowances.get(key)
    if (bucket === undefined) {
      bucket = new TokenBucket(this.#clock.now, perMinute / 60, Math.ceil(perMinute / 4))
      this.#allowances.set(key, bucket)
    }
    if (bucket.tryTake() && (await env.NEARSIDE_RATE_LIMITER?.limit({ key }))?.success !== false) return
    const detail = `One address may send ${perMinute} of these requests a minute; slow down.`
    throw new NearsideError('rate_limited', detail, { retryAfterMs: bucket.msUntilNext() })
  }
}
