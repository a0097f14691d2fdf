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

/**
 * One execution and all that it has produced. Only plain values and promises cross between its readers:
 * a Worker may not touch another request's streams, timers or abort signals.
 */
class Flight<Item> {
  readonly startedAtMs: number
  readonly items: Item[] = []
  readonly deserted = Promise.withResolvers<void>()
  changed = Promise.withResolvers<void>()
  outcome: { failed: boolean; error?: unknown } | undefined
  readers = 0

  constructor(startedAtMs: number) {
    this.startedAtMs = startedAtMs
  }

  async produce(source: (signal: AbortSignal) => AsyncIterable<Item>): Promise<void> {
    const controller = new AbortController()
    // This callback runs in the producing request, whichever reader was the last to leave.
    void this.deserted.promise.then(() => controller.abort(clientLeft()))
    try {
      for await (const item of source(controller.signal)) {
        this.items.push(item)
        this.changed.resolve()
        this.changed = Promise.withResolvers()
      }
      this.outcome = { failed: false }
    } catch (error) {
      this.outcome = { failed: true, error }
    }
    this.changed.resolve()
  }
}

/** Lets identical requests share one execution, which stops when the last of them has left. */
export class Flights<Item> {
  readonly #clock: Clock
  readonly #byKey = new Map<string, Flight<Item>>()

  constructor(clock: Clock) {
    this.#clock = clock
  }

  /** Yields every item from the first, with whether another request produced it. No key, no sharing. */
  async *join(
    key: string | undefined,
    lifetime: Lifetime,
    source: (signal: AbortSignal) => AsyncIterable<Item>,
  ): AsyncGenerator<{ item: Item; shared: boolean }, void> {
    this.#forgetOld()
    const running = key === undefined ? undefined : this.#byKey.get(key)
    const flight = running ?? new Flight<Item>(this.#clock.now())
    const close = (): void => {
      if (key !== undefined && this.#byKey.get(key) === flight) this.#byKey.delete(key)
    }
    if (running === undefined) {
      if (key !== undefined) this.#byKey.set(key, flight)
      lifetime.waitUntil(flight.produce(source).then(close))
    }
    flight.readers += 1
    try {
      for await (const item of this.#read(flight, lifetime.signal))
        yield { item, shared: running !== undefined }
    } finally {
      flight.readers -= 1
      if (flight.readers === 0 && flight.outcome === undefined) {
        close()
        flight.deserted.resolve()
      }
    }
  }

  async *#read(flight: Flight<Item>, signal: AbortSignal): AsyncGenerator<Item, void> {
    for (let at = 0; ; ) {
      if (at < flight.items.length) yield flight.items[at++]
      else if (flight.outcome?.failed) throw flight.outcome.error
      else if (flight.outcome !== undefined) return
      else if ((await within(this.#clock, SILENCE_MS_MAX, flight.changed.promise, signal)) === LATE) {
        throw new NearsideError('unavailable', 'The work on this request stopped; send it again.')
      }
    }
  }

  #forgetOld(): void {
    for (const [key, flight] of this.#byKey) {
      if (this.#clock.now() - flight.startedAtMs < JOINABLE_MS) return
      this.#byKey.delete(key)
    }
  }
}
