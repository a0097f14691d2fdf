import { createParser, type EventSourceMessage } from 'eventsource-parser'
import { NearsideError } from '../base/errors.ts'
import type { AnswerEvent } from '../wire/answer.ts'
import { connectionError, problemError } from './transport.ts'

/** `sources`, any number of `delta`, then `done`. An `error` event is thrown instead. */
export type AnswerStreamEvent = Exclude<AnswerEvent, { event: 'error' }>

function parseData(data: string): unknown {
  try {
    return JSON.parse(data)
  } catch (cause) {
    throw new NearsideError('upstream_failed', 'An event of the answer is not JSON.', { cause })
  }
}

export async function* readAnswerStream(
  body: ReadableStream<Uint8Array> | null,
  signal: AbortSignal | undefined,
): AsyncGenerator<AnswerStreamEvent> {
  const messages: EventSourceMessage[] = []
  const parser = createParser({ onEvent: (message) => messages.push(message) })
  const decoder = new TextDecoder()
  // Not `for await`: Safari's streams are not iterable.
  const reader = body?.getReader()
  try {
    while (reader) {
      const { done, value } = await reader.read().catch((error: unknown) => {
        throw connectionError(error, 'The answer broke off', signal)
      })
      if (done) break
      parser.feed(decoder.decode(value, { stream: true }))
      for (const { event, data } of messages.splice(0)) {
        if (event === 'error')
          throw problemError(parseData(data)) ?? new NearsideError('upstream_failed', data)
        if (event !== 'sources' && event !== 'delta' && event !== 'done') continue
        yield { event, data: parseData(data) } as AnswerStreamEvent
        if (event === 'done') return
      }
    }
    throw new NearsideError('upstream_failed', 'The answer ended before its "done" event.')
  } finally {
    // When the caller stops reading, closing the connection stops the LLM.
    await reader?.cancel().catch(() => undefined)
  }
}
