import { type OpenAiError, openAiErrorSchema } from '../../shared/wire/openai.ts'
import type { Problem } from '../../shared/wire/problem.ts'

const TYPE_BY_STATUS: Record<number, string> = {
  401: 'authentication_error',
  403: 'permission_error',
  429: 'rate_limit_error',
}

export function openAiError({ status, code, detail }: Problem): OpenAiError {
  const type = TYPE_BY_STATUS[status] ?? (status < 500 ? 'invalid_request_error' : 'server_error')
  return { error: { message: detail, type, param: null, code } }
}

async function asOpenAiError(problem: Response): Promise<Response> {
  const headers = new Headers(problem.headers)
  headers.set('content-type', 'application/json')
  return Response.json(openAiError(await problem.json<Problem>()), { status: problem.status, headers })
}

/** The part of a route that makes it fail as OpenAI's do. */
export const OPENAI_FAILURES = { failure: openAiErrorSchema, reshapeError: asOpenAiError }
