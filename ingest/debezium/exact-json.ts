import { NearsideError } from '../../shared/errors.ts'

const ESCAPE_QUOTE_OR_NUMBER = /\\.|"|-?\d[\d.eE+-]*/g
const decoder = new TextDecoder('utf-8', { fatal: true })

/** JSON in which an integer beyond 2^53, such as a 64-bit key or log position, becomes a string of its digits. */
export function parseExactJson(bytes: Uint8Array): unknown {
  let inString = false
  const quoteIfLarge = (token: string): string => {
    if (token === '"') inString = !inString
    return !inString && /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token))
      ? `"${token}"`
      : token
  }
  try {
    return JSON.parse(decoder.decode(bytes).replace(ESCAPE_QUOTE_OR_NUMBER, quoteIfLarge).trim() || 'null')
  } catch (cause) {
    throw new NearsideError(
      'invalid_json',
      'The event is not JSON in UTF-8; set "debezium.format.value=json".',
      { cause },
    )
  }
}
