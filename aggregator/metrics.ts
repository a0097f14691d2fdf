import { type Counter, type Histogram, MetricsRegistry } from '../shared/base/metrics.ts'
import type { Degradation } from '../shared/wire/search.ts'

export class AggregatorMetrics {
  readonly registry = new MetricsRegistry()
  readonly requests: Counter = this.registry.counter(
    'nearside_requests_total',
    'Requests, by route and status.',
  )
  readonly answers: Counter = this.registry.counter(
    'nearside_answers_total',
    'Answers, by generator and outcome.',
  )
  readonly rerankTokens: Counter = this.registry.counter(
    'nearside_rerank_tokens_total',
    'Tokens that cross-encoders read.',
  )
  readonly tierBytes: Counter = this.registry.counter(
    'nearside_tier_bytes_total',
    'Body bytes from and to edges.',
  )
  readonly queueWait: Histogram = this.registry.histogram(
    'nearside_queue_wait_seconds',
    'Waits for the cross-encoder.',
  )
  readonly #stages = this.registry.histogram('nearside_stage_seconds', 'Time in each stage.')
  readonly #degraded = this.registry.counter('nearside_degraded_total', 'Degradations, by stage and reason.')

  observe(stagesMs: Readonly<Record<string, number>>, degraded: readonly Degradation[]): void {
    for (const [stage, ms] of Object.entries(stagesMs)) this.#stages.observe({ stage }, ms / 1000)
    for (const { stage, reason } of degraded) this.#degraded.add({ stage, reason })
  }
}
