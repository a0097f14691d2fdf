import {
  createLocalJWKSet,
  createRemoteJWKSet,
  errors,
  type JSONWebKeySet,
  type JWTPayload,
  type JWTVerifyGetKey,
  jwtVerify,
} from 'jose'
import { z } from 'zod'
import { messageOf, NearsideError } from '../errors.ts'
import type { Filter } from '../filter/filter.ts'
import { isJsonObject } from '../wire/json-object.ts'
import { tenantSchema } from '../wire/names.ts'

export const SCOPES = ['query', 'explain', 'write', 'admin'] as const

export type Scope = (typeof SCOPES)[number]

// Asymmetric only, so that whoever can check a token cannot make one.
const ALGORITHMS = ['ES256', 'ES384', 'ES512', 'RS256', 'RS384', 'RS512', 'PS256', 'PS384', 'PS512', 'EdDSA']

export const authSettingsSchema = z
  .strictObject({
    jwks: z.looseObject({ keys: z.array(z.looseObject({})) }).optional(),
    jwksUrl: z.url({ protocol: /^https?$/ }).optional(),
    issuer: z.string().optional(),
    audience: z.string().optional(),
    tenantClaim: z.string().default('tenant'),
    requireFilter: z.boolean().default(false),
  })
  .refine((auth) => auth.jwks !== undefined || auth.jwksUrl !== undefined, 'needs "jwks" or "jwksUrl"')

export type AuthSettings = z.output<typeof authSettingsSchema>

/** Who a request is from, as its signed token says. */
export interface Caller {
  tenant: string
  scopes: readonly string[]
  /** ANDed to every query. */
  filter: Filter | undefined
  expiresAtMs: number
}

export function bearerToken(authorization: string | null | undefined): string {
  const token = authorization?.match(/^Bearer +(\S+)$/i)?.[1]
  if (token !== undefined) return token
  throw new NearsideError('unauthorized', 'Send "Authorization: Bearer JWT"; `nearside token` prints one.')
}

export function requireScope(caller: Caller, scope: Scope): void {
  if (caller.scopes.includes(scope) || (scope === 'explain' && caller.scopes.includes('admin'))) return
  throw new NearsideError('forbidden', `The token lacks the scope "${scope}"; get one that has it.`)
}

export class Authenticator {
  readonly #settings: AuthSettings
  readonly #findKey: JWTVerifyGetKey

  constructor(settings: AuthSettings) {
    this.#settings = settings
    const local = createLocalJWKSet((settings.jwks ?? { keys: [] }) as JSONWebKeySet)
    const remote = settings.jwksUrl === undefined ? undefined : createRemoteJWKSet(new URL(settings.jwksUrl))
    const localKeyIds = new Set(settings.jwks?.keys.map((key) => key.kid))
    this.#findKey = async (header, token) => {
      if (header.kid === undefined) throw new errors.JWSInvalid('it has no "kid" header')
      if (remote === undefined || localKeyIds.has(header.kid)) return local(header, token)
      try {
        return await remote(header, token)
      } catch (cause) {
        if (cause instanceof errors.JWKSNoMatchingKey) throw cause
        const detail = `The identity provider's keys cannot be fetched: ${messageOf(cause)}`
        throw new NearsideError('unavailable', detail, { cause })
      }
    }
  }

  async authenticate(authorization: string | null | undefined, scope: Scope): Promise<Caller> {
    const caller = this.#callerOf(await this.#verify(bearerToken(authorization)))
    requireScope(caller, scope)
    if (scope === 'query' && this.#settings.requireFilter && caller.filter === undefined) {
      throw new NearsideError('forbidden', 'Tokens here must carry a "filter" claim (requireFilter).')
    }
    return caller
  }

  async #verify(token: string): Promise<JWTPayload> {
    const { issuer, audience } = this.#settings
    try {
      const options = { issuer, audience, algorithms: ALGORITHMS, requiredClaims: ['exp'] }
      return (await jwtVerify(token, this.#findKey, options)).payload
    } catch (cause) {
      if (cause instanceof NearsideError) throw cause
      const reason = cause instanceof errors.JWTExpired ? 'it has expired' : messageOf(cause)
      throw new NearsideError('unauthorized', `The token was refused: ${reason}. Get a new one.`, { cause })
    }
  }

  #callerOf(claims: JWTPayload): Caller {
    const { tenantClaim } = this.#settings
    const tenant = tenantSchema.safeParse(claims[tenantClaim])
    if (!tenant.success) {
      const detail = `The token's "${tenantClaim}" claim must name a tenant, in 1 to 64 bytes.`
      throw new NearsideError('unauthorized', detail)
    }
    if (claims.filter !== undefined && !isJsonObject(claims.filter)) {
      throw new NearsideError('unauthorized', 'The token\'s "filter" claim must be a JSON object.')
    }
    return {
      tenant: tenant.data,
      scopes: typeof claims.scope === 'string' ? claims.scope.split(' ') : [],
      filter: claims.filter,
      expiresAtMs: (claims.exp ?? 0) * 1000,
    }
  }
}
