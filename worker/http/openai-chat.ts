import type { AnswerResponse } from '../../shared/wire/answer.ts'
import {
  CHAT_MODEL,
  type ChatRequest,
  type ChatResponse,
  chatRequestSchema,
  chatResponseSchema,
} from '../../shared/wire/openai.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import type { RequestContext } from '../query/context.ts'
import { type AnswerFormat, asJson, EVENT_STREAM, frame, replyWith } from './answer-reply.ts'
import { toAnswerRequest, urlCitationsOf } from './openai-answer.ts'
import { OPENAI_FAILURES, openAiError } from './openai-error.ts'
import type { EdgeRoute } from './route.ts'
import { identify, readJson } from './route.ts'

const END = 'data: [DONE]\n\n'

function headOf(
  { trace, arrivedAtMs }: RequestContext,
  chat: ChatRequest,
): Pick<ChatResponse, 'id' | 'created' | 'model'> {
  return {
    id: `chatcmpl-${trace.requestId}`,
    created: Math.floor(arrivedAtMs / 1000),
    model: chat.model ?? CHAT_MODEL,
  }
}

function finishOf({ finishReason }: AnswerResponse): ChatResponse['choices'][number]['finish_reason'] {
  return finishReason === 'length' || finishReason === 'content_filter' ? finishReason : 'stop'
}

function usageOf({ usage }: AnswerResponse): ChatResponse['usage'] {
  const { promptTokens = 0, outputTokens = 0 } = usage ?? {}
  return {
    prompt_tokens: promptTokens,
    completion_tokens: outputTokens,
    total_tokens: promptTokens + outputTokens,
  }
}

function annotationsOf(
  context: RequestContext,
  reply: AnswerResponse,
): ChatResponse['choices'][number]['message']['annotations'] {
  return urlCitationsOf(context, reply).map((url_citation) => ({ type: 'url_citation', url_citation }))
}

function completion(context: RequestContext, chat: ChatRequest, reply: AnswerResponse): ChatResponse {
  const annotations = annotationsOf(context, reply)
  const message = { role: 'assistant', content: reply.answer, refusal: null, annotations } as const
  return {
    ...headOf(context, chat),
    object: 'chat.completion',
    choices: [{ index: 0, message, logprobs: null, finish_reason: finishOf(reply) }],
    usage: usageOf(reply),
    sources: reply.sources,
    generator: reply.generator,
    metrics: reply.metrics,
  }
}

function chunks(context: RequestContext, chat: ChatRequest): AnswerFormat {
  const head = { ...headOf(context, chat), object: 'chat.completion.chunk' }
  const chunk = (delta: object, finish_reason: string | null, extra?: object): string =>
    frame({ ...head, choices: [{ index: 0, delta, logprobs: null, finish_reason }], ...extra })
  return {
    ...EVENT_STREAM,
    event({ event, data }) {
      if (event === 'sources') return chunk({ role: 'assistant', content: '' }, null, data)
      if (event === 'delta') return chunk({ content: data.text }, null)
      const last = chunk({ annotations: annotationsOf(context, data) }, finishOf(data), {
        generator: data.generator,
        metrics: data.metrics,
      })
      const usage = chat.stream_options?.include_usage
        ? frame({ ...head, choices: [], usage: usageOf(data) })
        : ''
      return last + usage + END
    },
    failure: (problem) => frame(openAiError(problem)) + END,
  }
}

export const CHAT_ROUTE: EdgeRoute = {
  method: 'post',
  path: '/v1/chat/completions',
  summary: "Answers the last user message from the tenant's documents, as OpenAI's chat completions do.",
  request: chatRequestSchema,
  response: chatResponseSchema,
  streams: true,
  ...OPENAI_FAILURES,
  async handle(context) {
    const caller = await identify(context)
    const chat = parseWith(chatRequestSchema, await readJson(context))
    const request = toAnswerRequest(
      chat,
      'messages',
      chat.messages,
      chat.max_completion_tokens ?? chat.max_tokens,
    )
    const format = request.stream
      ? chunks(context, chat)
      : asJson((reply) => completion(context, chat, reply))
    return replyWith(context, caller, request, format)
  },
}
