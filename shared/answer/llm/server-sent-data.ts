import { createParser } from 'eventsource-parser'
import { NearsideError } from '../../base/errors.ts'

const EVENT_CHARS_MAX = 4 * 1024 * 1024

/** The data of each server-sent event. Leaving the loop early closes the connection. */
export async function* serverSentData(
  response: Response,
  onBytes?: (bytes: number) => void,
): AsyncGenerator<string, void> {
  const ready: string[] = []
  const parser = createParser({ onEvent: ({ data }) => ready.push(data) })
  const decoder = new TextDecoder()
  let pendingChars = 0
  for await (const bytes of response.body ?? []) {
    onBytes?.(bytes.length)
    const text = decoder.decode(bytes, { stream: true })
    parser.feed(text)
    pendingChars = ready.length > 0 ? 0 : pendingChars + text.length
    if (pendingChars > EVENT_CHARS_MAX) {
      throw new NearsideError('upstream_failed', `An event is longer than ${EVENT_CHARS_MAX} characters.`)
    }
    yield* ready.splice(0)
  }
  // Some servers leave out the blank line after their last event.
  parser.feed('\n\n')
  yield* ready
}
