import type { AnswerResponse } from '../../shared/wire/answer.ts'
import {
  CHAT_MODEL,
  type ResponsesRequest,
  type ResponsesResponse,
  responsesRequestSchema,
  responsesResponseSchema,
} from '../../shared/wire/openai.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import type { RequestContext } from '../query/context.ts'
import { type AnswerFormat, asJson, EVENT_STREAM, frame, replyWith } from './answer-reply.ts'
import { toAnswerRequest, urlCitationsOf } from './openai-answer.ts'
import { OPENAI_FAILURES, openAiError } from './openai-error.ts'
import type { EdgeRoute } from './route.ts'
import { identify, readJson } from './route.ts'

type OutputMessage = ResponsesResponse['output'][number]

const EMPTY_TEXT: OutputMessage['content'][number] = {
  type: 'output_text',
  text: '',
  annotations: [],
  logprobs: [],
}
const INCOMPLETE_REASONS: Record<string, 'max_output_tokens' | 'content_filter' | undefined> = {
  length: 'max_output_tokens',
  content_filter: 'content_filter',
}

function begun({ trace, arrivedAtMs }: RequestContext, { model }: ResponsesRequest): ResponsesResponse {
  return {
    id: `resp_${trace.requestId}`,
    object: 'response',
    created_at: Math.floor(arrivedAtMs / 1000),
    model: model ?? CHAT_MODEL,
    ...{
      status: 'in_progress',
      error: null,
      incomplete_details: null,
      store: false,
      output: [],
      usage: null,
    },
  }
}

function emptyMessage({ trace }: RequestContext): OutputMessage {
  return {
    type: 'message',
    id: `msg_${trace.requestId}`,
    role: 'assistant',
    status: 'in_progress',
    content: [],
  }
}

function finished(
  context: RequestContext,
  request: ResponsesRequest,
  reply: AnswerResponse,
): ResponsesResponse {
  const { answer: text, sources, generator, metrics, finishReason, usage } = reply
  const { promptTokens = 0, outputTokens = 0 } = usage ?? {}
  const reason = INCOMPLETE_REASONS[finishReason]
  const status = reason === undefined ? 'completed' : 'incomplete'
  const annotations = urlCitationsOf(context, reply).map((one) => ({
    type: 'url_citation' as const,
    ...one,
  }))
  return {
    ...begun(context, request),
    ...{ status, sources, generator, metrics },
    incomplete_details: reason === undefined ? null : { reason },
    output: [{ ...emptyMessage(context), status, content: [{ ...EMPTY_TEXT, text, annotations }] }],
    usage: {
      input_tokens: promptTokens,
      input_tokens_details: { cached_tokens: 0 },
      output_tokens: outputTokens,
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: promptTokens + outputTokens,
    },
  }
}

function events(context: RequestContext, request: ResponsesRequest): AnswerFormat {
  let sequence = 0
  const send = (type: string, data: object): string =>
    frame({ type, sequence_number: sequence++, ...data }, type)
  const response = begun(context, request)
  const item = emptyMessage(context)
  const place = { item_id: item.id, output_index: 0, content_index: 0 }

  const opening = (): string[] => [
    send('response.created', { response }),
    send('response.in_progress', { response }),
    send('response.output_item.added', { output_index: 0, item }),
    send('response.content_part.added', { ...place, part: EMPTY_TEXT }),
  ]
  const closing = (whole: ResponsesResponse): string[] => {
    const [part] = whole.output[0].content
    return [
      ...part.annotations.map((annotation, annotation_index) =>
        send('response.output_text.annotation.added', { ...place, annotation_index, annotation }),
      ),
      send('response.output_text.done', { ...place, text: part.text, logprobs: [] }),
      send('response.content_part.done', { ...place, part }),
      send('response.output_item.done', { output_index: 0, item: whole.output[0] }),
      send(`response.${whole.status}`, { response: whole }),
    ]
  }
  return {
    ...EVENT_STREAM,
    event({ event, data }) {
      if (event === 'delta')
        return send('response.output_text.delta', { ...place, delta: data.text, logprobs: [] })
      return (event === 'sources' ? opening() : closing(finished(context, request, data))).join('')
    },
    failure(problem) {
      const error = { code: problem.code, message: problem.detail }
      // Clients differ in where they look for the error, so it stands both flat and nested.
      const reported = send('error', { ...error, param: null, ...openAiError(problem) })
      return reported + send('response.failed', { response: { ...response, status: 'failed', error } })
    },
  }
}

export const RESPONSES_ROUTE: EdgeRoute = {
  method: 'post',
  path: '/v1/responses',
  summary: "Answers the last user message from the tenant's documents, as OpenAI's Responses API does.",
  request: responsesRequestSchema,
  response: responsesResponseSchema,
  streams: true,
  ...OPENAI_FAILURES,
  async handle(context) {
    const caller = await identify(context)
    const asked = parseWith(responsesRequestSchema, await readJson(context))
    const messages = typeof asked.input === 'string' ? [{ role: 'user', content: asked.input }] : asked.input
    const request = toAnswerRequest(asked, 'input', messages, asked.max_output_tokens)
    const format = request.stream
      ? events(context, asked)
      : asJson((reply) => finished(context, asked, reply))
    return replyWith(context, caller, request, format)
  },
}
