import { z } from 'zod'
import { isErrorCode, NearsideError } from '../base/errors.ts'

/** An RFC 9457 problem. */
export const problemSchema = z.looseObject({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  code: z.string(),
  detail: z.string(),
})

export type Problem = z.output<typeof problemSchema>

/** An unexpected error's message may hold anything, so only the log gets it. */
export function toProblem(error: unknown): Problem {
  const known =
    error instanceof NearsideError
      ? error
      : new NearsideError('internal', 'Something failed inside the server; its log has the cause.')
  return {
    ...known.extensions,
    type: `urn:nearside:problem:${known.code}`,
    title: known.code.replaceAll('_', ' '),
    status: known.status,
    code: known.code,
    detail: known.message,
  }
}

export function fromProblem(problem: Problem): NearsideError {
  const { type: _type, title: _title, status: _status, code, detail, ...extensions } = problem
  return new NearsideError(isErrorCode(code) ? code : 'upstream_failed', detail, { extensions })
}
