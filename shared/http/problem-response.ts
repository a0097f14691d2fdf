import { NearsideError } from '../base/errors.ts'
import type { Logger } from '../base/logger.ts'
import { toProblem } from '../wire/problem.ts'

/** The one place where an error becomes HTTP. */
export function problemResponse(error: unknown, log: Logger): Response {
  const problem = toProblem(error)
  if (problem.status === 500) log.error({ err: error }, 'request failed')
  const headers = new Headers({ 'content-type': 'application/problem+json' })
  if (problem.status === 401) headers.set('www-authenticate', 'Bearer')
  if (problem.status === 405) headers.set('allow', String(problem.allow))
  if (problem.status === 429 || problem.status === 503) {
    const retryAfterMs = error instanceof NearsideError ? (error.retryAfterMs ?? 0) : 0
    headers.set('retry-after', String(Math.max(1, Math.ceil(retryAfterMs / 1000))))
  }
  return new Response(JSON.stringify(problem), { status: problem.status, headers })
}
