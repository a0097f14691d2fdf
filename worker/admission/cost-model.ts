import type { EdgeSettings } from '../../shared/settings/edge.ts'

/** About the last twenty slots decide the pace. */
const DECAY = 0.95
/** One pause, for garbage collection or another process, must not empty the queue. */
const SURPRISE_MAX = 4

/**
 * Prices work as `a + b × tokens` in nominal milliseconds, and converts that to this machine's.
 * Where the clock is frozen a slot is taken to last what was estimated, so the configured costs stand.
 */
export class CostModel {
  readonly #costs: EdgeSettings['costs']
  #observedMs: number
  #observedCost: number
  #observedSlots = 1

  constructor(costs: EdgeSettings['costs']) {
    this.#costs = costs
    this.#observedCost = this.#observedMs = this.embedCost(32)
  }

  get searchCost(): number {
    return this.#costs.searchMs
  }

  embedCost(tokens: number): number {
    return this.#costs.embedBaseMs + this.#costs.embedTokenMs * tokens
  }

  /** Real milliseconds for each nominal one. Under load it includes the work done between slots. */
  get pace(): number {
    return this.#observedMs / this.#observedCost
  }

  get typicalSlotMs(): number {
    return this.#observedMs / this.#observedSlots
  }

  estimateMs(cost: number): number {
    return cost * this.pace
  }

  observe(cost: number, tookMs: number): void {
    const believedMs = Math.min(tookMs, SURPRISE_MAX * Math.max(cost, this.estimateMs(cost)))
    this.#observedMs = this.#observedMs * DECAY + believedMs
    this.#observedCost = this.#observedCost * DECAY + cost
    this.#observedSlots = this.#observedSlots * DECAY + 1
  }
}
