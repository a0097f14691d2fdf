import type { Logger } from '../shared/base/logger.ts'
import { type Counter, type Histogram, MetricsRegistry } from '../shared/base/metrics.ts'
import type { ModelIdentity } from '../shared/model/model.ts'
import type { ShardKernel } from '../shared/shard/memory-pool.ts'
import { BodyBuilder, type RecentVectors } from './embedding/body-builder.ts'
import { type IngestModels, modelFor } from './embedding/models.ts'
import type { IngestSettings } from './settings.ts'
import type { Core } from './stores/core.ts'

export class IngestMetrics {
  readonly registry = new MetricsRegistry()
  readonly changes: Counter = this.registry.counter('nearside_ingest_changes_total', 'Changes, by status.')
  readonly chunks: Counter = this.registry.counter(
    'nearside_ingest_chunks_total',
    'Chunks, by whether their vector was embedded or reused.',
  )
  readonly snapshots: Counter = this.registry.counter('nearside_ingest_snapshots_total', 'Snapshots written.')
  readonly failures: Counter = this.registry.counter(
    'nearside_ingest_failures_total',
    'Jobs that failed and will be tried again.',
  )
  readonly writeSeconds: Histogram = this.registry.histogram(
    'nearside_ingest_write_seconds',
    'From receiving a write over HTTP until every region has been sent it.',
  )
  readonly repairs: Counter = this.registry.counter(
    'nearside_ingest_repairs_total',
    'Damage that was repaired, by kind.',
  )
  damagedTenants = new Set<string>()
  ready = true

  constructor() {
    this.registry.gauge(
      'nearside_ingest_damaged_tenants',
      'Tenants whose last check found damage.',
      () => this.damagedTenants.size,
    )
    this.registry.gauge('nearside_ingest_ready', 'Whether /readyz passes.', () => Number(this.ready))
  }
}

/** What every part of one ingest process shares. */
export interface IngestContext {
  settings: IngestSettings
  core: Core
  models: IngestModels
  kernel: ShardKernel
  recentVectors: RecentVectors
  metrics: IngestMetrics
  log: Logger
}

export async function openBodyBuilder(
  { core, models, recentVectors, metrics }: IngestContext,
  tenant: string,
  model: ModelIdentity,
  signal: AbortSignal,
): Promise<BodyBuilder> {
  return new BodyBuilder({
    namespace: { tenant, fingerprint: model.fingerprint },
    model: await modelFor(models, model),
    bodies: core.bodies,
    recent: recentVectors,
    chunksCounter: metrics.chunks,
    signal,
  })
}
