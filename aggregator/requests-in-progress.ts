import { setTimeout as sleep } from 'node:timers/promises'
import { NearsideError } from '../shared/base/errors.ts'

export interface RequestInProgress {
  /** Aborts when the caller disconnects, or a shutdown has waited long enough. */
  signal: AbortSignal
  cancel(): void
  finish(): void
}

const DRAIN_POLL_MS = 10

/** Bounds the requests in progress, and lets them finish before a shutdown. */
export class RequestsInProgress {
  readonly #requestsMax: number
  readonly #open = new Set<AbortController>()
  #draining = false

  constructor(requestsMax: number) {
    this.#requestsMax = requestsMax
  }

  get count(): number {
    return this.#open.size
  }

  get draining(): boolean {
    return this.#draining
  }

  begin(request: Request): RequestInProgress {
    if (this.#draining)
      throw new NearsideError('unavailable', 'This aggregator is shutting down; use another.')
    if (this.#open.size >= this.#requestsMax) {
      throw new NearsideError('overloaded', `${this.#requestsMax} requests are in progress (requestsMax).`)
    }
    const controller = new AbortController()
    const cancel = (): void => controller.abort(new NearsideError('cancelled', 'The caller disconnected.'))
    if (request.signal.aborted) cancel()
    request.signal.addEventListener('abort', cancel, { once: true })
    this.#open.add(controller)
    return {
      signal: controller.signal,
      cancel,
      // Holds the request too: its signal stops following the caller's once it is collected.
      finish: () => {
        request.signal.removeEventListener('abort', cancel)
        this.#open.delete(controller)
      },
    }
  }

  async drain(waitMs: number): Promise<void> {
    this.#draining = true
    const giveUpAtMs = performance.now() + waitMs
    while (this.#open.size > 0 && performance.now() < giveUpAtMs) await sleep(DRAIN_POLL_MS)
    for (const controller of this.#open) {
      controller.abort(new NearsideError('unavailable', 'The aggregator shut down before it could finish.'))
    }
    // A moment for the aborted to say so.
    if (this.#open.size > 0) await sleep(DRAIN_POLL_MS)
  }
}
