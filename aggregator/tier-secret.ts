import { createHash, timingSafeEqual } from 'node:crypto'
import { NearsideError } from '../shared/base/errors.ts'

// Digests have one length, so the comparison reveals neither a secret's content nor its size.
const digest = (text: string): Buffer => createHash('sha256').update(text).digest()

/** Returns a check that throws unless an `Authorization` header holds one of `secrets`. */
export function tierSecretCheck(secrets: readonly string[]): (authorization: string | null) => void {
  const accepted = secrets.map((secret) => digest(`Bearer ${secret}`))
  return (authorization) => {
    const offered = digest(authorization ?? '')
    if (accepted.filter((secret) => timingSafeEqual(secret, offered)).length > 0) return
    throw new NearsideError(
      'unauthorized',
      'This route is for edges: send one of the aggregator\'s "secrets".',
    )
  }
}
