import { randomHex } from '../base/bytes.ts'

const TRACEPARENT = /^(?!ff)([0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-([0-9a-f]{2})(-.*)?$/

export interface Trace {
  traceId: string
  /** Also the id of the edge's span, so that the next tier's log names it as the parent. */
  requestId: string
  /** For calls to other tiers, and for the response. */
  traceparent: string
}

/** Continues the caller's W3C trace, or starts one if the header is absent or invalid. */
export function continueTrace(header: string | null): Trace {
  const [, version, givenId, flags, extension] = header?.match(TRACEPARENT) ?? []
  const isValid = version !== undefined && (version !== '00' || extension === undefined)
  const random = randomHex(24)
  const traceId = isValid ? givenId : random.slice(16)
  const requestId = random.slice(0, 16)
  const sampled = isValid ? Number.parseInt(flags, 16) & 1 : 0
  return { traceId, requestId, traceparent: `00-${traceId}-${requestId}-0${sampled}` }
}
