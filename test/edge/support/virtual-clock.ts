// Workers have this and Node 20 does not.
Promise.withResolvers ??= () => {
  const parts = {}
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }))
  return parts
}

const settle = () => new Promise((resolve) => setImmediate(resolve))

/**
 * One thread's time, replayed exactly. `compute` blocks it, and timers fire in order when it is free.
 * A frozen clock is Cloudflare's: computation is hidden until the next I/O, and a timer shows only the
 * time that it was set for.
 */
export class VirtualClock {
  trueMs = Date.now()
  #shownMs = this.trueMs
  #events = []

  constructor({ frozen = false } = {}) {
    this.runsDuringCompute = !frozen
  }

  now = () => (this.runsDuringCompute ? this.trueMs : this.#shownMs)

  compute(ms) {
    this.trueMs += ms
  }

  after(ms, callback) {
    const shownMs = this.now() + Math.max(0, ms)
    return this.#schedule(Math.max(this.trueMs, shownMs), () => {
      this.#shownMs = Math.max(this.#shownMs, shownMs)
      callback()
    })
  }

  yield() {
    return new Promise((resolve) => this.after(0, resolve))
  }

  /** Resolves when something arrives from outside, `ms` from now. */
  io(ms = 0) {
    return new Promise((resolve) =>
      this.#schedule(this.trueMs + ms, () => {
        this.#shownMs = this.trueMs
        resolve()
      }),
    )
  }

  /** Lets time pass until `promise` settles. */
  async run(promise) {
    let settled = false
    const done = () => {
      settled = true
    }
    promise.then(done, done)
    for (await settle(); !settled; await settle()) {
      const event = this.#events.shift()
      if (event === undefined) continue
      this.trueMs = Math.max(this.trueMs, event.atMs)
      event.fire()
    }
    return promise
  }

  #schedule(atMs, fire) {
    const event = { atMs, fire }
    this.#events.splice(this.#events.findLastIndex((other) => other.atMs <= atMs) + 1, 0, event)
    return () => {
      const at = this.#events.indexOf(event)
      if (at >= 0) this.#events.splice(at, 1)
    }
  }
}
