import { messageOf, NearsideError } from '../base/errors.ts'
import {
  ANSWER_PATH,
  type AnswerStep,
  answerStepSchema,
  RANK_PATH,
  type RankReply,
  type RankRequest,
  type RemoteAnswerRequest,
  rankReplySchema,
} from '../wire/aggregator.ts'
import { parseWith } from '../wire/parse.ts'
import { fromProblem, problemSchema } from '../wire/problem.ts'
import { serverSentData } from './llm/server-sent-data.ts'

export interface AggregatorCall {
  /** The aggregator's base URL. */
  url: string
  secret: string
  traceparent?: string
  /** Aborting it stops the work, down to the LLM. */
  signal?: AbortSignal
  /** Told the size of what crosses between the tiers. */
  onBytes?(direction: 'sent' | 'received', bytes: number): void
}

function failure(cause: unknown, call: AggregatorCall): unknown {
  if (cause instanceof NearsideError || call.signal?.aborted) return cause
  return new NearsideError('unavailable', `The aggregator cannot be reached: ${messageOf(cause)}`, { cause })
}

async function post(path: string, request: object, call: AggregatorCall): Promise<Response> {
  const body = new TextEncoder().encode(JSON.stringify(request))
  call.onBytes?.('sent', body.length)
  const headers = new Headers({ authorization: `Bearer ${call.secret}`, 'content-type': 'application/json' })
  if (call.traceparent !== undefined) headers.set('traceparent', call.traceparent)
  const url = `${call.url.replace(/\/+$/, '')}${path}`
  // A redirect could take the passages out of their region.
  const response = await fetch(url, {
    method: 'POST',
    headers,
    body,
    redirect: 'manual',
    signal: call.signal,
  })
  if (response.ok) return response
  const problem = problemSchema.safeParse(await response.json().catch(() => null))
  if (problem.success) throw fromProblem(problem.data)
  throw new NearsideError('upstream_failed', `The aggregator answered with status ${response.status}.`)
}

/** Throws the aggregator's problem, `unavailable`, or the signal's reason. */
export async function rankRemotely(request: RankRequest, call: AggregatorCall): Promise<RankReply> {
  try {
    const bytes = await (await post(RANK_PATH, request, call)).arrayBuffer()
    call.onBytes?.('received', bytes.byteLength)
    return parseWith(rankReplySchema, JSON.parse(new TextDecoder().decode(bytes)), 'upstream_failed')
  } catch (cause) {
    throw failure(cause, call)
  }
}

/** Yields what `Answerer.answer` yields. Throws as `rankRemotely` does, also if the stream breaks off. */
export async function* answerRemotely(
  request: RemoteAnswerRequest,
  call: AggregatorCall,
): AsyncGenerator<AnswerStep, void> {
  try {
    const response = await post(ANSWER_PATH, request, call)
    let finished = false
    // Reading to the end of the body keeps the connection fit for the next request.
    for await (const data of serverSentData(response, (bytes) => call.onBytes?.('received', bytes))) {
      const step = parseWith(answerStepSchema, JSON.parse(data), 'upstream_failed')
      finished = step.step === 'end' || step.step === 'error'
      yield step
    }
    if (!finished) throw new NearsideError('upstream_failed', "The aggregator's answer broke off.")
  } catch (cause) {
    throw failure(cause, call)
  }
}
