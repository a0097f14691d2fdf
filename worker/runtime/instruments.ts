import { type Counter, type Histogram, MetricsRegistry } from '../../shared/base/metrics.ts'

/** What the edge counts. Each isolate counts for itself. */
export class Instruments {
  readonly registry = new MetricsRegistry()
  readonly requests = this.#counter('requests_total', 'Responses, by route and status.')
  readonly duration = this.#histogram('request_seconds', 'From arrival to the response or its first token.')
  readonly stages = this.#histogram(
    'stage_seconds',
    'Time in each stage; "queue" is the wait in the admission queue.',
  )
  readonly staleness = this.#histogram('staleness_seconds', 'How far behind the searched replica might be.')
  readonly degraded = this.#counter('degraded_total', 'Fallbacks, by stage and reason.')
  readonly answers = this.#counter('answers_total', 'Answers, by generator.')
  readonly feedback = this.#counter('feedback_total', 'Ratings, by whether they were up or down.')
  readonly cacheLookups = this.#counter('cache_lookups_total', 'Lookups, by cache and outcome.')
  readonly shared = this.#counter('shared_total', 'Requests that joined an identical one in flight.')
  readonly tokens = this.#counter('tokens_total', 'Tokens embedded here, and read or written by an LLM.')
  readonly upstreamCalls = this.#counter('upstream_calls_total', 'Calls to other tiers, by outcome.')
  readonly upstreamBytes = this.#counter('upstream_bytes_total', 'Body bytes to and from other tiers.')

  gauge(name: string, help: string, read: () => number): void {
    this.registry.gauge(`nearside_edge_${name}`, help, read)
  }

  #counter(name: string, help: string): Counter {
    return this.registry.counter(`nearside_edge_${name}`, help)
  }

  #histogram(name: string, help: string): Histogram {
    return this.registry.histogram(`nearside_edge_${name}`, help)
  }
}
