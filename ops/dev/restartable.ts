interface Stoppable {
  stop(): Promise<void>
}

/** A part of the stack that can be stopped alone, and started again at the address that it first had. */
export class Restartable<Running extends Stoppable> {
  readonly #start: (before: Running | undefined) => Promise<Running>
  #last: Running
  #stopped = false

  private constructor(start: (before: Running | undefined) => Promise<Running>, running: Running) {
    this.#start = start
    this.#last = running
  }

  static async start<Running extends Stoppable>(
    start: (before: Running | undefined) => Promise<Running>,
  ): Promise<Restartable<Running>> {
    return new Restartable(start, await start(undefined))
  }

  /** The part as it runs, or last ran. */
  get current(): Running {
    return this.#last
  }

  get stopped(): boolean {
    return this.#stopped
  }

  async stop(): Promise<void> {
    this.#stopped = true
    await this.#last.stop()
  }

  async restart(): Promise<void> {
    await this.stop()
    this.#last = await this.#start(this.#last)
    this.#stopped = false
  }
}
