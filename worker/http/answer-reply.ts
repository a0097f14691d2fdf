/**
 * Writes an answer to its client. Plain workerd learns that a client has closed its connection only by
 * writing to it, so a reply that stays silent is filled with what its format ignores.
 */
import type { Caller } from '../../shared/http/authenticator.ts'
import type { AnswerEvent, AnswerRequest, AnswerResponse } from '../../shared/wire/answer.ts'
import { type Problem, toProblem } from '../../shared/wire/problem.ts'
import { answer } from '../query/answer.ts'
import { type RequestContext, report } from '../query/context.ts'
import { clientLeft } from '../runtime/clock.ts'
import { compressedReply } from './compression.ts'

/** The headers wait this long for the first token, so that with a quick LLM they describe it. */
const HOLD_HEADERS_MS = 1500
const FILL_EVERY_MS = 500

/** Proxies hold back what they compress or buffer. */
const UNBUFFERED = { 'cache-control': 'no-store, no-transform', 'x-accel-buffering': 'no' }

export interface AnswerFormat {
  contentType: string
  filler: string
  /** What to send at once, if anything. */
  event(event: Exclude<AnswerEvent, { event: 'error' }>): string | undefined
  /** For a failure after the status has been sent. */
  failure(problem: Problem): string
}

export function frame(data: unknown, event?: string): string {
  return `${event === undefined ? '' : `event: ${event}\n`}data: ${JSON.stringify(data)}\n\n`
}

export const EVENT_STREAM = { contentType: 'text/event-stream; charset=utf-8', filler: ':\n\n' }

export function asJson(bodyOf: (answer: AnswerResponse) => unknown): AnswerFormat {
  return {
    contentType: 'application/json',
    filler: ' ',
    event: ({ event, data }) => (event === 'done' ? JSON.stringify(bodyOf(data)) : undefined),
    // Every expected failure has a fallback by then. A body with no JSON cannot be taken for an answer.
    failure: () => '',
  }
}

/** What a slow client has not read is buffered, and is bounded by the answer's `maxTokens`. */
class Reply {
  readonly response = Promise.withResolvers<Response>()
  readonly #context: RequestContext
  readonly #format: AnswerFormat
  readonly #encoder = new TextEncoder()
  #body: WritableStreamDefaultWriter<Uint8Array> | undefined
  #cancelFiller = (): void => {}

  constructor(context: RequestContext, format: AnswerFormat) {
    this.#context = context
    this.#format = format
  }

  async relay(caller: Caller, request: AnswerRequest): Promise<void> {
    let last = ''
    try {
      const data = await answer(this.#context, caller, request, (update) => {
        if (update.event === 'retrieved') this.#fillAfter(HOLD_HEADERS_MS)
        else this.#write(this.#format.event(update))
      })
      last = this.#format.event({ event: 'done', data }) ?? ''
    } catch (error) {
      if (this.#body === undefined) return this.response.reject(error)
      last = this.#failure(error)
    } finally {
      this.#cancelFiller()
    }
    await this.#end(last)
  }

  #fillAfter(ms: number): void {
    this.#cancelFiller()
    this.#cancelFiller = this.#context.edge.clock.after(ms, () => this.#write(this.#format.filler))
  }

  #write(text: string | undefined): void {
    if (text === undefined) return
    this.#body ??= this.#open()
    this.#body.write(this.#encoder.encode(text)).catch(this.#context.hangUp)
    this.#fillAfter(FILL_EVERY_MS)
  }

  /** Only this kind of stream reports a failed write. A `ReadableStream` is dropped without being cancelled. */
  #open(): WritableStreamDefaultWriter<Uint8Array> {
    // The headers leave now, and tell what is known so far.
    report(this.#context)
    const { readable, writable } = new IdentityTransformStream()
    this.#respond(readable)
    return writable.getWriter()
  }

  #respond(body: BodyInit): void {
    const headers = { 'content-type': this.#format.contentType, ...UNBUFFERED }
    this.response.resolve(new Response(body, { headers }))
  }

  async #end(text: string): Promise<void> {
    if (this.#body === undefined && this.#format.contentType === 'application/json') {
      return this.response.resolve(compressedReply(this.#context.request, text, UNBUFFERED))
    }
    if (this.#body === undefined) return this.#respond(text)
    const sent = Promise.allSettled([this.#body.write(this.#encoder.encode(text)), this.#body.close()])
    if (!this.#context.signal.aborted) await sent
  }

  #failure(error: unknown): string {
    const context = this.#context
    const problem = toProblem(context.signal.aborted ? clientLeft() : error)
    context.errorCode = problem.code
    if (problem.status === 500) context.edge.log.error({ err: error }, 'request failed')
    return this.#format.failure(problem)
  }
}

/** Whatever fails before the first byte is thrown, and so gets a proper status. */
export function replyWith(
  context: RequestContext,
  caller: Caller,
  request: AnswerRequest,
  format: AnswerFormat,
): Promise<Response> {
  const reply = new Reply(context, format)
  context.ended = reply.relay(caller, request)
  context.waitUntil(context.ended)
  return reply.response.promise
}
