import { NearsideError } from '../../shared/errors.ts'

const TOKEN = /\\.|["[\]{}]|-?\d[\d.eE+-]*/g
// Whatever reads an event recurses, and an event that overflowed the stack would be delivered again for ever.
const DEPTH_MAX = 64

const decoder = new TextDecoder('utf-8', { fatal: true })

/** JSON in which an integer beyond 2^53, such as a 64-bit key or log position, becomes a string of its digits. */
export function parseExactJson(bytes: Uint8Array): unknown {
  let inString = false
  let depth = 0
  const visit = (token: string): string => {
    if (token === '"') inString = !inString
    if (inString) return token
    depth += Number('[{'.includes(token)) - Number(']}'.includes(token))
    if (depth > DEPTH_MAX)
      throw new NearsideError('limit_exceeded', `The event is nested more than ${DEPTH_MAX} deep.`)
    return /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token
  }
  try {
    return JSON.parse(decoder.decode(bytes).replace(TOKEN, visit).trim() || 'null')
  } catch (cause) {
    if (cause instanceof NearsideError) throw cause
    throw new NearsideError(
      'invalid_json',
      'The event is not JSON in UTF-8; set "debezium.format.value=json".',
      { cause },
    )
  }
}
