import { isJsonObject } from '../wire/json-object.ts'

/** The claim at a path such as `org.id`. A name may hold dots itself, as `https://example.com/org` does. */
export function claimAt(claims: unknown, path: string): unknown {
  if (!isJsonObject(claims)) return undefined
  if (Object.hasOwn(claims, path)) return claims[path]
  const parent = Object.keys(claims).find((name) => path.startsWith(`${name}.`) && isJsonObject(claims[name]))
  return parent === undefined ? undefined : claimAt(claims[parent], path.slice(parent.length + 1))
}

/** OAuth puts spaces between scopes, and Okta and Entra send a list. */
export function scopesIn(claim: unknown): string[] {
  if (typeof claim === 'string') return claim.split(' ')
  return Array.isArray(claim) ? claim.filter((scope) => typeof scope === 'string') : []
}
