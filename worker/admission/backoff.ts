import type { Clock } from '../runtime/clock.ts'
import type { AdmissionQueue } from './admission-queue.ts'
import type { CostModel } from './cost-model.ts'

/** With a client's jitter, still short of the 5 s at which workerd closes an idle connection under its next request. */
const RETRY_AFTER_MS_MAX = 3000
/** A refusal costs about a twentieth of a slot, so at this many, refusing takes nearly half of the processor. */
const BEARABLE_PER_SLOT = 16
/** Refusals beyond that which are let pass, so that a single burst is refused at once. */
const EXCESS_MAX = 1000
const EXCESS_MEMORY_MS = 1000
const HELD_PER_SLOT = 2

/** Keeps refused clients from coming back so fast that refusing them takes the time that serving needs. */
export class Backoff {
  readonly #clock: Clock
  readonly #queue: AdmissionQueue
  readonly #costs: CostModel
  #lastReturnAtMs = 0
  #lastReleaseAtMs = 0
  #refusedAtMs = 0
  #excess = 0
  #slotsSeen = 0

  constructor(clock: Clock, queue: AdmissionQueue, costs: CostModel) {
    this.#clock = clock
    this.#queue = queue
    this.#costs = costs
  }

  /** When a refused client should come back: a slot after the one refused before it. */
  nextRetryAfterMs(): number {
    const nowMs = this.#clock.now()
    const waitMs = Math.max(this.#queue.backlogMs, this.#lastReturnAtMs - nowMs) + this.#costs.typicalSlotMs
    this.#lastReturnAtMs = nowMs + Math.min(RETRY_AFTER_MS_MAX, waitMs)
    return this.#lastReturnAtMs - nowMs
  }

  /** How long to hold a refusal back, which is all that slows clients who retry at once. Usually 0. */
  nextHoldMs(): number {
    const nowMs = this.#clock.now()
    const { slotsGranted } = this.#queue
    if (nowMs - this.#refusedAtMs > EXCESS_MEMORY_MS) this.#excess = 0
    this.#refusedAtMs = nowMs
    this.#excess = Math.max(0, this.#excess - (slotsGranted - this.#slotsSeen) * BEARABLE_PER_SLOT) + 1
    this.#slotsSeen = slotsGranted
    if (this.#excess <= EXCESS_MAX && this.#lastReleaseAtMs < nowMs) return 0
    this.#excess = Math.min(this.#excess, EXCESS_MAX)
    const holdMs = Math.max(0, this.#lastReleaseAtMs - nowMs) + this.#costs.typicalSlotMs / HELD_PER_SLOT
    this.#lastReleaseAtMs = nowMs + Math.min(RETRY_AFTER_MS_MAX, holdMs)
    return this.#lastReleaseAtMs - nowMs
  }
}
