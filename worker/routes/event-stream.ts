import { type Problem, toProblem } from '../../shared/wire/problem.ts'
import type { Exchange } from '../exchange.ts'
import type { GoodEvent } from '../pipeline/answer.ts'

/** How a route writes an answer's events as server-sent ones. */
export interface StreamFormat {
  event(event: GoodEvent): string
  failure(problem: Problem): string
}

export function frame(data: unknown, event?: string): string {
  return `${event === undefined ? '' : `event: ${event}\n`}data: ${JSON.stringify(data)}\n\n`
}

/**
 * Waits for the first event, so that whatever fails before it gets a proper status. What a slow client
 * has not read is buffered, and is bounded by the answer's `maxTokens`.
 */
export async function eventStream(
  exchange: Exchange,
  events: AsyncGenerator<GoodEvent, void>,
  format: StreamFormat,
): Promise<Response> {
  let next = await events.next()
  const encoder = new TextEncoder()
  const pump = async (stream: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    try {
      for (; !next.done && !exchange.signal.aborted; next = await events.next()) {
        stream.enqueue(encoder.encode(format.event(next.value)))
      }
    } catch (error) {
      if (exchange.signal.aborted) return
      const problem = toProblem(error)
      const cause = problem.status === 500 ? { err: error } : {}
      exchange.edge.log.warn(
        { requestId: exchange.trace.requestId, code: problem.code, ...cause },
        'stream failed',
      )
      stream.enqueue(encoder.encode(format.failure(problem)))
    } finally {
      await events.return()
    }
    if (!exchange.signal.aborted) stream.close()
  }
  const body = new ReadableStream<Uint8Array>({
    start: (stream) => exchange.waitUntil(pump(stream)),
    cancel: () => exchange.hangUp(),
  })
  // Proxies hold back what they compress or buffer.
  const headers = { 'cache-control': 'no-store, no-transform', 'x-accel-buffering': 'no' }
  return new Response(body, { headers: { 'content-type': 'text/event-stream; charset=utf-8', ...headers } })
}
