import type { Logger } from '../../shared/base/logger.ts'

/** Streams JSON lines no faster than they are read. `signal` aborts when the reader goes away. */
export function jsonLines(produce: (signal: AbortSignal) => AsyncGenerator<unknown>, log: Logger): Response {
  const gone = new AbortController()
  const lines = produce(gone.signal)
  const body = new ReadableStream({
    async pull(controller) {
      const { done, value } = await lines.next().catch((error: unknown) => {
        // The status line is sent by now, so only the log can give the cause.
        if (!gone.signal.aborted) log.error({ err: error }, 'a reply broke off')
        throw error
      })
      if (done) controller.close()
      else controller.enqueue(Buffer.from(`${JSON.stringify(value)}\n`))
    },
    async cancel() {
      gone.abort()
      await lines.return(null)
    },
  })
  return new Response(body, { headers: { 'content-type': 'application/x-ndjson' } })
}
