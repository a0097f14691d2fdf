import { NearsideError } from '../../shared/errors.ts'
import type { AnswerRequest, AnswerResponse, Turn } from '../../shared/wire/answer.ts'
import {
  CHAT_MODEL,
  type ChatRequest,
  type ChatResponse,
  chatRequestSchema,
  chatResponseSchema,
} from '../../shared/wire/openai.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import type { Exchange } from '../exchange.ts'
import { answerEvents } from '../pipeline/answer.ts'
import { type AnswerFormat, asJson, EVENT_STREAM, frame, replyWith } from './answer-reply.ts'
import { identify, readJson } from './intake.ts'
import { OPENAI_FAILURES, openAiError } from './openai-error.ts'
import type { Route } from './route.ts'

/** As `answerRequestSchema` has them. Chat clients send what they have, so more is cut, not refused. */
const HISTORY_TURNS_MAX = 200
const OUTPUT_TOKENS_MAX = 32_768

const END = 'data: [DONE]\n\n'

/** System and tool messages are dropped: the instructions that keep an answer to its sources are the operator's. */
function turnsOf({ messages }: ChatRequest): Turn[] {
  return messages.flatMap(({ role, content }) => {
    if (role !== 'user' && role !== 'assistant') return []
    const parts = typeof content === 'string' ? [content] : (content ?? []).flatMap(({ text }) => text ?? [])
    return [{ role, content: parts.join('\n') }]
  })
}

function toAnswerRequest(chat: ChatRequest): AnswerRequest {
  const { model: _model, messages: _messages, n: _n, stream_options: _options, ...rest } = chat
  const { stream, max_completion_tokens, max_tokens, ...searchFields } = rest
  const turns = turnsOf(chat)
  const question = turns.pop()
  if (question?.role !== 'user' || question.content.trim() === '') {
    throw new NearsideError('invalid_request', '"messages" must end with a user message that holds text.')
  }
  const maxTokens = max_completion_tokens ?? max_tokens
  return {
    ...searchFields,
    query: question.content,
    history: turns.filter(({ content }) => content !== '').slice(-HISTORY_TURNS_MAX),
    maxTokens: maxTokens ? Math.min(maxTokens, OUTPUT_TOKENS_MAX) : undefined,
    stream: stream ?? false,
  }
}

function headOf(
  { trace, arrivedAtMs }: Exchange,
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

function completion(exchange: Exchange, chat: ChatRequest, reply: AnswerResponse): ChatResponse {
  const message = { role: 'assistant', content: reply.answer, refusal: null } as const
  return {
    ...headOf(exchange, chat),
    object: 'chat.completion',
    choices: [{ index: 0, message, logprobs: null, finish_reason: finishOf(reply) }],
    usage: usageOf(reply),
    sources: reply.sources,
    generator: reply.generator,
    metrics: reply.metrics,
  }
}

function chunks(exchange: Exchange, chat: ChatRequest): AnswerFormat {
  const head = { ...headOf(exchange, chat), object: 'chat.completion.chunk' }
  const chunk = (delta: object, finish_reason: string | null, extra?: object): string =>
    frame({ ...head, choices: [{ index: 0, delta, logprobs: null, finish_reason }], ...extra })
  return {
    ...EVENT_STREAM,
    event({ event, data }) {
      if (event === 'sources') return chunk({ role: 'assistant', content: '' }, null, data)
      if (event === 'delta') return chunk({ content: data.text }, null)
      const last = chunk({}, finishOf(data), { generator: data.generator, metrics: data.metrics })
      const usage = chat.stream_options?.include_usage
        ? frame({ ...head, choices: [], usage: usageOf(data) })
        : ''
      return last + usage + END
    },
    failure: (problem) => frame(openAiError(problem)) + END,
  }
}

export const CHAT_ROUTE: Route = {
  method: 'post',
  path: '/v1/chat/completions',
  summary: "Answers the last user message from the tenant's documents, as OpenAI's chat completions do.",
  request: chatRequestSchema,
  response: chatResponseSchema,
  streams: true,
  ...OPENAI_FAILURES,
  async handle(exchange) {
    const visitor = await identify(exchange)
    const chat = parseWith(chatRequestSchema, await readJson(exchange))
    const request = toAnswerRequest(chat)
    const format = request.stream
      ? chunks(exchange, chat)
      : asJson((reply) => completion(exchange, chat, reply))
    return replyWith(exchange, answerEvents(exchange, visitor, request), format)
  },
}
