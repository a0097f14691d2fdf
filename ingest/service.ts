import { setMaxListeners } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { messageOf } from '../shared/base/errors.ts'
import type { Logger } from '../shared/base/logger.ts'
import type { ShardKernel } from '../shared/shard/memory-pool.ts'
import { type IngestContext, IngestMetrics } from './context.ts'
import { establishDebezium, followDebezium } from './debezium/nats-source.ts'
import { recentVectors } from './embedding/body-builder.ts'
import type { IngestModels } from './embedding/models.ts'
import { UploadReader } from './files/upload-reader.ts'
import { ingestApp } from './http/app.ts'
import { BackgroundVerifier } from './integrity/background-verifier.ts'
import { runMaintenance } from './maintenance.ts'
import { announceProcess } from './processes.ts'
import type { IngestSettings } from './settings.ts'
import { Core, type CoreConnections } from './stores/core.ts'
import { isStreamMissing } from './stores/streams.ts'
import { writeFaults } from './stores/writability.ts'
import { Dispatcher } from './writing/dispatcher.ts'

const SCAN_EVERY_MS = 1000

export interface IngestParts {
  settings: IngestSettings
  connections: CoreConnections
  models: IngestModels
  kernel: ShardKernel
  log: Logger
}

export interface IngestService {
  fetch(request: Request): Response | Promise<Response>
  /** Stops at the next commit. What is left in the intake is durable, and goes to another process. */
  stop(): Promise<void>
}

/** Creates the streams, and starts applying changes. The caller serves `fetch` and owns the connections. */
export async function startIngestService({ connections, ...parts }: IngestParts): Promise<IngestService> {
  const core = await Core.open(connections, parts.settings)
  const context: IngestContext = {
    ...parts,
    core,
    recentVectors: recentVectors(),
    metrics: new IngestMetrics(),
  }
  core.tenants.onRestore = (tenant) => {
    context.metrics.repairs.add({ kind: 'settings' })
    context.log.warn({ tenant }, 'restored lost settings from their copy')
  }
  const mapsTables = parts.settings.debezium.length > 0
  if (mapsTables) await establishDebezium(context)
  const stopping = new AbortController()
  const { signal } = stopping
  setMaxListeners(0, signal)
  const dispatcher = new Dispatcher(context, signal)
  let brokerFault: string | null = null

  async function repeat(job: string, everyMs: number, round: () => Promise<void>): Promise<void> {
    let failing = false
    while (!signal.aborted) {
      try {
        await round()
        failing = false
      } catch (error) {
        if (signal.aborted) return
        context.metrics.failures.add({ job })
        if (!failing)
          context.log.warn({ job, cause: messageOf(error) }, 'a job failed, and will be tried again')
        failing = true
      }
      await sleep(everyMs, undefined, { signal }).catch(() => {})
    }
  }

  async function scan(): Promise<void> {
    try {
      await dispatcher.scan()
      brokerFault = null
    } catch (error) {
      brokerFault = `NATS does not answer: ${messageOf(error)}`
      if (isStreamMissing(error)) await core.establish()
      throw error
    }
  }

  const wake = (tenant: string): void => dispatcher.wake(tenant)
  const verifier = new BackgroundVerifier(context, wake, signal)
  const loops = [
    repeat('verify', SCAN_EVERY_MS, () => verifier.runIfDue()),
    repeat('scan', SCAN_EVERY_MS, scan),
    repeat('maintenance', parts.settings.upkeepEveryMs, () => runMaintenance(context, wake, signal)),
  ]
  if (mapsTables) loops.push(repeat('debezium', SCAN_EVERY_MS, () => followDebezium(context, signal)))
  for (const source of parts.settings.kafka) {
    const follow = async (): Promise<void> =>
      (await import('./kafka/follow.ts')).followKafka(context, source, signal)
    loops.push(repeat('kafka', SCAN_EVERY_MS, follow))
  }
  const fault = (): string | null => (signal.aborted ? 'This process is stopping.' : brokerFault)
  announceProcess(core, fault)
  const writeFault = writeFaults(core)
  const uploads = new UploadReader()
  const app = ingestApp(context, uploads, async () => fault() ?? writeFault())
  return {
    fetch: (request) => app.fetch(request),
    async stop() {
      stopping.abort()
      uploads.close()
      await Promise.all([dispatcher.stopped(), ...loops])
    },
  }
}
