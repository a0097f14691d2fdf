import { messageOf } from '../../shared/base/errors.ts'
import type { Logger } from '../../shared/base/logger.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { POLL_MS, type ReadRange, SubjectReader } from '../../shared/replication/subject-reader.ts'

const RETRY_MS = 100
const RETRY_MAX_MS = 1500
// A healthy follower confirms after each poll, even on a silent stream.
const STALE_PAST_POLL_MS = 4000
const PROBE_EVERY_MS = 20

// With a local copy to answer from, a request waits this long for the broker,
const CATCH_UP_WAIT_MS = 400
// or until this long after the follower started: a new connection to a distant broker takes several round trips.
const FIRST_CATCH_UP_MS = 3000

/** An open socket does not keep a Durable Object in memory; an alarm does. */
export const KEEP_ALIVE_MS = 5000

export interface FollowerParts {
  connect(): Promise<JetStreamHandle>
  /** Runs from a new connection until something breaks, usually by calling `read`. */
  session(jetstream: JetStreamHandle, signal: AbortSignal): Promise<void>
  /** Told why a session ended. */
  failed(error: unknown): void
  pollMs?(): number
  log: Logger
  /** Says who is speaking, in the log. */
  label: Record<string, unknown>
}

export interface MessageHandler {
  /** `behind` is how many messages are known to follow. */
  apply(sequence: number, bytes: Uint8Array, behind: number): Promise<void>
  /** One slice of background work; says whether more remains. */
  idle?(): Promise<boolean>
}

/** Keeps a session with the broker going, and knows how far behind it may be. */
export class Follower {
  /** Everything that the stream held at this time has been applied. */
  confirmedAtMs: number | null = null
  /** Why the last session ended, until another confirms. */
  fault: string | null = null
  readonly #parts: FollowerParts
  readonly #waiters = new Set<() => void>()
  #run: AbortController | null = null
  #ended: Promise<void> = Promise.resolve()
  #following = false
  #connected = false
  #startedAtMs = 0
  #pollMs = POLL_MS
  #reading: { reader: SubjectReader; applied: number; probing: boolean } | null = null

  constructor(parts: FollowerParts) {
    this.#parts = parts
  }

  get running(): boolean {
    return this.#run !== null
  }

  get following(): boolean {
    return this.#following
  }

  /** Whether its last session has failed, and no other has begun. */
  get cutOff(): boolean {
    return this.fault !== null && !this.#connected
  }

  /** Whether it has either caught up or failed to, so that waiting longer would tell little. */
  get settled(): boolean {
    return this.#following || this.fault !== null
  }

  get stalenessMs(): number | null {
    return this.confirmedAtMs === null ? null : Math.max(0, Date.now() - this.confirmedAtMs)
  }

  get stale(): boolean {
    return !this.#following || (this.stalenessMs ?? 0) > this.#pollMs + STALE_PAST_POLL_MS
  }

  start(): void {
    if (this.#run !== null) return
    const run = new AbortController()
    this.#run = run
    this.#startedAtMs = Date.now()
    this.fault = null
    this.#ended = this.#ended.then(() => this.#supervise(run.signal))
  }

  /** Resolves once the session has ended, so nothing more is being written. */
  stop(): Promise<void> {
    this.#run?.abort()
    this.#run = null
    this.#following = false
    this.notify()
    return this.#ended
  }

  notify(): void {
    for (const check of this.#waiters) check()
  }

  /** Whether `condition` holds within `waitMs`. It is checked after each message and change of state. */
  async until(condition: () => boolean, waitMs: number): Promise<boolean> {
    if (condition() || waitMs <= 0) return condition()
    await new Promise<void>((resolve) => {
      const finish = (): void => {
        clearTimeout(timer)
        this.#waiters.delete(check)
        resolve()
      }
      const check = (): void => void (condition() && finish())
      const timer = setTimeout(finish, waitMs)
      this.#waiters.add(check)
    })
    return condition()
  }

  /** For a caller that could answer from its copy, but would then miss the latest deletes. */
  async catchUpBriefly(waitMs: number): Promise<void> {
    const forFirstMs = Math.min(waitMs / 2, this.#startedAtMs + FIRST_CATCH_UP_MS - Date.now())
    await this.until(() => this.settled, Math.min(waitMs, Math.max(CATCH_UP_WAIT_MS, forFirstMs)))
  }

  /** Whether the follower can show, within `waitMs`, that it is no more than `stalenessMs` behind now. */
  async confirm(stalenessMs: number, waitMs: number): Promise<boolean> {
    const neededAtMs = Date.now() - stalenessMs
    const giveUpAtMs = Date.now() + waitMs
    const fresh = (): boolean => this.confirmedAtMs !== null && this.confirmedAtMs >= neededAtMs
    while (!fresh() && Date.now() < giveUpAtMs) {
      void this.#probe()
      await this.until(fresh, Math.min(PROBE_EVERY_MS, giveUpAtMs - Date.now()))
    }
    return fresh()
  }

  /** Hands each message of `range` to `handler`, until `signal` aborts or something breaks. */
  async read(
    jetstream: JetStreamHandle,
    range: ReadRange,
    handler: MessageHandler,
    signal: AbortSignal,
  ): Promise<void> {
    // The server's count at a moment: applying that many confirms that moment, even if writes never pause.
    let goal = { atMs: Date.now(), count: 0 }
    const reader = await SubjectReader.open(jetstream, range)
    const reading = { reader, applied: 0, probing: false }
    this.#reading = reading
    goal.count = reader.known
    while (!signal.aborted) {
      if (reading.applied >= goal.count) {
        this.#confirmAt(goal.atMs)
        goal = { atMs: goal.atMs, count: -1 }
      }
      this.#pollMs = this.#parts.pollMs?.() ?? POLL_MS
      const messages = await whileWaiting(reader.next(this.#pollMs), handler)
      if (goal.count < 0) goal = { atMs: Date.now(), count: reader.known }
      for (const { seq, data } of messages) {
        if (signal.aborted) return
        await handler.apply(seq, data, reader.known - reading.applied - 1)
        reading.applied += 1
        this.notify()
      }
    }
  }

  #confirmAt(atMs: number): void {
    if (this.fault !== null) this.#parts.log.info(this.#parts.label, 'following the broker again')
    this.confirmedAtMs = Math.max(this.confirmedAtMs ?? 0, atMs)
    this.#following = true
    this.fault = null
    this.notify()
  }

  async #probe(): Promise<void> {
    const reading = this.#reading
    if (reading === null || reading.probing) return
    reading.probing = true
    const askedAtMs = Date.now()
    const counts = await reading.reader.refresh().catch(() => null)
    reading.probing = false
    if (counts !== null && this.#reading === reading && counts.known <= reading.applied)
      this.#confirmAt(askedAtMs)
  }

  async #supervise(signal: AbortSignal): Promise<void> {
    const { connect, session, log, label } = this.#parts
    for (let retryMs = RETRY_MS; !signal.aborted; retryMs = Math.min(2 * retryMs, RETRY_MAX_MS)) {
      let jetstream: JetStreamHandle | undefined
      const hangUp = (): void => {
        this.#reading?.reader.close()
        this.#reading = null
        jetstream?.connection.close().catch(() => {})
      }
      signal.addEventListener('abort', hangUp)
      try {
        jetstream = await connect()
        this.#connected = true
        if (!signal.aborted) await session(jetstream, signal)
      } catch (error) {
        const fault = messageOf(error) || 'the connection failed'
        if (signal.aborted) return
        this.#parts.failed(error)
        if (this.fault === null) log.warn({ ...label, cause: fault }, 'not following the broker')
        this.fault = fault
      } finally {
        signal.removeEventListener('abort', hangUp)
        hangUp()
        if (this.#following) retryMs = RETRY_MS
        this.#following = false
        this.#connected = false
        this.notify()
      }
      await scheduler.wait(retryMs * (0.5 + Math.random() / 2), { signal }).catch(() => {})
    }
  }
}

async function whileWaiting<Result>(waiting: Promise<Result>, handler: MessageHandler): Promise<Result> {
  let arrived = false
  const mark = (): void => {
    arrived = true
  }
  waiting.then(mark, mark)
  // At least one slice for each batch, so that background work goes on under any load.
  while ((await handler.idle?.()) && !arrived) await scheduler.wait(0)
  return waiting
}
