type Release = () => unknown

/** What has been started so far, to be stopped in the opposite order. */
export class Resources {
  readonly #releases: Release[] = []
  #releasing: Promise<void> | undefined

  /** Runs `start`. If it fails halfway, whatever it had started is stopped. */
  static async acquire<Value>(start: (resources: Resources) => Promise<Value>): Promise<Value> {
    const resources = new Resources()
    try {
      return await start(resources)
    } catch (error) {
      await resources.release().catch(() => {})
      throw error
    }
  }

  defer(release: Release): void {
    this.#releases.push(release)
  }

  keep<Value>(value: Value, release: (value: Value) => unknown): Value {
    this.defer(() => release(value))
    return value
  }

  /** One failure does not keep the rest running. The first is thrown at the end. */
  release(): Promise<void> {
    this.#releasing ??= this.#releaseInTurn()
    return this.#releasing
  }

  async #releaseInTurn(): Promise<void> {
    const failures: unknown[] = []
    for (const release of this.#releases.toReversed()) {
      await Promise.resolve()
        .then(release)
        .catch((error) => failures.push(error))
    }
    if (failures.length > 0) throw failures[0]
  }
}
