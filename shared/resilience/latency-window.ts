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

  /** The duration that a `share` of recent calls did not exceed, or undefined when there were none. */
  quantile(share: number): number | undefined {
    const oldestMs = this.#now() - this.#keepMs
    const recent = this.#samples.filter(({ atMs }) => atMs >= oldestMs).map(({ ms }) => ms)
    return recent.sort((a, b) => a - b)[Math.max(0, Math.ceil(share * recent.length) - 1)]
  }
}
