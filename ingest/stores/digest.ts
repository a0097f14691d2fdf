import { createHash } from 'node:crypto'

/** 128 bits of SHA-256, as one subject token. JSON keeps the fields apart and lone surrogates distinct. */
export function digestOf(...fields: Array<string | null>): string {
  return createHash('sha256').update(JSON.stringify(fields)).digest().subarray(0, 16).toString('base64url')
}
