import { connectionError } from '../../shared/client/transport.ts'

/** The lines of a reply that ingest streams. Not `readline`, which may also split at the U+2028 in a document. */
export async function* responseLines(response: Response): AsyncGenerator<string> {
  let unfinished = ''
  try {
    for await (const piece of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
      const lines = piece.split('\n')
      lines[0] = unfinished + lines[0]
      unfinished = lines.pop() ?? ''
      yield* lines
    }
  } catch (error) {
    throw connectionError(error, "The reply broke off, and ingest's log says why", undefined)
  }
}
