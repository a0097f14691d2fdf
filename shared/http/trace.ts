import { randomHex } from '../base/bytes.ts'

const TRACEPARENT = /^(?!ff)([0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-([0-9a-f]{2})(-.*)?$/

export interface Trace {
  traceId: string
  /** Also the id of the edge's span, so that the next tier's log names it as the parent. */
  requestId: string
  /** For calls to other tiers, and for the response. */
  traceparent: string
}

function parse(header: string | null): { traceId: string; flags: number } | undefined {
  const [, version, traceId, flags, extension] = header?.match(TRACEPARENT) ?? []
  const isValid = version !== undefined && (version !== '00' || extension === undefined)
  return isValid ? { traceId, flags: Number.parseInt(flags, 16) } : undefined
}

/** The request's header if it is valid, for a tier that passes it on and adds no span. */
export function traceparentOf({ headers }: Request): string | undefined {
  const header = headers.get('traceparent')
  return header !== null && parse(header) ? header : undefined
}

/** Continues the caller's W3C trace, or starts one if the header is absent or invalid. */
export function continueTrace(header: string | null): Trace {
  const given = parse(header)
  const random = randomHex(24)
  const traceId = given?.traceId ?? random.slice(16)
  const requestId = random.slice(0, 16)
  const sampled = (given?.flags ?? 0) & 1
  return { traceId, requestId, traceparent: `00-${traceId}-${requestId}-0${sampled}` }
}
