import { z } from 'zod'
import { positiveInt, positiveNumber } from '../positive.ts'
import { TokenBucket } from './token-bucket.ts'

export const retrySettingsSchema = z.strictObject({
  /** Retries earned by each first attempt. */
  share: z.number().min(0).max(1).default(0.2),
  /** Retries earned by time alone, so that a quiet process can retry too. */
  perSecond: positiveNumber(1),
  burst: positiveInt(10),
})

export type RetrySettings = z.output<typeof retrySettingsSchema>

/** Holds retries to a share of first attempts, so that an outage does not multiply the load. */
export class RetryBudget {
  readonly #bucket: TokenBucket
  readonly #share: number

  constructor(now: () => number, settings: Partial<RetrySettings> = {}) {
    const { share, perSecond, burst } = retrySettingsSchema.parse(settings)
    this.#bucket = new TokenBucket(now, perSecond, burst)
    this.#share = share
  }

  recordFirstAttempt(): void {
    this.#bucket.add(this.#share)
  }

  tryRetry(): boolean {
    return this.#bucket.tryTake()
  }
}
