import type { EdgeSettings } from '../../shared/settings/edge.ts'
import { REPORT_HEADERS } from './response-report.ts'

const EXPOSED = [...REPORT_HEADERS, 'retry-after'].join(',')

/** Hono's middleware answers preflights. On other requests it builds two more responses, a tenth of a refusal's cost. */
export function addCorsHeaders(headers: Headers, request: Request, { origins }: EdgeSettings['cors']): void {
  const allowed = origins.includes('*') ? '*' : origins.find((one) => one === request.headers.get('origin'))
  if (allowed !== '*') headers.append('vary', 'Origin')
  if (allowed === undefined) return
  headers.set('access-control-allow-origin', allowed)
  headers.set('access-control-expose-headers', EXPOSED)
  headers.set('timing-allow-origin', allowed)
}
