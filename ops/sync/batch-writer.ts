import { hasCode } from '../../shared/base/errors.ts'
import type { NearsideClient } from '../../shared/client/client.ts'
import type { Change, ChangeResult } from '../../shared/wire/changes.ts'

// Batches grow while replies are quick and shrink when they are slow: progress shows, and each pays for its fsyncs.
const QUICK_REPLY_MS = 1500
const SLOW_REPLY_MS = 4000
const BATCH_CHANGES_MAX = 200
const BATCH_CHARS_MIN = 12 * 1024
const BATCH_CHARS_MAX = 96 * 1024

/** While one batch commits, the next is being embedded. */
const BATCHES_IN_FLIGHT_MAX = 3

export type ChangeSink = Pick<NearsideClient, 'write' | 'waitForWrites'>

interface Entry {
  change: Change
  onResult: (result: ChangeResult) => void
}

/** Sends changes in batches, and holds the caller back when the server is behind. Each id may come only once. */
export class BatchWriter {
  readonly #client: ChangeSink
  readonly #signal: AbortSignal | undefined
  readonly #inFlight: Promise<void>[] = []
  #batch: Entry[] = []
  #batchChars = 0
  #batchCharsWanted = BATCH_CHARS_MIN
  #hasWritten = false

  constructor(client: ChangeSink, signal: AbortSignal | undefined) {
    this.#client = client
    this.#signal = signal
  }

  async add(change: Change, onResult: Entry['onResult']): Promise<void> {
    const chars = JSON.stringify(change).length
    if (this.#batch.length >= BATCH_CHANGES_MAX || this.#batchChars + chars > this.#batchCharsWanted)
      await this.#flush()
    this.#batch.push({ change, onResult })
    this.#batchChars += chars
  }

  /** Resolves when every change has its result, to a write token that covers them all. */
  async finish(): Promise<string | undefined> {
    await this.#flush()
    await Promise.all(this.#inFlight.splice(0))
    if (!this.#hasWritten) return undefined
    // Batches in flight together may have reached the server in any order, so none of their tokens is surely the last.
    return (await this.#client.write([], { signal: this.#signal })).writeToken
  }

  async #flush(): Promise<void> {
    if (this.#batch.length === 0) return
    if (this.#inFlight.length >= BATCHES_IN_FLIGHT_MAX) await this.#inFlight.shift()
    const sending = this.#send(this.#batch)
    // A failure is thrown when its batch's turn comes.
    sending.catch(() => undefined)
    this.#inFlight.push(sending)
    this.#batch = []
    this.#batchChars = 0
    this.#hasWritten = true
  }

  async #send(entries: Entry[]): Promise<void> {
    const startedAtMs = performance.now()
    const results = await this.#results(entries.map((entry) => entry.change))
    const replyMs = performance.now() - startedAtMs
    if (replyMs < QUICK_REPLY_MS)
      this.#batchCharsWanted = Math.min(this.#batchCharsWanted * 2, BATCH_CHARS_MAX)
    if (replyMs > SLOW_REPLY_MS)
      this.#batchCharsWanted = Math.max(this.#batchCharsWanted / 2, BATCH_CHARS_MIN)
    for (const [index, result] of results.entries()) entries[index].onResult(result)
  }

  async #results(changes: Change[]): Promise<ChangeResult[]> {
    const options = { signal: this.#signal }
    let results: ChangeResult[]
    try {
      results = (await this.#client.write(changes, options)).results
    } catch (error) {
      if (!hasCode(error, 'too_large', 'limit_exceeded')) throw error
      // The server's limits may be lower than the defaults.
      const [{ id }] = changes
      if (changes.length === 1)
        return [{ id, status: 'rejected', error: { code: error.code, detail: error.message } }]
      const half = Math.floor(changes.length / 2)
      return [...(await this.#results(changes.slice(0, half))), ...(await this.#results(changes.slice(half)))]
    }
    const unfinished = changes.filter((_, index) => results[index].status === 'accepted')
    if (unfinished.length === 0) return results

    // The outcome of an accepted change is never reported. Sending it again tells: it is unchanged if it was applied.
    await this.#client.waitForWrites(options)
    const outcomes = await this.#results(unfinished)
    return results.map((result) => {
      const outcome = (result.status === 'accepted' && outcomes.shift()) || result
      return outcome !== result && outcome.status === 'unchanged'
        ? { ...outcome, status: 'applied' }
        : outcome
    })
  }
}
