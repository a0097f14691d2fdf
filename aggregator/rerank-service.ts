import type { AnalysedPassages } from '../shared/answer/rerank/analysed-passages.ts'
import {
  EFFORT_TOKENS_MAX,
  type Judged,
  type Reranking,
  rerank,
  wholeTokens,
} from '../shared/answer/rerank/rerank.ts'
import { NearsideError } from '../shared/base/errors.ts'
import type { Logger } from '../shared/base/logger.ts'
import type { CrossEncoder, PairScore } from '../shared/model/model.ts'
import type { Load } from '../shared/wire/aggregator.ts'
import type { Degradation } from '../shared/wire/search.ts'
import type { AggregatorMetrics } from './metrics.ts'
import { PacedModel } from './paced-model.ts'
import { type Claim, ScoringQueue, type Ticket } from './scoring-queue.ts'

export interface RerankJob extends Omit<Claim, 'costMs'> {
  signal: AbortSignal
}

export interface RerankResult {
  /** Empty when no rerank could be had. */
  ranking: Judged[]
  degraded: Degradation[]
}

/** Where one request's time went. */
export interface Timings {
  queueWaitMs: number
  computeMs: number
}

interface Lane {
  paced: PacedModel
  queue: ScoringQueue
}

/** The time for which `Load.backlogMs` is quoted: that of a request with the default budget. */
const USUAL_BUDGET_MS = 1000
/** About two short pairs: with fewer, there is nothing to compare. */
const USEFUL_TOKENS_MIN = 100
const EFFORT_MEMORY_RERANKS = 10

const now = (): number => performance.now()

/** Reranks as well as the deadline and the queue allow: wholly, less deeply, with the small model, or not at all. */
export class RerankService {
  readonly #main: Lane
  readonly #small: Lane | undefined
  readonly #metrics: AggregatorMetrics
  readonly #log: Logger
  /** What a rerank has lately wanted to read. Questions that nothing answers want three times the tokens of others. */
  #usualTokens = EFFORT_TOKENS_MAX / 2

  constructor(
    models: { reranker: CrossEncoder; smallReranker?: CrossEncoder },
    queuedRequestsMax: number,
    metrics: AggregatorMetrics,
    log: Logger,
  ) {
    const lane = (model: CrossEncoder): Lane => ({
      paced: new PacedModel(model, now),
      queue: new ScoringQueue(model.concurrency, queuedRequestsMax, now),
    })
    this.#main = lane(models.reranker)
    this.#small = models.smallReranker && lane(models.smallReranker)
    this.#metrics = metrics
    this.#log = log
    const { queue, paced } = this.#main
    metrics.registry.gauge(
      'nearside_rerank_queue_requests',
      'Requests at the cross-encoder.',
      () => queue.length,
    )
    metrics.registry.gauge(
      'nearside_rerank_seconds_per_token',
      'Its recent speed.',
      () => paced.msPerToken / 1000,
    )
  }

  async warm(): Promise<void> {
    await this.#main.paced.warm()
    await this.#small?.paced.warm()
  }

  load(timings: Timings, arrivedAtMs: number): Load {
    const rounded = (value: number): number => Number(value.toPrecision(4))
    return {
      elapsedMs: rounded(now() - arrivedAtMs),
      queueWaitMs: rounded(timings.queueWaitMs),
      computeMs: rounded(timings.computeMs),
      backlogMs: rounded(this.#main.queue.backlogMs(USUAL_BUDGET_MS)),
      msPerToken: rounded(this.#main.paced.msPerToken),
    }
  }

  /** Resolves by the deadline, and rejects only when the job's signal aborts. */
  async rank(
    analysed: AnalysedPassages,
    wantsFull: boolean,
    job: RerankJob,
    timings: Timings,
  ): Promise<RerankResult> {
    if (analysed.passages.length === 0) return { ranking: [], degraded: [] }
    const degraded: Degradation[] = []
    const note = (reason: string, detail: string): number =>
      degraded.push({ stage: 'rerank', reason, detail })
    const { paced, queue } = this.#main
    const { pairTokensMax, concurrency } = paced.model
    const timeMs = job.deadlineAtMs - now()
    const fullTokens = wholeTokens(analysed, pairTokensMax)
    const fullMs = (fullTokens * paced.msPerToken) / concurrency
    const full = wantsFull && fullMs + queue.backlogMs(timeMs) <= timeMs
    try {
      const outcome = await this.#withTickets(job, timings, async (enter, stop) => {
        const tokens = full ? fullTokens : Math.min(fullTokens, this.#usualTokens)
        const main = enter(this.#main, tokens)
        const small =
          this.#small && !(full && typeof main !== 'string') ? enter(this.#small, tokens) : undefined
        const smallCrossEncoder = typeof small === 'string' ? undefined : small
        if (typeof main !== 'string') {
          const tokensInTime = (): number => (job.deadlineAtMs - now()) / paced.msPerToken
          return rerank(analysed, { crossEncoder: main, smallCrossEncoder, full, tokensInTime, stop })
        }
        if (smallCrossEncoder === undefined) return main
        note('smaller_model', `Only ${smallCrossEncoder.name} was used (${main}).`)
        return rerank(analysed, { crossEncoder: smallCrossEncoder, stop })
      })
      job.signal.throwIfAborted()
      if (typeof outcome === 'string' || outcome.tokens === 0) {
        const reason = typeof outcome === 'string' ? outcome : 'deadline'
        const cause = reason === 'deadline' ? 'too little time was left' : 'the cross-encoder is busy'
        return { ranking: [], degraded: [{ stage: 'rerank', reason, detail: `Skipped, because ${cause}.` }] }
      }
      this.#metrics.rerankTokens.add({}, outcome.tokens)
      if (!full) this.#learnEffort(outcome)
      if (wantsFull && !full)
        note('shallow', `A full rerank needs a budgetMs of about ${Math.ceil(fullMs * 1.5)}.`)
      else if (outcome.shallow) note('shallow', 'Time ran out before every candidate was read.')
      if (outcome.truncated) note('truncated', "A query and passage were cut to the cross-encoder's window.")
      return { ranking: outcome.ranking, degraded }
    } catch (error) {
      job.signal.throwIfAborted()
      // A remote model's message may quote the passages.
      this.#log.error(
        error instanceof NearsideError ? { code: error.code } : { err: error },
        'the cross-encoder failed',
      )
      const detail = error instanceof NearsideError ? error.message : "The aggregator's log has the cause."
      return { ranking: [], degraded: [{ stage: 'rerank', reason: 'failed', detail }] }
    }
  }

  /** Scores every text whole, or throws `overloaded` or `deadline_exceeded`: this caller wants no estimate. */
  async scoreAll(query: string, texts: readonly string[], job: RerankJob): Promise<PairScore[]> {
    const { paced } = this.#main
    const costMs = texts.reduce((total, text) => total + paced.costMs(query, text), 0)
    const neededMs = Math.ceil(costMs / paced.model.concurrency)
    const late = new NearsideError(
      'deadline_exceeded',
      `These documents need about ${neededMs} ms of the cross-encoder; send fewer, or a larger "budgetMs".`,
    )
    if (now() + neededMs > job.deadlineAtMs) throw late
    const scores = await this.#withTickets(job, { queueWaitMs: 0, computeMs: 0 }, async (enter, stop) => {
      const model = enter(this.#main, costMs / paced.msPerToken)
      if (model === 'overloaded')
        throw new NearsideError('overloaded', 'The cross-encoder is busy; try again.')
      if (model === 'deadline') throw late
      return model.score(query, texts, stop).catch((error: unknown) => {
        job.signal.throwIfAborted()
        throw stop.aborted ? late : error
      })
    })
    this.#metrics.rerankTokens.add(
      {},
      scores.reduce((total, { tokens }) => total + tokens, 0),
    )
    return scores
  }

  /** One that was cut short is taken to have wanted the most, or overload would make reranks look cheap. */
  #learnEffort({ tokens, shallow }: Reranking): void {
    this.#usualTokens += ((shallow ? EFFORT_TOKENS_MAX : tokens) - this.#usualTokens) / EFFORT_MEMORY_RERANKS
  }

  /** Lends `work` a way into the queues, and a signal that aborts at the deadline. */
  async #withTickets<Result>(
    job: RerankJob,
    timings: Timings,
    work: (
      enter: (lane: Lane, tokens: number) => CrossEncoder | 'overloaded' | 'deadline',
      stop: AbortSignal,
    ) => Promise<Result>,
  ): Promise<Result> {
    const tickets: Ticket[] = []
    const over = new AbortController()
    const timer = setTimeout(() => over.abort(), Math.max(0, job.deadlineAtMs - now()))
    const enter = ({ paced, queue }: Lane, tokens: number): CrossEncoder | 'overloaded' | 'deadline' => {
      if (now() + Math.min(tokens, USEFUL_TOKENS_MIN) * paced.msPerToken > job.deadlineAtMs) return 'deadline'
      const ticket = queue.admit({ ...job, costMs: tokens * paced.msPerToken })
      if (ticket === null) return 'overloaded'
      tickets.push(ticket)
      return paced.through(ticket, (ms) => {
        timings.computeMs += ms
      })
    }
    try {
      return await work(enter, AbortSignal.any([job.signal, over.signal]))
    } finally {
      clearTimeout(timer)
      over.abort()
      for (const ticket of tickets) {
        timings.queueWaitMs += ticket.waitedMs
        ticket.release()
      }
      if (tickets.length > 0) this.#metrics.queueWait.observe({}, timings.queueWaitMs / 1000)
    }
  }
}
