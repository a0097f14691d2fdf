import type { AnalysedPassages } from '../shared/answer/rerank/analysed-passages.ts'
import {
  canRead,
  EFFORT_TOKENS_MAX,
  type Judged,
  rerank,
  roughPairTokens,
  wholeTokens,
} from '../shared/answer/rerank/rerank.ts'
import { NearsideError } from '../shared/base/errors.ts'
import type { Logger } from '../shared/base/logger.ts'
import type { CrossEncoder, PairScore } from '../shared/model/model.ts'
import { readsOnlyEnglish } from '../shared/model/reading.ts'
import type { Load } from '../shared/wire/aggregator.ts'
import type { Degradation } from '../shared/wire/search.ts'
import type { AggregatorMetrics } from './metrics.ts'
import { type Refusal, type RerankJob, RerankQueue, type Timings } from './rerank-queue.ts'

export interface RerankResult {
  /** Empty when no rerank could be had. */
  ranking: Judged[]
  degraded: Degradation[]
}

export interface Rerankers {
  reranker: CrossEncoder
  /** Reads the candidates first, so that `reranker` need read fewer. */
  smallReranker?: CrossEncoder
  /** For tenants with a multilingual embedder, if `reranker` reads only English. It is opened at the first of them. */
  openMultilingual?(): Promise<CrossEncoder>
}

export interface RerankWish {
  /** Every passage, whole. */
  full: boolean
  multilingual?: boolean
}

const REOPEN_AFTER_MS = 60_000

const CAUSES: Record<Refusal, string> = {
  deadline: 'too little time was left',
  overloaded: 'the cross-encoder is busy',
}

const now = (): number => performance.now()

function skipped(reason: string, detail: string): RerankResult {
  return { ranking: [], degraded: [{ stage: 'rerank', reason, detail }] }
}

/** Reranks through the queue, and says what was left out. */
export class RerankService {
  readonly #queue: RerankQueue
  readonly #models: Rerankers
  readonly #queuedRequestsMax: number
  #multilingualQueue: RerankQueue | undefined
  #mayOpenAtMs = 0
  readonly #metrics: AggregatorMetrics
  readonly #log: Logger

  constructor(models: Rerankers, queuedRequestsMax: number, metrics: AggregatorMetrics, log: Logger) {
    const queue = new RerankQueue(models.reranker, queuedRequestsMax, now)
    this.#queue = queue
    this.#models = models
    this.#queuedRequestsMax = queuedRequestsMax
    this.#metrics = metrics
    this.#log = log
    metrics.registry.gauge(
      'nearside_rerank_queue_requests',
      'Requests at the cross-encoder.',
      () => queue.length,
    )
    metrics.registry.gauge(
      'nearside_rerank_seconds_per_token',
      'Its recent speed.',
      () => queue.msPerToken / 1000,
    )
  }

  warm(): Promise<void> {
    return this.#queue.warm()
  }

  load(timings: Timings, arrivedAtMs: number): Load {
    const rounded = (value: number): number => Number(value.toPrecision(4))
    return {
      elapsedMs: rounded(now() - arrivedAtMs),
      queueWaitMs: rounded(timings.queueWaitMs),
      computeMs: rounded(timings.computeMs),
      backlogMs: rounded(this.#queue.backlogMs),
      msPerToken: rounded(this.#queue.msPerToken),
    }
  }

  /** Resolves by the deadline, and rejects only when the job's signal aborts. */
  async rank(
    analysed: AnalysedPassages,
    { full: wantsFull, multilingual }: RerankWish,
    job: RerankJob,
    timings: Timings,
  ): Promise<RerankResult> {
    if (analysed.passages.length === 0) return { ranking: [], degraded: [] }
    const queue = this.#queueFor(multilingual)
    if (queue === undefined) return skipped('cold', 'The multilingual reranker is not loaded yet.')
    const smallCrossEncoder = queue === this.#queue ? this.#models.smallReranker : undefined
    if (!canRead(queue.model, analysed)) {
      return skipped('language', `${queue.model.name} reads only English; give the tenant --multilingual.`)
    }
    const fullTokens = wholeTokens(analysed, queue.model.pairTokensMax)
    const read = (full: boolean) =>
      queue.run(
        job,
        full ? fullTokens : Math.min(fullTokens, EFFORT_TOKENS_MAX),
        timings,
        (crossEncoder, stop) => rerank(analysed, { crossEncoder, smallCrossEncoder, full, stop }),
      )
    try {
      const first = await read(wantsFull)
      const isLessThanWanted = wantsFull && typeof first === 'string'
      const result = isLessThanWanted ? await read(false) : first
      job.signal.throwIfAborted()
      if (typeof result === 'string') return skipped(result, `Skipped, because ${CAUSES[result]}.`)
      if (result.tokens === 0) return skipped('deadline', `Skipped, because ${CAUSES.deadline}.`)
      this.#metrics.rerankTokens.add({}, result.tokens)
      this.#metrics.queueWait.observe({}, timings.queueWaitMs / 1000)
      const degraded: Degradation[] = []
      const note = (reason: string, detail: string): number =>
        degraded.push({ stage: 'rerank', reason, detail })
      if (isLessThanWanted)
        note(
          'shallow',
          `A full rerank needs a budgetMs of about ${Math.ceil(queue.msToRead(fullTokens) * 1.5)}.`,
        )
      else if (result.shallow) note('shallow', 'Time ran out before every candidate was read.')
      if (result.truncated) note('truncated', "A query and passage were cut to the cross-encoder's window.")
      return { ranking: result.ranking, degraded }
    } catch (error) {
      job.signal.throwIfAborted()
      // A remote model's message may quote the passages.
      this.#log.error(
        error instanceof NearsideError ? { code: error.code } : { err: error },
        'the cross-encoder failed',
      )
      return skipped(
        'failed',
        error instanceof NearsideError ? error.message : "The aggregator's log has the cause.",
      )
    }
  }

  /** Scores every text whole, or throws `overloaded` or `deadline_exceeded`: this caller wants no estimate. */
  async scoreAll(query: string, texts: readonly string[], job: RerankJob): Promise<PairScore[]> {
    const queue = this.#queue
    const tokens = texts.reduce(
      (total, text) => total + roughPairTokens(query, text, queue.model.pairTokensMax),
      0,
    )
    const late = new NearsideError(
      'deadline_exceeded',
      `These documents need about ${Math.ceil(queue.msToRead(tokens))} ms of the cross-encoder; send fewer, or a larger "budgetMs".`,
    )
    const scores = await queue.run(job, tokens, { queueWaitMs: 0, computeMs: 0 }, (model, stop) =>
      model.score(query, texts).catch((error: unknown) => {
        job.signal.throwIfAborted()
        throw stop.aborted ? late : error
      }),
    )
    if (scores === 'overloaded')
      throw new NearsideError('overloaded', 'The cross-encoder is busy; try again.')
    if (scores === 'deadline') throw late
    for (const score of scores) this.#metrics.rerankTokens.add({}, score.tokens)
    return scores
  }

  /** Undefined while the model is being fetched, which no request waits for. */
  #queueFor(multilingual: boolean | undefined): RerankQueue | undefined {
    const { reranker, openMultilingual } = this.#models
    if (!multilingual || !openMultilingual || !readsOnlyEnglish(reranker.tokenizer)) return this.#queue
    if (this.#multilingualQueue === undefined && now() >= this.#mayOpenAtMs) {
      this.#mayOpenAtMs = Number.POSITIVE_INFINITY
      openMultilingual()
        .then(async (model) => {
          const queue = new RerankQueue(model, this.#queuedRequestsMax, now)
          await queue.warm()
          this.#multilingualQueue = queue
        })
        .catch((error) => {
          this.#mayOpenAtMs = now() + REOPEN_AFTER_MS
          this.#log.error({ err: error }, 'the multilingual reranker cannot be loaded')
        })
    }
    return this.#multilingualQueue
  }
}
