/** Decides how long a shard follows its log, and keeps its object in memory meanwhile. */
import { POLL_MS } from '../../shared/replication/subject-reader.ts'
import { KEEP_ALIVE_MS } from './follower.ts'

const TICK_MS = 2000
// Each follower costs about 40 KB, a poll and an alarm. Past this many, the unused ones go early.
const IDLE_FOLLOWERS_MAX = 64
// So that the isolate makes about 25 polls a second, however many shards it follows.
const POLL_MS_PER_FOLLOWER = 40
const POLL_MS_MAX = 20_000
const SAVE_EVERY_MS = 30_000

/** When each of the isolate's followers last ticked, oldest first. An object may be dropped without notice. */
const tickedAtMs = new Map<string, number>()

function followerCount(): number {
  for (const [id, atMs] of tickedAtMs) {
    if (Date.now() - atMs < 5 * TICK_MS) break
    tickedAtMs.delete(id)
  }
  return tickedAtMs.size
}

/** How long a shard's follower waits on a silent log before it confirms its place. */
export function shardPollMs(): number {
  return Math.min(POLL_MS_MAX, Math.max(POLL_MS, followerCount() * POLL_MS_PER_FOLLOWER))
}

export interface AttendanceParts {
  state: DurableObjectState
  pinned: boolean
  idleAfterMs: number
  start(): void
  stop(): void
  /** Writes down how current the copy is, for after a restart. */
  save(): void
}

/**
 * Calls keep an object in memory, and so does an alarm, but neither a socket nor a timer does. An alarm is
 * a write to disk, so one is set only when there has been no call for a while.
 */
export class KeepAlive {
  readonly #parts: AttendanceParts
  readonly #id: string
  #timer: number | null = null
  #callers = 0
  #usedAtMs = 0
  #wokenAtMs = 0
  #savedAtMs = 0

  constructor(parts: AttendanceParts) {
    this.#parts = parts
    this.#id = parts.state.id.toString()
  }

  get hasCallers(): boolean {
    return this.#callers > 0
  }

  /** Follows the log while `work` runs and, unless that is only `maintenance`, until the shard is idle. */
  async during<Result>(purpose: 'use' | 'maintenance', work: () => Promise<Result>): Promise<Result> {
    this.#wokenAtMs = Date.now()
    if (purpose === 'use') this.#usedAtMs = Date.now()
    this.#callers += 1
    try {
      this.#begin()
      return await work()
    } finally {
      this.#callers -= 1
    }
  }

  /** A pinned shard always has an alarm pending, which brings it back after the runtime has reset it. */
  onAlarm(): void {
    this.#wokenAtMs = Date.now()
    if (!this.#parts.pinned) return
    this.#begin()
    this.#setAlarm(KEEP_ALIVE_MS)
  }

  end(): void {
    if (this.#timer !== null) clearInterval(this.#timer)
    this.#timer = null
    tickedAtMs.delete(this.#id)
  }

  #begin(): void {
    const { start, pinned, idleAfterMs } = this.#parts
    start()
    if (this.#timer !== null) return
    this.#timer = setInterval(() => this.#tick(), Math.min(TICK_MS, idleAfterMs))
    tickedAtMs.set(this.#id, Date.now())
    if (pinned) this.#setAlarm(KEEP_ALIVE_MS)
  }

  #tick(): void {
    const { pinned, idleAfterMs, stop, save } = this.#parts
    const nowMs = Date.now()
    const patienceMs =
      followerCount() > IDLE_FOLLOWERS_MAX ? Math.min(KEEP_ALIVE_MS, idleAfterMs) : idleAfterMs
    const idle = !pinned && !this.hasCallers && nowMs - this.#usedAtMs >= patienceMs
    if (nowMs - this.#savedAtMs >= SAVE_EVERY_MS) {
      this.#savedAtMs = nowMs
      save()
    }
    if (idle) {
      this.end()
      stop()
      return
    }
    tickedAtMs.delete(this.#id)
    tickedAtMs.set(this.#id, nowMs)
    if (!pinned && nowMs - this.#wokenAtMs >= KEEP_ALIVE_MS) this.#setAlarm(0)
  }

  #setAlarm(afterMs: number): void {
    void this.#parts.state.storage.setAlarm(Date.now() + afterMs)
  }
}
