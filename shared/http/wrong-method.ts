import type { Hono, MiddlewareHandler } from 'hono'
import { methodNotAllowed } from 'hono/method-not-allowed'
import { NearsideError } from '../base/errors.ts'
import type { Logger } from '../base/logger.ts'
import { problemResponse } from './problem-response.ts'

/** Turns the 404 for a path that `app` serves under other methods into a 405 that names them. */
export function refuseWrongMethod(app: Hono, log: Logger): MiddlewareHandler {
  return methodNotAllowed({
    app,
    onMethodNotAllowed({ req }, methods): Response {
      const allow = methods.join(', ')
      const refusal = new NearsideError('method_not_allowed', `${req.path} takes only ${allow}.`)
      const response = problemResponse(refusal, log)
      response.headers.set('allow', allow)
      return response
    },
  })
}
