import type { Problem } from '../../shared/wire/problem.ts'

const TYPE_BY_STATUS: Record<number, string> = {
  401: 'authentication_error',
  403: 'permission_error',
  429: 'rate_limit_error',
}

export function openAiError({ status, code, detail }: Problem): object {
  const type = TYPE_BY_STATUS[status] ?? (status < 500 ? 'invalid_request_error' : 'server_error')
  return { error: { message: detail, type, param: null, code } }
}

export async function asOpenAiError(problem: Response): Promise<Response> {
  const headers = new Headers(problem.headers)
  headers.set('content-type', 'application/json')
  return Response.json(openAiError(await problem.json<Problem>()), { status: problem.status, headers })
}
