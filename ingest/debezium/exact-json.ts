import { isDeeperThan, quoteLargeNumbers } from '../../documents/formats/json-values.ts'
import { NearsideError } from '../../shared/base/errors.ts'

// Whatever reads an event recurses, and an event that overflowed the stack would be delivered again for ever.
const DEPTH_MAX = 64

const decoder = new TextDecoder('utf-8', { fatal: true })

/** JSON in which a number beyond 2^53, such as a 64-bit key or log position, becomes a string of its digits. */
export function parseExactJson(bytes: Uint8Array): unknown {
  let json: unknown
  try {
    json = JSON.parse(quoteLargeNumbers(decoder.decode(bytes)).trim() || 'null')
  } catch (cause) {
    throw new NearsideError(
      'invalid_json',
      'The event is not JSON in UTF-8; set "debezium.format.value=json".',
      { cause },
    )
  }
  if (!isDeeperThan(DEPTH_MAX, json)) return json
  throw new NearsideError('limit_exceeded', `The event is nested more than ${DEPTH_MAX} deep.`)
}
