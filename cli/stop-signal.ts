import { once } from 'node:events'

const EXIT_INTERRUPTED = 130
// A terminal and a parent such as npm each send the same Ctrl-C.
const SAME_SIGNAL_MS = 1000

/** Turns SIGINT, SIGTERM and SIGHUP into a request to stop. Asking again, later, exits at once. */
export function stopSignal(): { signal: AbortSignal; stopped: Promise<unknown> } {
  const controller = new AbortController()
  let firstAtMs: number | undefined
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(name, () => {
      firstAtMs ??= Date.now()
      if (Date.now() - firstAtMs > SAME_SIGNAL_MS) process.exit(EXIT_INTERRUPTED)
      controller.abort()
    })
  }
  return { signal: controller.signal, stopped: once(controller.signal, 'abort') }
}
