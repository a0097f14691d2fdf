import { resourceName } from '../../shared/http/resource-name.ts'
import { answerRequestSchema, answerResponseSchema } from '../../shared/wire/answer.ts'
import { documentRequestSchema, documentTextSchema } from '../../shared/wire/document-text.ts'
import { withoutNulls } from '../../shared/wire/json-object.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { searchRequestSchema, searchResponseSchema } from '../../shared/wire/search.ts'
import { readDocument } from '../query/documents.ts'
import { search } from '../query/search.ts'
import { type AnswerFormat, asJson, EVENT_STREAM, frame, replyWith } from './answer-reply.ts'
import { compressedReply } from './compression.ts'
import type { EdgeRoute } from './route.ts'
import { identify, readJson } from './route.ts'

const DOCUMENTS_PATH = '/v1/documents/'
/** Up to a megabyte of text. A whole 8 MiB document would take too much of a Worker's memory. */
const CHUNKS_MAX = 1000

const WHOLE = asJson((answer) => answer)
const NAMED_EVENTS: AnswerFormat = {
  ...EVENT_STREAM,
  event: ({ event, data }) => frame(data, event),
  failure: (problem) => frame(problem, 'error'),
}

export const NATIVE_ROUTES: EdgeRoute[] = [
  {
    method: 'post',
    path: '/v1/search',
    summary: "Searches the tenant's documents.",
    request: searchRequestSchema,
    response: searchResponseSchema,
    async handle(context) {
      const caller = await identify(context, 'search')
      const request = parseWith(searchRequestSchema, withoutNulls(await readJson(context)))
      return compressedReply(context.request, JSON.stringify(await search(context, caller, request)))
    },
  },
  {
    method: 'post',
    path: '/v1/answer',
    summary:
      'Answers with citations. With `stream`, as the events `sources`, `delta`, and `done` or `error`.',
    request: answerRequestSchema,
    response: answerResponseSchema,
    streams: true,
    async handle(context) {
      const caller = await identify(context, 'answer')
      const request = parseWith(answerRequestSchema, withoutNulls(await readJson(context)))
      return replyWith(context, caller, request, request.stream ? NAMED_EVENTS : WHOLE)
    },
  },
  {
    method: 'get',
    path: `${DOCUMENTS_PATH}{id}`,
    summary: "A document's text, as this region holds it. What the token's filter hides is not found.",
    query: documentRequestSchema.omit({ id: true }),
    response: documentTextSchema,
    async handle(context) {
      const caller = await identify(context, 'search')
      const url = new URL(context.request.url)
      const asked = { ...Object.fromEntries(url.searchParams), id: resourceName(url.href, DOCUMENTS_PATH) }
      const document = await readDocument(
        context,
        caller,
        parseWith(documentRequestSchema, asked),
        CHUNKS_MAX,
      )
      return compressedReply(context.request, JSON.stringify(document), { 'cache-control': 'no-store' })
    },
  },
]
