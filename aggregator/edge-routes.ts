import type { Answerer } from '../shared/answer/answerer.ts'
import { explainRanking } from '../shared/answer/draft.ts'
import { AnalysedPassages } from '../shared/answer/rerank/analysed-passages.ts'
import { NearsideError } from '../shared/base/errors.ts'
import type { Logger } from '../shared/base/logger.ts'
import { readBody } from '../shared/http/body.ts'
import { traceparentOf } from '../shared/http/trace.ts'
import {
  type AnswerStep,
  type RankReply,
  rankRequestSchema,
  remoteAnswerRequestSchema,
} from '../shared/wire/aggregator.ts'
import { parseJson, parseWith } from '../shared/wire/parse.ts'
import { toProblem } from '../shared/wire/problem.ts'
import type { AggregatorMetrics } from './metrics.ts'
import type { RequestInProgress, RequestsInProgress } from './requests-in-progress.ts'
import type { Timings } from './rerank-queue.ts'
import type { RerankService } from './rerank-service.ts'
import type { AggregatorSettings } from './settings.ts'
import { tierSecretCheck } from './tier-secret.ts'

export interface EdgeRouteParts {
  settings: AggregatorSettings
  reranks: RerankService
  answerer: Answerer
  inProgress: RequestsInProgress
  metrics: AggregatorMetrics
  log: Logger
}

/** The two routes that edges call. */
export class EdgeRoutes {
  readonly #parts: EdgeRouteParts
  readonly #checkSecret: (authorization: string | null) => void

  constructor(parts: EdgeRouteParts) {
    this.#parts = parts
    this.#checkSecret = tierSecretCheck(parts.settings.secrets)
  }

  async rank(request: Request): Promise<Response> {
    const { reranks, inProgress, metrics } = this.#parts
    const arrivedAtMs = performance.now()
    this.#checkSecret(request.headers.get('authorization'))
    const { signal, finish } = inProgress.begin(request)
    try {
      const task = this.#inRegion(parseWith(rankRequestSchema, await this.#read(request)))
      const { tenant, priority, remainingMs } = task
      const job = {
        tenant,
        priority,
        signal,
        deadlineAtMs: arrivedAtMs + remainingMs,
      }
      const timings: Timings = { queueWaitMs: 0, computeMs: 0 }
      const analysed = new AnalysedPassages(task.query, task.passages)
      const { ranking, degraded } = await reranks.rank(
        analysed,
        { full: task.rerank === 'full', multilingual: task.multilingual },
        job,
        timings,
      )
      const reply: RankReply = {
        ranking: ranking.map(({ index, score }) => ({ index, score })),
        degraded,
        load: reranks.load(timings, arrivedAtMs),
        explain: task.explain ? { ranking: explainRanking(ranking) } : undefined,
      }
      metrics.observe({ rerank: reply.load.elapsedMs }, degraded)
      return new Response(this.#encode(JSON.stringify(reply)), {
        headers: { 'content-type': 'application/json' },
      })
    } finally {
      finish()
    }
  }

  async answer(request: Request): Promise<Response> {
    const { reranks, answerer, inProgress } = this.#parts
    const arrivedAtMs = performance.now()
    this.#checkSecret(request.headers.get('authorization'))
    const progress = inProgress.begin(request)
    try {
      const task = this.#inRegion(parseWith(remoteAnswerRequestSchema, await this.#read(request)))
      const { tenant, priority, rerank } = task
      const { signal } = progress
      const timings: Timings = { queueWaitMs: 0, computeMs: 0 }
      const steps = answerer.answer(
        { ...task, remainingMs: task.remainingMs - (performance.now() - arrivedAtMs) },
        {
          signal,
          traceparent: traceparentOf(request),
          rerank: rerank
            ? (analysed, deadlineAtMs) =>
                reranks.rank(
                  analysed,
                  { full: rerank === 'full', multilingual: task.multilingual },
                  { tenant, priority, signal, deadlineAtMs },
                  timings,
                )
            : undefined,
        },
      )
      return this.#stream(steps, progress, () => reranks.load(timings, arrivedAtMs))
    } catch (error) {
      progress.finish()
      throw error
    }
  }

  /** Steps are pushed, not pulled: `maxTokens` bounds them, and a slow reader must not hold the LLM. */
  #stream(
    steps: AsyncIterable<AnswerStep>,
    progress: RequestInProgress,
    load: () => RankReply['load'],
  ): Response {
    const { metrics, log } = this.#parts
    let cancelled = false
    const pump = async (stream: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
      const send = (step: AnswerStep): void => {
        if (!cancelled) stream.enqueue(this.#encode(`data: ${JSON.stringify(step)}\n\n`))
      }
      const labels = { generator: 'none', outcome: 'error' }
      try {
        for await (const step of steps) {
          if (step.step === 'start') {
            labels.generator = step.generator
            metrics.observe(step.stagesMs, step.degraded)
          }
          if (step.step === 'end') labels.outcome = 'done'
          send(step.step === 'start' || step.step === 'waiting' ? { ...step, load: load() } : step)
        }
      } catch (error) {
        if (progress.signal.aborted) labels.outcome = 'cancelled'
        else log.error({ err: error }, 'answer failed')
        send({ step: 'error', problem: toProblem(progress.signal.reason ?? error) })
      }
      metrics.answers.add(labels)
      if (!cancelled) stream.close()
      progress.finish()
    }
    const body = new ReadableStream<Uint8Array>({
      start: (stream) => void pump(stream),
      cancel() {
        cancelled = true
        progress.cancel()
      },
    })
    const headers = {
      'content-type': 'text/event-stream',
      'cache-control': 'no-store',
      'x-accel-buffering': 'no',
    }
    return new Response(body, { headers })
  }

  async #read(request: Request): Promise<unknown> {
    const bytes = await readBody(request, this.#parts.settings.budgets.bodyBytesMax, 'bodyBytesMax')
    this.#parts.metrics.tierBytes.add({ direction: 'received' }, bytes.length)
    return parseJson(bytes)
  }

  #encode(text: string): Uint8Array<ArrayBuffer> {
    const bytes = new TextEncoder().encode(text)
    this.#parts.metrics.tierBytes.add({ direction: 'sent' }, bytes.length)
    return bytes
  }

  #inRegion<Task extends { region: string }>(task: Task): Task {
    const { region } = this.#parts.settings
    if (task.region === region) return task
    const detail = `This aggregator serves "${region}", not "${task.region}"; correct the edge's aggregators.`
    throw new NearsideError('wrong_region', detail, { extensions: { regions: [region] } })
  }
}
