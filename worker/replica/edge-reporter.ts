import { messageOf } from '../../shared/base/errors.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { type EdgeReport, edgeReportSubject, REPORT_EVERY_MS } from '../../shared/wire/edge-report.ts'
import { readSettings } from '../runtime/environment.ts'
import { settingsIn } from '../runtime/regions.ts'
import { type ReplicaEnv, replicaLog, replicaSettings } from './environment.ts'
import type { TenantTable } from './tenant-table.ts'

// Each report is a write to the broker's disk, so changes that come together share one.
const CHECK_EVERY_MS = 500
const PROBE_TIMEOUT_MS = 2000

export interface ReporterParts {
  env: ReplicaEnv
  region: string
  edgeId: string
  table: TenantTable
  missingModels(): string[]
}

async function probe(url: string): Promise<EdgeReport['aggregators'][number]> {
  const request = { redirect: 'manual', signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) } as const
  try {
    const response = await fetch(`${url}/readyz`, request)
    await response.body?.cancel()
    return { url, fault: response.ok ? null : `/readyz answered ${response.status}` }
  } catch (error) {
    return { url, fault: messageOf(error) }
  }
}

/** Tells the core which generations this edge serves, so that it keeps them current and `status` can show them. */
export class EdgeReporter {
  readonly #parts: ReporterParts
  #jetstream: JetStreamHandle | null = null
  #aggregators: EdgeReport['aggregators'] = []
  #failing = false

  constructor(parts: ReporterParts) {
    this.#parts = parts
  }

  /** Reports each change, and otherwise every `REPORT_EVERY_MS`, for as long as the connection lasts. */
  async run(jetstream: JetStreamHandle): Promise<void> {
    const { env, region, table, missingModels } = this.#parts
    const { aggregators } = settingsIn(readSettings(env), region)
    this.#jetstream = jetstream
    let reported = ''
    let dueAtMs = 0
    while (this.#jetstream === jetstream && !jetstream.connection.isClosed()) {
      const state = `${table.revision} ${missingModels()}`
      const due = Date.now() >= dueAtMs
      if (due) {
        dueAtMs = Date.now() + REPORT_EVERY_MS
        this.#aggregators = await Promise.all(aggregators.map(probe))
      }
      if ((due || state !== reported) && this.#jetstream === jetstream) await this.#publish(jetstream, false)
      reported = state
      await scheduler.wait(CHECK_EVERY_MS)
    }
  }

  /** Call before hanging up on purpose, so that the silence is not taken for a failure. */
  async sleep(): Promise<void> {
    const jetstream = this.#jetstream
    this.#jetstream = null
    if (jetstream !== null) await this.#publish(jetstream, true)
  }

  async #publish(jetstream: JetStreamHandle, asleep: boolean): Promise<void> {
    const { env, region, edgeId, table, missingModels } = this.#parts
    const report: EdgeReport = {
      name: replicaSettings(env).name ?? region,
      asleep,
      ...table.generationIds(),
      missingModels: missingModels(),
      aggregators: this.#aggregators,
    }
    try {
      await jetstream.client.publish(edgeReportSubject(region, edgeId), JSON.stringify(report))
      this.#failing = false
    } catch (error) {
      if (!this.#failing && !jetstream.connection.isClosed())
        replicaLog(env).warn({ region, cause: messageOf(error) }, 'the core did not take the report')
      this.#failing = true
    }
  }
}
