const SAMPLES_MAX = 64

/** The latest durations of a call. Old ones expire, so an upstream that was avoided is tried again. */
export class LatencyWindow {
  readonly #now: () => number
  readonly #keepMs: number
  readonly #samples: Array<{ atMs: number; ms: number }> = []

  constructor(now: () => number, keepMs = 30_000) {
    this.#now = now
    this.#keepMs = keepMs
  }

  record(ms: number): void {
    this.#samples.push({ atMs: this.#now(), ms })
    if (this.#samples.length > SAMPLES_MAX) this.#samples.shift()
  }

  get size(): number {
    return this.#recent().length
  }

  /** The duration that a `share` of recent calls did not exceed, or undefined when there were none. */
  quantile(share: number): number | undefined {
    const recent = this.#recent()
    return recent.sort((a, b) => a - b)[Math.max(0, Math.ceil(share * recent.length) - 1)]
  }

  #recent(): number[] {
    const oldestMs = this.#now() - this.#keepMs
    return this.#samples.filter(({ atMs }) => atMs >= oldestMs).map(({ ms }) => ms)
  }
}
