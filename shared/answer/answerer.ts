import type { Logger } from '../base/logger.ts'
import { type Counter, MetricsRegistry } from '../base/metrics.ts'
import type { AnswerSettings } from '../settings/answer.ts'
import type { LlmSettings } from '../settings/llm.ts'
import type { AnswerEnd, AnswerStart, AnswerStep, AnswerTask } from '../wire/aggregator.ts'
import { toProblem } from '../wire/problem.ts'
import { type Draft, draftOf, explainDraft, explainParts } from './draft.ts'
import { extractiveAnswer } from './extractive.ts'
import type { LlmReply } from './llm/guarded-llm.ts'
import { LlmError } from './llm/llm-error.ts'
import { LlmPool } from './llm/llm-pool.ts'
import { afterUntaggedReasoning } from './llm/visible-text.ts'
import { judgeParts, type Rerank, relevantParts } from './material.ts'
import { CitationFilter } from './prompt/citations.ts'
import type { AnalysedPassages } from './rerank/analysed-passages.ts'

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
  /** Where there is a cross-encoder. */
  rerank?(analysed: AnalysedPassages, deadlineAtMs: number): ReturnType<Rerank>
  /** Keeps a Worker's request alive while a cold model is warmed. */
  waitUntil?(work: Promise<unknown>): void
}

/** What follows a `start` whose generator is `none`. */
export const REFUSAL: readonly AnswerStep[] = [
  { step: 'delta', text: NOTHING_RELEVANT },
  { step: 'end', finishReason: 'stop', citations: [], degraded: [] },
]

const UNPARSED_REASONING = {
  stage: 'output',
  reason: 'reasoning',
  detail: "The LLM reasoned in its text, which a stream shows. Turn on its server's reasoning parser.",
}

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
      () => guarded.filter(({ health }) => health.breaker.state !== 'closed').length,
    )
  }

  warm(): Promise<void> {
    return this.#pool.warm()
  }

  close(): void {
    this.#pool.close()
  }

  /**
   * The first token comes within `task.remainingMs`, from an LLM if one can make it. With `task.waitsForLlm` the
   * LLM has its own timeout besides. Throws only on abort.
   */
  async *answer(task: AnswerTask, context: AnswerContext = {}): AsyncGenerator<AnswerStep, void> {
    const { signal = new AbortController().signal, traceparent, rerank, waitUntil } = context
    const settings = this.#settings
    const stagesMs: Record<string, number> = {}
    let lapAtMs = this.#now()
    const lap = (stage: string): void => {
      const nowMs = this.#now()
      stagesMs[stage] = Math.round((nowMs - lapAtMs) * 10) / 10
      lapAtMs = nowMs
    }
    const deadlineAtMs = lapAtMs + task.remainingMs
    const rerankByMs = deadlineAtMs - (task.waitsForLlm ? 0 : this.#pool.reserveMs(task.remainingMs))

    const judged = await judgeParts(task, rerank && ((analysed) => rerank(analysed, rerankByMs)))
    if (rerank !== undefined) lap('rerank')
    signal.throwIfAborted()
    const parts = relevantParts(judged, settings, task.multilingual)
    const draft = draftOf(parts, task, settings, 1)
    lap('prune')

    const degraded = judged.flatMap((part) => part.degraded)
    const start = (generator: AnswerStart['generator'], used: Draft): AnswerStart => ({
      step: 'start',
      generator,
      selections: used.sources.map(({ index, score, passage, kept }) => ({ index, score, passage, kept })),
      reranked: judged.every(({ reranked }) => reranked),
      degraded,
      stagesMs,
      explain: task.explain ? { ...explainParts(judged, parts), ...explainDraft(used) } : undefined,
    })

    if (draft.sources.length === 0) {
      if (parts.some(({ hits }) => hits.length > 0)) {
        const detail = 'No sentence or whole code block fits the context; raise "contextTokens".'
        degraded.push({ stage: 'prompt', reason: 'budget', detail })
      }
      yield start('none', draft)
      return yield* REFUSAL
    }

    const { tenant, priority, maxTokens, waitsForLlm } = task
    const hasLlm = this.#pool.llms.length > 0
    if (hasLlm && waitsForLlm) yield { step: 'waiting', timeoutMs: this.#pool.timeoutMs }
    const call = {
      ...{ tenant, priority, traceparent, waitUntil },
      prompt: (share: number): Draft => (share === 1 ? draft : draftOf(parts, task, settings, share)),
      outputTokens: maxTokens ?? settings.outputTokens,
      mayReason: maxTokens === undefined,
      deadlineAtMs: waitsForLlm ? undefined : deadlineAtMs,
    }
    const { reply, degraded: passedOver } = await this.#pool.open(call, signal)
    if (hasLlm) lap('firstToken')
    degraded.push(...passedOver)

    if (reply === null) {
      const { text, citations, finishReason } = extractiveAnswer(parts, draft.sources, maxTokens)
      yield start('extractive', draft)
      yield { step: 'delta', text }
      yield { step: 'end', finishReason, citations, degraded: [] }
      return
    }
    try {
      degraded.push(...reply.prompt.degraded, ...reply.degraded)
      yield start('llm', reply.prompt)
      yield* this.#relay(reply, task.question ?? task.query)
    } finally {
      reply.close()
    }
  }

  async *#relay(
    { prompt, firstText, rest }: LlmReply<Draft>,
    question: string,
  ): AsyncGenerator<AnswerStep, void> {
    const given = [question, ...prompt.sources.map(({ text }) => text)].join('\n')
    const newFilter = (): CitationFilter => new CitationFilter(prompt.sources.length, given)
    const filter = newFilter()
    let written = firstText
    try {
      // Sent even if the filter holds it all back, because the deadline is for the first delta.
      yield { step: 'delta', text: filter.push(firstText) }
      for (;;) {
        const next = await rest.next()
        const text = next.done ? filter.flush() : filter.push(next.value)
        if (text !== '') yield { step: 'delta', text }
        if (!next.done) {
          written += next.value
          continue
        }
        const { finishReason, usage } = next.value
        this.#llmTokens.add({ kind: 'prompt' }, usage?.promptTokens ?? 0)
        this.#llmTokens.add({ kind: 'output' }, usage?.outputTokens ?? 0)
        const end: AnswerEnd = { step: 'end', finishReason, usage, citations: filter.citations, degraded: [] }
        const alone = afterUntaggedReasoning(written, given)
        if (alone === undefined) return yield end
        const again = newFilter()
        return yield {
          ...end,
          answer: again.flush(alone),
          citations: again.citations,
          degraded: [UNPARSED_REASONING],
        }
      }
    } catch (error) {
      if (!(error instanceof LlmError)) throw error
      yield { step: 'error', problem: toProblem(error) }
    }
  }
}
