/** What OpenAI's chat completions and its Responses API have in common. */

import { NearsideError } from '../../shared/base/errors.ts'
import { resourcePath } from '../../shared/client/resource-path.ts'
import type { AnswerRequest, AnswerResponse, Turn } from '../../shared/wire/answer.ts'
import { type Message, ownFieldsSchema, type UrlCitation } from '../../shared/wire/openai.ts'
import type { RequestContext } from '../query/context.ts'

/** As `answerRequestSchema` has them. Chat clients send what they have, so more is cut, not refused. */
const HISTORY_TURNS_MAX = 200
const OUTPUT_TOKENS_MAX = 32_768

/** System and tool messages are dropped: the instructions that keep an answer to its sources are the operator's. */
function turnsOf(messages: ReadonlyArray<Partial<Message>>): Turn[] {
  return messages.flatMap(({ role, content }) => {
    if (role !== 'user' && role !== 'assistant') return []
    const parts = typeof content === 'string' ? [content] : (content ?? []).flatMap(({ text }) => text ?? [])
    return [{ role, content: parts.join('\n') }]
  })
}

/** `field` is what the request calls its messages. */
export function toAnswerRequest(
  request: { stream?: boolean | null },
  field: string,
  messages: ReadonlyArray<Partial<Message>>,
  maxTokens: number | null | undefined,
): AnswerRequest {
  const turns = turnsOf(messages)
  const question = turns.pop()
  if (question?.role !== 'user' || question.content.trim() === '') {
    throw new NearsideError('invalid_request', `"${field}" must end with a user message that holds text.`)
  }
  return {
    ...ownFieldsSchema.parse(request),
    query: question.content,
    history: turns.filter(({ content }) => content !== '').slice(-HISTORY_TURNS_MAX),
    maxTokens: maxTokens ? Math.min(maxTokens, OUTPUT_TOKENS_MAX) : undefined,
    stream: request.stream ?? false,
  }
}

/** Clients keep annotations and drop our other fields. So an answer that cites nothing gets all its sources, at its end. */
export function urlCitationsOf(
  { request }: RequestContext,
  { answer, citations, sources }: AnswerResponse,
): UrlCitation[] {
  const atEnd = sources.map(({ n }) => ({ n, start: answer.length, end: answer.length }))
  const codePoints = (offset: number): number => [...answer.slice(0, offset)].length
  return (citations.length > 0 ? citations : atEnd).map(({ n, start, end }) => {
    const { url, title, headings, documentId } = sources[n - 1]
    return {
      url: url ?? new URL(resourcePath('/v1/documents/', documentId.toWellFormed()), request.url).href,
      title: [...new Set([title ?? documentId, ...headings])].join(' > '),
      start_index: codePoints(start),
      end_index: codePoints(end),
    }
  })
}
