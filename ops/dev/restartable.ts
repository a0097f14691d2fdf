interface Stoppable {
  stop(): Promise<void>
}

/** A part of the stack that can be stopped alone and started again. */
export class Restartable<Running extends Stoppable> {
  readonly #start: () => Promise<Running>
  #last: Running

  private constructor(start: () => Promise<Running>, running: Running) {
    this.#start = start
    this.#last = running
  }

  static async start<Running extends Stoppable>(
    start: () => Promise<Running>,
  ): Promise<Restartable<Running>> {
    return new Restartable(start, await start())
  }

  /** The part as it runs, or last ran. */
  get current(): Running {
    return this.#last
  }

  async stop(): Promise<void> {
    await this.#last.stop()
  }

  async restart(): Promise<void> {
    await this.stop()
    this.#last = await this.#start()
  }
}
