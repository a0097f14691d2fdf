/** Allows `perSecond` on average and `burst` at once. It starts full. */
export class TokenBucket {
  readonly #now: () => number
  readonly #perSecond: number
  readonly #burst: number
  #tokens: number
  #filledAtMs: number

  constructor(now: () => number, perSecond: number, burst: number) {
    this.#now = now
    this.#perSecond = perSecond
    this.#burst = burst
    this.#tokens = burst
    this.#filledAtMs = now()
  }

  /** One token is enough for any amount: the rest is owed. */
  tryTake(amount = 1): boolean {
    this.add(0)
    if (this.#tokens < 1) return false
    this.#tokens -= amount
    return true
  }

  add(tokens: number): void {
    const nowMs = this.#now()
    const earned = (Math.max(0, nowMs - this.#filledAtMs) * this.#perSecond) / 1000
    this.#tokens = Math.min(this.#burst, this.#tokens + earned + tokens)
    this.#filledAtMs = nowMs
  }

  msUntilNext(): number {
    this.add(0)
    return (Math.max(0, 1 - this.#tokens) * 1000) / this.#perSecond
  }
}
