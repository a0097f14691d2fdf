/**
 * Admission to the processor. A count of requests in flight never sees overload in a Worker, because
 * the backlog waits unread in the socket. So the processor is one slot, which one request holds at a time.
 * The holder yields to the runtime, which brings that backlog into this queue, then computes and wakes the
 * next. Whoever could not be served in time is told at once.
 */
import type { Priority } from '../../shared/wire/search.ts'
import { type Clock, LATE, within } from '../runtime/clock.ts'
import type { CostModel } from './cost-model.ts'

/** The slot is held for one yield and synchronous work, so a holder this old that others can see has died. */
const LEASE_MS = 1000
/** A queue this short is a slow machine, not an overloaded one. */
const LATE_PLACES = 4
/** After even such a queue refuses a request the edge is overloaded, and for this long only the first may be late. */
const OVERLOAD_MEMORY_MS = 1000
const LATE_WAIT_MS_MAX = 30_000
const WEIGHTS: Record<Priority, number> = { high: 4, normal: 1, low: 1 }

export interface Ticket {
  /** Who is asking. Each gets an equal share of a busy processor. */
  client: string
  priority: Priority
  /** In the cost model's nominal milliseconds. */
  cost: number
  waitMsMax: number
  /** Whether, in a very short queue, being served late is better than being refused. */
  mayBeLate: boolean
}

export interface Slot<T> {
  value: T
  waitedMs: number
  /** An estimate where the clock is frozen. */
  workedMs: number
}

interface Waiter extends Ticket {
  /** Start-time fair queueing: the virtual time at which this slot is due, and at which it ends. */
  due: number
  end: number
  queuedAtMs: number
  workedAtQueueingMs: number
  wake(granted: boolean): void
}

function goesBefore(a: Pick<Waiter, 'priority' | 'due'>, b: Waiter): boolean {
  if ((a.priority === 'low') !== (b.priority === 'low')) return b.priority === 'low'
  return a.due < b.due
}

export class AdmissionQueue {
  readonly #clock: Clock
  readonly #costs: CostModel
  readonly #queueMax: number
  #queue: Waiter[] = []
  #holder: Waiter | null = null
  #grantedAtMs = 0
  #virtualTime = 0
  #overloadedUntilMs = 0
  #slotsGranted = 0
  /** Estimated work done so far: the only measure of waiting where the clock is frozen. */
  #workedMs = 0

  constructor(clock: Clock, costs: CostModel, queueMax: number) {
    this.#clock = clock
    this.#costs = costs
    this.#queueMax = queueMax
  }

  get queueLength(): number {
    return this.#queue.length
  }

  get backlogMs(): number {
    return this.#msAheadOf(this.#queue.length)
  }

  get slotsGranted(): number {
    return this.#slotsGranted
  }

  /** Whether `run` would take the ticket now. A no counts as a refusal. */
  admits(ticket: Ticket): boolean {
    this.#expireLease()
    if (this.#holder === null) return true
    const { place } = this.#placeFor(ticket)
    const isInTime = this.#toleratesLate(ticket, place) || this.#msAheadOf(place) <= ticket.waitMsMax
    if (isInTime && place < this.#queueMax) return true
    if (ticket.mayBeLate) this.#overloadedUntilMs = this.#clock.now() + OVERLOAD_MEMORY_MS
    return false
  }

  /**
   * Runs `work`, which must not wait for I/O, once it has the slot. Null means shed. The caller must be covered by
   * `waitUntil`, or a client that resets its connection keeps the slot until the lease ends.
   */
  async run<T>(ticket: Ticket, signal: AbortSignal, work: () => Promise<T>): Promise<Slot<T> | null> {
    if (!this.admits(ticket)) return null
    const verdict = Promise.withResolvers<boolean>()
    const waiter = this.#enqueue(ticket, verdict.resolve)
    try {
      if (this.#holder !== waiter && !(await this.#awaitVerdict(waiter, verdict.promise, signal))) return null
      const slotStartMs = this.#grantedAtMs
      await this.#clock.yield()
      signal.throwIfAborted()
      const waitedMs = this.#waitedMs(waiter)
      const workStartMs = this.#clock.now()
      const value = await work()
      const estimateMs = this.#costs.estimateMs(ticket.cost)
      this.#workedMs += estimateMs
      const msSince = (atMs: number): number =>
        this.#clock.runsDuringCompute ? this.#clock.now() - atMs : estimateMs
      this.#costs.observe(ticket.cost, msSince(slotStartMs))
      return { value, waitedMs, workedMs: msSince(workStartMs) }
    } finally {
      if (this.#holder === waiter) this.#pass()
      else this.#queue = this.#queue.filter((other) => other !== waiter)
    }
  }

  async #awaitVerdict(waiter: Waiter, verdict: Promise<boolean>, signal: AbortSignal): Promise<boolean> {
    for (;;) {
      const leftMs = waiter.waitMsMax - this.#waitedMs(waiter)
      const checkMs = leftMs < 0 ? LEASE_MS : Math.min(LEASE_MS, leftMs + 1)
      const granted = await within(this.#clock, checkMs, verdict, signal)
      if (granted !== LATE) return granted
      this.#expireLease()
      this.#shedHopeless()
    }
  }

  #toleratesLate({ mayBeLate }: Ticket, place: number): boolean {
    return mayBeLate && place < (this.#clock.now() < this.#overloadedUntilMs ? 1 : LATE_PLACES)
  }

  #placeFor({ client, priority }: Ticket): { place: number; due: number } {
    const isOwn = (other: Waiter | null): boolean => other?.client === client && other.priority === priority
    const previous = this.#queue.findLast(isOwn) ?? (isOwn(this.#holder) ? this.#holder : null)
    const due = Math.max(this.#virtualTime, previous?.end ?? 0)
    return { due, place: this.#queue.findLastIndex((other) => !goesBefore({ priority, due }, other)) + 1 }
  }

  #enqueue(ticket: Ticket, wake: Waiter['wake']): Waiter {
    const { place, due } = this.#placeFor(ticket)
    const waiter: Waiter = {
      ...ticket,
      mayBeLate: this.#toleratesLate(ticket, place),
      due,
      end: due + ticket.cost / WEIGHTS[ticket.priority],
      queuedAtMs: this.#clock.now(),
      workedAtQueueingMs: this.#workedMs,
      wake,
    }
    if (this.#holder === null) this.#grant(waiter)
    else {
      this.#queue.splice(place, 0, waiter)
      if (place < this.#queue.length - 1) this.#shedHopeless()
    }
    return waiter
  }

  /** Sheds those that were pushed back, or have waited, past their limit. */
  #shedHopeless(): void {
    const kept: Waiter[] = []
    let aheadMs = this.#msAheadOf(0)
    for (const waiter of this.#queue) {
      const isTolerated = waiter.mayBeLate && kept.length < LATE_PLACES
      const waitMsMax = isTolerated ? LATE_WAIT_MS_MAX : waiter.waitMsMax
      if (kept.length < this.#queueMax && this.#waitedMs(waiter) + aheadMs <= waitMsMax) {
        kept.push(waiter)
        aheadMs += this.#costs.estimateMs(waiter.cost)
      } else waiter.wake(false)
    }
    this.#queue = kept
  }

  #pass(): void {
    this.#holder = null
    for (let next = this.#queue.shift(); next !== undefined; next = this.#queue.shift()) {
      if (next.mayBeLate || this.#waitedMs(next) <= next.waitMsMax) {
        this.#grant(next)
        return
      }
      next.wake(false)
    }
  }

  #grant(waiter: Waiter): void {
    this.#holder = waiter
    this.#slotsGranted += 1
    this.#grantedAtMs = this.#clock.now()
    this.#virtualTime = Math.max(this.#virtualTime, waiter.due)
    waiter.wake(true)
  }

  #expireLease(): void {
    if (this.#holder !== null && this.#clock.now() - this.#grantedAtMs >= LEASE_MS) this.#pass()
  }

  #msAheadOf(place: number): number {
    let cost = this.#holder?.cost ?? 0
    for (let at = 0; at < place; at++) cost += this.#queue[at].cost
    return this.#costs.estimateMs(cost)
  }

  #waitedMs({ queuedAtMs, workedAtQueueingMs }: Waiter): number {
    const seenMs = this.#clock.now() - queuedAtMs
    return this.#clock.runsDuringCompute ? seenMs : Math.max(seenMs, this.#workedMs - workedAtQueueingMs)
  }
}
