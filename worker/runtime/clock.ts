import { NearsideError } from '../../shared/base/errors.ts'

export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number
  /** False on Cloudflare, where time moves only after I/O and computation seems to take none. */
  readonly runsDuringCompute: boolean
  /** Starts a timer, and returns the function that cancels it. */
  after(ms: number, callback: () => void): () => void
  /** Lets the runtime read its sockets. */
  yield(): Promise<void>
}

/** A few milliseconds' worth: a running clock ticks well before the end. */
const PROBE_READS_MAX = 200_000

function ticksWithoutIo(): boolean {
  const startMs = Date.now()
  for (let reads = 0; reads < PROBE_READS_MAX; reads++) if (Date.now() !== startMs) return true
  return false
}

/** Call it within a request: no clock runs in a Worker's global scope. */
export function workersClock(): Clock {
  return {
    now: () => Date.now(),
    runsDuringCompute: ticksWithoutIo(),
    after(ms, callback) {
      const timer = setTimeout(callback, Math.max(0, ms))
      return () => clearTimeout(timer)
    },
    yield: () => scheduler.wait(0),
  }
}

export const LATE = Symbol('late')

export function clientLeft(): NearsideError {
  return new NearsideError('cancelled', 'The client closed the connection.')
}

/**
 * Waits at most `ms` for `promise`, and throws if `signal` aborts. This is also the only safe way to
 * await another request's promise: the timer keeps the runtime from ending this request as hung, and
 * brings it back if the other request dies.
 */
export async function within<T>(
  clock: Clock,
  ms: number,
  promise: Promise<T>,
  signal?: AbortSignal,
): Promise<T | typeof LATE> {
  const limit = Promise.withResolvers<typeof LATE>()
  const onAbort = (): void => limit.reject(clientLeft())
  const cancelTimer = clock.after(ms, () => limit.resolve(LATE))
  if (signal?.aborted) onAbort()
  signal?.addEventListener('abort', onAbort)
  try {
    return await Promise.race([promise, limit.promise])
  } finally {
    cancelTimer()
    signal?.removeEventListener('abort', onAbort)
  }
}
