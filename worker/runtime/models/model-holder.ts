import { type Clock, LATE, within } from '../clock.ts'
import { isolateBudget } from '../isolate-budget.ts'
import type { Lifetime } from '../single-flight.ts'
import type { EdgeModel } from './edge-model.ts'

/** Enough for tenants to move from one model to the next, one at a time. */
const MODELS_MAX = 2
/** `waitUntil` keeps a load alive for 30 s after its request. One older than this has been dropped. */
const LOAD_MS_MAX = 45_000
const RECHECK_MS = 1000
/** Varied enough to run the tokenizer's and the kernel's main loops before a user waits on them. */
const WARM_UP_TEXT = 'How long does it take to warm up an embedding model, in milliseconds?'

interface Held {
  loading: Promise<EdgeModel>
  startedAtMs: number
  model?: EdgeModel
}

/** The isolate's models, loaded on first use by whichever request needs them. */
export class ModelHolder {
  readonly #clock: Clock
  /** Least recently used first. */
  readonly #slots = new Map<string, Held>()

  constructor(clock: Clock) {
    this.#clock = clock
  }

  get isEmpty(): boolean {
    return this.#slots.size === 0
  }

  loaded(fingerprint: string): EdgeModel | undefined {
    const slot = this.#slots.get(fingerprint)
    if (slot?.model === undefined) return undefined
    this.#slots.delete(fingerprint)
    this.#slots.set(fingerprint, slot)
    return slot.model
  }

  /** The load goes on in the background when the caller stops waiting. */
  async obtain(
    fingerprint: string,
    load: () => Promise<EdgeModel>,
    waitMs: number,
    lifetime: Lifetime,
  ): Promise<EdgeModel | typeof LATE> {
    const giveUpAtMs = this.#clock.now() + waitMs
    for (;;) {
      const own = this.start(fingerprint, load, lifetime)
      if (own?.model !== undefined) return own.model
      const leftMs = giveUpAtMs - this.#clock.now()
      if (leftMs <= 0) return LATE
      const loading = own?.loading ?? new Promise<never>(() => {})
      const model = await within(this.#clock, Math.min(leftMs, RECHECK_MS), loading, lifetime.signal)
      if (model !== LATE) return model
    }
  }

  /** Starts the load unless it is under way. Undefined while other loads take up every slot. */
  start(fingerprint: string, load: () => Promise<EdgeModel>, lifetime: Lifetime): Held | undefined {
    for (const [name, { model, startedAtMs }] of this.#slots) {
      if (model === undefined && this.#clock.now() - startedAtMs >= LOAD_MS_MAX) this.#drop(name)
    }
    const existing = this.#slots.get(fingerprint)
    if (existing !== undefined) return existing
    if (this.#slots.size >= MODELS_MAX) {
      const spare = [...this.#slots].find(([, { model }]) => model !== undefined)
      if (spare === undefined) return undefined
      this.#drop(spare[0])
    }
    const slot: Held = { loading: load().then(warmUp), startedAtMs: this.#clock.now() }
    const isCurrent = (): boolean => this.#slots.get(fingerprint) === slot
    this.#slots.set(fingerprint, slot)
    lifetime.waitUntil(
      slot.loading.then(
        (model) => {
          slot.model = model
          if (isCurrent()) this.account(model)
        },
        () => isCurrent() && this.#drop(fingerprint),
      ),
    )
    return slot
  }

  /** A model's working space grows with the longest text that it has read. */
  account({ identity, bytes }: EdgeModel): void {
    if (this.#slots.has(identity.fingerprint)) isolateBudget.reserve(`model ${identity.fingerprint}`, bytes)
  }

  #drop(fingerprint: string): void {
    this.#slots.delete(fingerprint)
    isolateBudget.release(`model ${fingerprint}`)
  }
}

async function warmUp(model: EdgeModel): Promise<EdgeModel> {
  await model.embed(model.tokenize(WARM_UP_TEXT, 'query'))
  return model
}
