import type { Counter } from '../../../shared/base/metrics.ts'
import type { Embedding } from '../../../shared/model/model.ts'
import type { EdgeSettings } from '../../../shared/settings/edge.ts'
import type { Findings } from '../../../shared/shard/findings.ts'
import type { Ranked } from '../../../shared/wire/aggregator.ts'
import type { Candidate } from '../../../shared/wire/search.ts'
import type { Clock } from '../../runtime/clock.ts'
import type { LegRanks } from '../../runtime/retriever.ts'
import { AnswerCache } from './answer-cache.ts'
import { ByteCache } from './byte-cache.ts'

const SWEEP_EVERY_MS = 30_000

export interface StoredResult extends Partial<Findings> {
  /** The shard confirms this on every use, so a hit is never older than a search would be. */
  revision: string
  candidates: Candidate[]
  ranks?: LegRanks[]
}

export class Caches {
  readonly vectors: ByteCache<Embedding>
  readonly results: ByteCache<StoredResult>
  readonly rankings: ByteCache<Ranked[]>
  readonly answers: AnswerCache
  readonly bytesMax: number
  readonly #clock: Clock
  #sweptAtMs: number

  constructor(clock: Clock, settings: EdgeSettings['caches'], lookups: Counter) {
    const { vectorBytesMax, resultBytesMax, answerBytesMax, ttlMs } = settings
    const common = { clock, ttlMs, lookups }
    const rankingBytes = Math.floor(resultBytesMax / 8)
    const sizeOf = ({ vector }: Embedding): number => vector.byteLength
    this.vectors = new ByteCache({ ...common, name: 'vector', bytesMax: vectorBytesMax, sizeOf })
    this.results = new ByteCache({ ...common, name: 'result', bytesMax: resultBytesMax - rankingBytes })
    this.rankings = new ByteCache({ ...common, name: 'ranking', bytesMax: rankingBytes })
    const similarityMin = settings.semantic ? settings.semanticSimilarityMin : undefined
    this.answers = new AnswerCache({ ...common, bytesMax: answerBytesMax }, similarityMin)
    this.bytesMax = vectorBytesMax + resultBytesMax + answerBytesMax
    this.#clock = clock
    this.#sweptAtMs = clock.now()
  }

  get bytes(): number {
    return this.vectors.bytes + this.results.bytes + this.rankings.bytes + this.answers.bytes
  }

  /** Expired entries are never served; this makes a deleted document's text leave memory too. */
  sweepIfDue(): void {
    if (this.#clock.now() - this.#sweptAtMs < SWEEP_EVERY_MS) return
    this.#sweptAtMs = this.#clock.now()
    for (const cache of [this.vectors, this.results, this.rankings, this.answers]) cache.dropExpired()
  }
}
