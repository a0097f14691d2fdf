import { answerRequestSchema, answerResponseSchema } from '../../shared/wire/answer.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { searchRequestSchema, searchResponseSchema } from '../../shared/wire/search.ts'
import { answer, answerEvents } from '../pipeline/answer.ts'
import { search } from '../pipeline/search.ts'
import { eventStream, frame, type StreamFormat } from './event-stream.ts'
import { identify, readJson } from './intake.ts'
import type { Route } from './route.ts'

const NAMED_EVENTS: StreamFormat = {
  event: ({ event, data }) => frame(data, event),
  failure: (problem) => frame(problem, 'error'),
}

export const NATIVE_ROUTES: Route[] = [
  {
    method: 'post',
    path: '/v1/search',
    summary: "Searches the tenant's documents.",
    request: searchRequestSchema,
    response: searchResponseSchema,
    async handle(exchange) {
      const visitor = await identify(exchange, 'search')
      const request = parseWith(searchRequestSchema, await readJson(exchange))
      return Response.json(await search(exchange, visitor, request))
    },
  },
  {
    method: 'post',
    path: '/v1/answer',
    summary:
      'Answers with citations. With `stream`, as the events `sources`, `delta`, and `done` or `error`.',
    request: answerRequestSchema,
    response: answerResponseSchema,
    async handle(exchange) {
      const visitor = await identify(exchange, 'answer')
      const request = parseWith(answerRequestSchema, await readJson(exchange))
      if (request.stream) return eventStream(exchange, answerEvents(exchange, visitor, request), NAMED_EVENTS)
      return Response.json(await answer(exchange, visitor, request))
    },
  },
]
