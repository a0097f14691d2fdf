import type { Priority } from '../../wire/search.ts'

/** How much of the cap each priority may fill, so that low priority is shed first. */
const SHARE: Record<Priority, number> = { high: 1, normal: 0.9, low: 0.5 }
/** Past this much of its share, an answer is kept short so that more of them fit. */
const CROWDED = 0.75
const SHORT_OUTPUT_TOKENS = 128
const OUTPUT_TOKENS_MIN = 32

export interface TokenLease {
  /** May be fewer than were asked for. */
  readonly outputTokens: number
  renew(forMs: number): void
  release(): void
}

/**
 * Caps the tokens that one process has at an LLM. Leases lapse unless they are renewed, because a Worker
 * drops a cancelled request without running its `finally` blocks.
 */
export class TokensInFlight {
  readonly #tokensMax: number
  readonly #now: () => number
  readonly #leases = new Set<{ tokens: number; lapsesAtMs: number }>()

  constructor(tokensMax: number, now: () => number) {
    this.#tokensMax = tokensMax
    this.#now = now
  }

  get tokens(): number {
    const nowMs = this.#now()
    let total = 0
    for (const lease of this.#leases) {
      if (lease.lapsesAtMs < nowMs) this.#leases.delete(lease)
      else total += lease.tokens
    }
    return total
  }

  /** Null when not even a short answer fits. */
  lease(promptTokens: number, wantedTokens: number, priority: Priority, forMs: number): TokenLease | null {
    const limit = this.#tokensMax * SHARE[priority]
    const taken = this.tokens + promptTokens
    const roomy = Math.max(SHORT_OUTPUT_TOKENS, limit * CROWDED - taken)
    const outputTokens = Math.floor(Math.min(wantedTokens, roomy, limit - taken))
    if (outputTokens < Math.min(wantedTokens, OUTPUT_TOKENS_MIN)) return null
    const held = { tokens: promptTokens + outputTokens, lapsesAtMs: this.#now() + forMs }
    this.#leases.add(held)
    return {
      outputTokens,
      renew: (moreMs) => {
        held.lapsesAtMs = this.#now() + moreMs
      },
      release: () => void this.#leases.delete(held),
    }
  }
}
