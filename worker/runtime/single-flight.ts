import { NearsideError } from '../../shared/base/errors.ts'
import { LLM_TIMEOUT_MS_MAX } from '../../shared/settings/llm.ts'
import { type Clock, clientLeft, LATE, within } from './clock.ts'

/** Short, so that a flight whose request was ended by the runtime soon stops attracting others. */
const JOINABLE_MS = 5000
/** Longer than any budget or pause in an answer: only a dead flight is silent for this long. */
const SILENCE_MS_MAX = 130_000 + LLM_TIMEOUT_MS_MAX

/** The request on whose behalf work is done. */
export interface Lifetime {
  signal: AbortSignal
  waitUntil(work: Promise<unknown>): void
}

/** A request that can take another's record of the work for its own. */
export interface Participant<Progress> extends Lifetime {
  progress: Progress
}

/**
 * One execution and all that it has sent. Only plain values and promises cross between its readers:
 * a Worker may not touch another request's streams, timers or abort signals.
 */
interface Flight<Progress, Result, Update> {
  startedAtMs: number
  progress: Progress
  updates: Update[]
  outcome?: { value: Result } | { error: unknown }
  changed: PromiseWithResolvers<void>
  deserted: PromiseWithResolvers<void>
  readers: number
}

/** Lets identical requests share one execution, which stops when the last of them has left. */
export class SingleFlight<Progress, Result, Update = never> {
  readonly #clock: Clock
  readonly #byKey = new Map<string, Flight<Progress, Result, Update>>()

  constructor(clock: Clock) {
    this.#clock = clock
  }

  /** Runs `work`, unless it runs already under this key. `onUpdate` hears all that it sends, from the first. */
  async run(
    key: string | undefined,
    request: Participant<Progress>,
    work: (signal: AbortSignal, send: (update: Update) => void) => Promise<Result>,
    onUpdate?: (update: Update) => void,
  ): Promise<Result> {
    this.#forgetOld()
    const flight = (key && this.#byKey.get(key)) || this.#start(key, request, work)
    request.progress = flight.progress
    flight.readers += 1
    try {
      for (let heard = 0; ; ) {
        for (; heard < flight.updates.length; heard++) onUpdate?.(flight.updates[heard])
        if (flight.outcome && 'error' in flight.outcome) throw flight.outcome.error
        if (flight.outcome) return flight.outcome.value
        if ((await within(this.#clock, SILENCE_MS_MAX, flight.changed.promise, request.signal)) === LATE) {
          throw new NearsideError('unavailable', 'The work on this request stopped; send it again.')
        }
      }
    } finally {
      flight.readers -= 1
      if (flight.readers === 0 && flight.outcome === undefined) {
        this.#close(key, flight)
        flight.deserted.resolve()
      }
    }
  }

  #start(
    key: string | undefined,
    { progress, waitUntil }: Participant<Progress>,
    work: (signal: AbortSignal, send: (update: Update) => void) => Promise<Result>,
  ): Flight<Progress, Result, Update> {
    const flight: Flight<Progress, Result, Update> = {
      ...{ progress, startedAtMs: this.#clock.now(), updates: [], readers: 0 },
      changed: Promise.withResolvers(),
      deserted: Promise.withResolvers(),
    }
    if (key !== undefined) this.#byKey.set(key, flight)
    const controller = new AbortController()
    // This callback runs in the working request, whichever reader was the last to leave.
    void flight.deserted.promise.then(() => controller.abort(clientLeft()))
    const send = (update: Update): void => {
      flight.updates.push(update)
      flight.changed.resolve()
      flight.changed = Promise.withResolvers()
    }
    const end = (outcome: (typeof flight)['outcome']): void => {
      flight.outcome = outcome
      this.#close(key, flight)
      flight.changed.resolve()
    }
    waitUntil(
      work(controller.signal, send).then(
        (value) => end({ value }),
        (error) => end({ error }),
      ),
    )
    return flight
  }

  #close(key: string | undefined, flight: Flight<Progress, Result, Update>): void {
    if (key !== undefined && this.#byKey.get(key) === flight) this.#byKey.delete(key)
  }

  #forgetOld(): void {
    for (const [key, flight] of this.#byKey) {
      if (this.#clock.now() - flight.startedAtMs < JOINABLE_MS) return
      this.#byKey.delete(key)
    }
  }
}
