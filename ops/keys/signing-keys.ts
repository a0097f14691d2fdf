import { hostname } from 'node:os'
import { calculateJwkThumbprint, exportJWK, generateKeyPair, importJWK, SignJWT } from 'jose'
import { z } from 'zod'
import { createJsonFile, readJsonFile } from '../../node/system/json-file.ts'
import type { Scope } from '../../shared/http/authenticator.ts'
import type { Filter } from '../../shared/wire/filter.ts'
import type { DataFolder } from '../data/data-folder.ts'

const ALGORITHM = 'ES256'

const keySchema = z.looseObject({ kid: z.string(), kty: z.string(), d: z.string() })

/** Private keys. The first signs; the others are still accepted, which is how keys rotate. */
const keyFileSchema = z.object({ keys: z.array(keySchema).min(1) })

export type SigningKey = z.output<typeof keySchema>

export interface TokenClaims {
  tenant: string
  scopes: readonly Scope[]
  filter?: Filter
  ttlSeconds: number
  /** Who holds it. For the scope `admin`, this machine's user by default. */
  subject?: string
  issuer?: string
  audience?: string
  /** The claim that names the tenant, where the tiers read another than `tenant`. */
  tenantClaim?: string
}

export function signingKeysPath(data: DataFolder): string {
  return data.path('keys', 'signing.json')
}

export async function newSigningKey(): Promise<SigningKey> {
  const key = await exportJWK((await generateKeyPair(ALGORITHM, { extractable: true })).privateKey)
  return keySchema.parse({ ...key, kid: await calculateJwkThumbprint(key), alg: ALGORITHM, use: 'sig' })
}

export function readSigningKeys(data: DataFolder): SigningKey[] | null {
  return readJsonFile(signingKeysPath(data), keyFileSchema)?.keys ?? null
}

export async function ensureSigningKeys(data: DataFolder): Promise<SigningKey[]> {
  const existing = readSigningKeys(data)
  if (existing !== null) return existing
  createJsonFile(signingKeysPath(data.create()), { keys: [await newSigningKey()] })
  return ensureSigningKeys(data)
}

export function publicKeySet(keys: readonly SigningKey[]): { keys: Record<string, unknown>[] } {
  return { keys: keys.map(({ d: _private, ...key }) => key) }
}

function localUser(): string {
  return `${process.env.USER ?? process.env.USERNAME ?? 'unknown'}@${hostname()}`
}

export async function signToken(key: SigningKey, claims: TokenClaims): Promise<string> {
  const { tenant, scopes, filter, issuer, audience, tenantClaim = 'tenant' } = claims
  const sub = claims.subject ?? (scopes.includes('admin') ? localUser() : undefined)
  return new SignJWT({
    [tenantClaim]: tenant,
    scope: scopes.join(' '),
    filter,
    sub,
    iss: issuer,
    aud: audience,
  })
    .setProtectedHeader({ alg: ALGORITHM, kid: key.kid, typ: 'JWT' })
    .setIssuedAt()
    .setExpirationTime(Math.floor(Date.now() / 1000) + claims.ttlSeconds)
    .sign(await importJWK(key, ALGORITHM))
}
