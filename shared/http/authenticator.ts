import {
  createLocalJWKSet,
  createRemoteJWKSet,
  decodeJwt,
  decodeProtectedHeader,
  errors,
  type JSONWebKeySet,
  type JWTPayload,
  type JWTVerifyGetKey,
  jwtVerify,
} from 'jose'
import { z } from 'zod'
import { messageOf, NearsideError } from '../base/errors.ts'
import type { Filter } from '../wire/filter.ts'
import { isJsonObject } from '../wire/json-object.ts'
import { tenantSchema } from '../wire/names.ts'
import { claimAt, scopesIn } from './claims.ts'

export const SCOPES = ['query', 'explain', 'write', 'admin'] as const

export type Scope = (typeof SCOPES)[number]

// Asymmetric only, so that whoever can check a token cannot make one.
const ALGORITHMS = ['ES256', 'ES384', 'ES512', 'RS256', 'RS384', 'RS512', 'PS256', 'PS384', 'PS512', 'EdDSA']

export const AUDIENCE_MISSING =
  'Set "auth.audience". Without it an identity provider\'s tokens are refused, since they may be for another application.'

const keySetSchema = z.looseObject({ keys: z.array(z.looseObject({})) })

export const authSettingsSchema = z
  .strictObject({
    jwks: keySetSchema.optional().describe("The public halves of the operator's own keys."),
    providerJwks: keySetSchema.optional().describe("An identity provider's, where they are not fetched."),
    jwksUrl: z.url({ protocol: /^https?$/ }).optional(),
    issuer: z.string().optional(),
    audience: z.string().min(1).optional(),
    tenantClaim: z.string().default('tenant'),
    scopeClaim: z.string().default('scope'),
    adminSubjects: z.array(z.string().min(1)).default([]),
    requireFilter: z.boolean().default(false),
  })
  .refine((auth) => auth.jwks ?? auth.providerJwks ?? auth.jwksUrl, 'needs "jwks" or "jwksUrl"')

export type AuthSettings = z.output<typeof authSettingsSchema>

/** Who a request is from, as its signed token says. */
export interface Caller {
  tenant: string
  scopes: readonly string[]
  /** ANDed to every query. */
  filter: Filter | undefined
  expiresAtMs: number
  /** The `sub` claim. */
  subject?: string
  signer?: 'fleet' | 'provider'
  /** Set on a public edge for those without a token, who share a tenant and are told apart by address. */
  address?: string
}

interface Verified {
  claims: JWTPayload
  isOwn: boolean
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

function hasProvider({ jwksUrl, providerJwks }: AuthSettings): boolean {
  return jwksUrl !== undefined || providerJwks !== undefined
}

function keyIdsOf(keySet: AuthSettings['jwks']): Set<unknown> {
  return new Set(keySet?.keys.map(({ kid }) => kid))
}

/** Checks tokens of two kinds: the fleet's own, and an identity provider's, which are trusted less. */
export class Authenticator {
  readonly #settings: AuthSettings
  readonly #ownKeyIds: Set<unknown>
  readonly #findKey: JWTVerifyGetKey

  constructor(settings: AuthSettings) {
    const { jwks, providerJwks, jwksUrl } = settings
    this.#settings = settings
    this.#ownKeyIds = keyIdsOf(jwks)
    const [own, listed] = [jwks, providerJwks].map((keySet) =>
      createLocalJWKSet((keySet ?? { keys: [] }) as JSONWebKeySet),
    )
    const listedKeyIds = keyIdsOf(providerJwks)
    const remote = jwksUrl === undefined ? undefined : createRemoteJWKSet(new URL(jwksUrl))
    this.#findKey = async (header, token) => {
      if (header.kid === undefined) throw new errors.JWSInvalid('it has no "kid" header')
      if (this.#ownKeyIds.has(header.kid) || !hasProvider(settings)) return own(header, token)
      if (settings.audience === undefined) throw new NearsideError('unauthorized', AUDIENCE_MISSING)
      if (remote === undefined || listedKeyIds.has(header.kid)) return listed(header, token)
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
    if (scope === 'admin' && caller.signer === 'provider' && !caller.scopes.includes(scope)) {
      const detail = `An identity provider's token administers only with the scope "admin" and a "sub" that "auth.adminSubjects" lists.`
      throw new NearsideError('forbidden', detail)
    }
    requireScope(caller, scope)
    if (scope === 'query' && this.#settings.requireFilter && caller.filter === undefined) {
      throw new NearsideError('forbidden', 'Tokens here must carry a "filter" claim (requireFilter).')
    }
    return caller
  }

  async #verify(token: string): Promise<Verified> {
    try {
      const isOwn = this.#ownKeyIds.has(decodeProtectedHeader(token).kid)
      const options = { ...this.#expected(token, isOwn), algorithms: ALGORITHMS, requiredClaims: ['exp'] }
      return { claims: (await jwtVerify(token, this.#findKey, options)).payload, isOwn }
    } catch (cause) {
      if (cause instanceof NearsideError) throw cause
      const reason = cause instanceof errors.JWTExpired ? 'it has expired' : messageOf(cause)
      throw new NearsideError('unauthorized', `The token was refused: ${reason}. Get a new one.`, { cause })
    }
  }

  /** Beside a provider, the fleet's own tokens may leave these out: the CLI signs without the configuration. */
  #expected(token: string, isOwn: boolean): { issuer?: string; audience?: string } {
    const { issuer, audience } = this.#settings
    if (!isOwn || !hasProvider(this.#settings)) return { issuer, audience }
    const { iss, aud } = decodeJwt(token)
    return { issuer: iss && issuer, audience: aud && audience }
  }

  #callerOf({ claims, isOwn }: Verified): Caller {
    const { tenantClaim, scopeClaim, adminSubjects } = this.#settings
    const claim = (path: string, usual: string): unknown =>
      claimAt(claims, path) ?? (isOwn ? claims[usual] : undefined)
    const tenant = tenantSchema.safeParse(claim(tenantClaim, 'tenant'))
    if (!tenant.success) {
      const detail = `The token's "${tenantClaim}" claim must name a tenant, in 1 to 64 bytes.`
      throw new NearsideError('unauthorized', detail)
    }
    if (claims.filter !== undefined && !isJsonObject(claims.filter)) {
      throw new NearsideError('unauthorized', 'The token\'s "filter" claim must be a JSON object.')
    }
    // A provider's "admin" usually means the administrator of one customer, and ours reaches them all.
    const mayAdminister = isOwn || adminSubjects.some((subject) => subject === claims.sub)
    return {
      tenant: tenant.data,
      scopes: scopesIn(claim(scopeClaim, 'scope')).filter((scope) => scope !== 'admin' || mayAdminister),
      filter: claims.filter,
      expiresAtMs: (claims.exp ?? 0) * 1000,
      subject: claims.sub,
      signer: isOwn ? 'fleet' : 'provider',
    }
  }
}
