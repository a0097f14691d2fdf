import type { LlmReply } from '../llm/guarded-llm.ts'
import { LlmError } from '../llm/llm-error.ts'
import { LlmPool } from '../llm/llm-pool.ts'
import type { LlmSettings } from '../llm/settings.ts'
import { citationFilter } from '../prompt/citations.ts'
import type { Reading } from '../rerank/reading.ts'
import { firstStageRanking, type Judged } from '../rerank/rerank.ts'
import type { Logger } from '../telemetry/logger.ts'
import { type Counter, MetricsRegistry } from '../telemetry/metrics.ts'
import type { AnswerStart, AnswerStep, AnswerTask } from '../wire/aggregator.ts'
import { toProblem } from '../wire/problem.ts'
import type { Degradation } from '../wire/search.ts'
import { type Draft, draftOf, explainDraft } from './draft.ts'
import { extractiveAnswer } from './extractive.ts'
import { readingFor } from './follow-up.ts'
import { evidenceOf, isRelevant } from './relevance.ts'
import type { AnswerSettings } from './settings.ts'

export const NOTHING_RELEVANT = 'Nothing relevant to this question was found in the documents.'

export interface AnswererOptions {
  settings: AnswerSettings
  /** In order of preference. With none, answers are extractive. */
  llms: readonly LlmSettings[]
  log: Logger
  metrics?: MetricsRegistry
  now?: () => number
}

export interface AnswerContext {
  /** Aborting it stops the work, down to the LLM. */
  signal?: AbortSignal
  traceparent?: string
  /** Where there is a cross-encoder. An empty ranking means that it could not be had by the deadline. */
  rerank?(reading: Reading, deadlineAtMs: number): Promise<{ ranking: Judged[]; degraded: Degradation[] }>
}

/** Kept back from the deadline for a late timer, the extractive answer, and computation that a Worker cannot time. */
export const marginMs = (remainingMs: number): number => Math.min(60, 10 + remainingMs * 0.03)

/** From candidates to a cited answer. It is the same in the aggregator and in an edge that has none. */
export class Answerer {
  readonly #settings: AnswerSettings
  readonly #pool: LlmPool
  readonly #now: () => number
  readonly #llmTokens: Counter

  constructor({
    settings,
    llms,
    log,
    metrics = new MetricsRegistry(),
    now = () => performance.now(),
  }: AnswererOptions) {
    this.#settings = settings
    this.#now = now
    this.#pool = new LlmPool(llms, log, now)
    const guarded = this.#pool.llms
    this.#llmTokens = metrics.counter('nearside_llm_tokens_total', 'Tokens that LLMs reported, by kind.')
    metrics.gauge('nearside_llm_tokens_in_flight', 'Prompt and output tokens reserved at LLMs.', () =>
      guarded.reduce((total, { inFlight }) => total + inFlight.tokens, 0),
    )
    metrics.gauge(
      'nearside_llm_circuits_open',
      'LLMs that are being left alone.',
      () => guarded.filter(({ breaker }) => breaker.state !== 'closed').length,
    )
  }

  warm(): Promise<void> {
    return this.#pool.warm()
  }

  /** The first token comes within `task.remainingMs`, from an LLM if one can make it. Throws only on abort. */
  async *answer(task: AnswerTask, context: AnswerContext = {}): AsyncGenerator<AnswerStep, void> {
    const { signal = new AbortController().signal, traceparent } = context
    const settings = this.#settings
    const stagesMs: Record<string, number> = {}
    let lapAtMs = this.#now()
    const lap = (stage: string): void => {
      const nowMs = this.#now()
      stagesMs[stage] = Math.round((nowMs - lapAtMs) * 10) / 10
      lapAtMs = nowMs
    }
    const timeMs = task.remainingMs - marginMs(task.remainingMs)
    const deadlineAtMs = lapAtMs + timeMs

    const reading = readingFor(task)
    const outcome = await context.rerank?.(reading, deadlineAtMs - this.#pool.reserveMs(timeMs))
    if (outcome !== undefined) lap('rerank')
    signal.throwIfAborted()
    const reranked = outcome !== undefined && outcome.ranking.length > 0
    const ranking = reranked ? outcome.ranking : firstStageRanking(reading)
    const evidence = evidenceOf(reading, ranking)
    const relevant = !settings.refuseIrrelevant || isRelevant(evidence, settings.similarityMin)
    const draft = draftOf(reading, relevant ? ranking : [], task, settings, 1)
    lap('prune')

    const degraded = [...(outcome?.degraded ?? [])]
    const start = (generator: AnswerStart['generator'], used: Draft): AnswerStart => ({
      step: 'start',
      generator,
      selections: used.sources.map(({ index, score, kept }) => ({ index, score, kept })),
      reranked,
      degraded,
      stagesMs,
      explain: task.explain
        ? { query: reading.query, evidence, relevant, ...explainDraft(used, ranking) }
        : undefined,
    })

    if (draft.sources.length === 0) {
      if (relevant && task.passages.some(({ text }) => text.trim() !== '')) {
        const detail = 'No sentence fits within contextBytesMax and promptTokensMax; raise them.'
        degraded.push({ stage: 'prompt', reason: 'budget', detail })
      }
      yield start('none', draft)
      yield { step: 'delta', text: NOTHING_RELEVANT }
      yield { step: 'end', finishReason: 'stop', degraded: [] }
      return
    }

    const { tenant, priority, maxTokens: outputTokens = settings.outputTokens } = task
    const prompt = (share: number): Draft =>
      share === 1 ? draft : draftOf(reading, ranking, task, settings, share)
    const call = { prompt, outputTokens, tenant, priority, traceparent, deadlineAtMs }
    const { reply, degraded: passedOver } = await this.#pool.open(call, signal)
    if (this.#pool.llms.length > 0) lap('firstToken')
    degraded.push(...passedOver)

    if (reply === null) {
      const { text, finishReason } = extractiveAnswer(reading, draft.sources, task.maxTokens)
      yield start('extractive', draft)
      yield { step: 'delta', text }
      yield { step: 'end', finishReason, degraded: [] }
      return
    }
    try {
      degraded.push(...reply.prompt.degraded, ...reply.degraded)
      yield start('llm', reply.prompt)
      yield* this.#relay(reply)
    } finally {
      reply.close()
    }
  }

  async *#relay({ prompt, firstText, rest }: LlmReply<Draft>): AsyncGenerator<AnswerStep, void> {
    const citations = citationFilter(prompt.sources.map(({ text }) => text))
    try {
      // Sent even if the filter holds it all back, because the deadline is for the first delta.
      yield { step: 'delta', text: citations.push(firstText) }
      for (;;) {
        const next = await rest.next()
        const text = next.done ? citations.flush() : citations.push(next.value)
        if (text !== '') yield { step: 'delta', text }
        if (!next.done) continue
        const { finishReason, usage } = next.value
        this.#llmTokens.add({ kind: 'prompt' }, usage?.promptTokens ?? 0)
        this.#llmTokens.add({ kind: 'output' }, usage?.outputTokens ?? 0)
        yield { step: 'end', finishReason, usage, degraded: [] }
        return
      }
    } catch (error) {
      if (!(error instanceof LlmError)) throw error
      yield { step: 'error', problem: toProblem(error) }
    }
  }
}
