/** Wakes a loop that waits for work, and remembers a ring that came while it was busy. */
export class Doorbell {
  #rung = true
  #answer: (() => void) | undefined

  ring(): void {
    this.#rung = true
    this.#answer?.()
  }

  /** Whether it has rung since the last time that this was asked. */
  take(): boolean {
    const rung = this.#rung
    this.#rung = false
    return rung
  }

  /** Whether it rings within `waitMs`. The ring is left for `take`. */
  async wait(waitMs: number): Promise<boolean> {
    if (this.#rung) return true
    let timer: NodeJS.Timeout | undefined
    await new Promise<void>((resolve) => {
      this.#answer = resolve
      timer = setTimeout(resolve, waitMs)
    })
    clearTimeout(timer)
    return this.#rung
  }
}
