import { type FeedbackResponse, feedbackResponseSchema, feedbackSchema } from '../../shared/wire/feedback.ts'
import { withoutNulls } from '../../shared/wire/json-object.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { type EdgeRoute, identify, readJson } from './route.ts'

export const FEEDBACK_ROUTE: EdgeRoute = {
  method: 'post',
  path: '/v1/feedback',
  summary: 'Rates an answer or a search.',
  request: feedbackSchema,
  response: feedbackResponseSchema,
  async handle(context) {
    const { gate, instruments, queryLog } = context.edge
    const { tenant } = await identify(context, 'feedback')
    const leave = gate.enter(tenant)
    const feedback = parseWith(feedbackSchema, withoutNulls(await readJson(context).finally(leave)))
    instruments.feedback.add({ rating: feedback.rating })
    queryLog?.feedback(tenant, feedback)
    return Response.json({ logged: queryLog !== undefined } satisfies FeedbackResponse)
  },
}
