/** Wakes a loop that waits for work, and remembers a signal that came while it was busy. */
export class WakeSignal {
  #isSet = true
  #resume: (() => void) | undefined

  notify(): void {
    this.#isSet = true
    this.#resume?.()
  }

  /** Whether it was signalled since the last time that this was asked. */
  take(): boolean {
    const wasSet = this.#isSet
    this.#isSet = false
    return wasSet
  }

  /** Whether it is signalled within `waitMs`. The signal is left for `take`. */
  async wait(waitMs: number): Promise<boolean> {
    if (this.#isSet) return true
    let timer: NodeJS.Timeout | undefined
    await new Promise<void>((resolve) => {
      this.#resume = resolve
      timer = setTimeout(resolve, waitMs)
    })
    clearTimeout(timer)
    return this.#isSet
  }
}
