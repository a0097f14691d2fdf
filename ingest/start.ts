import { type Address, serveHttp } from '../node/server/http-server.ts'
import { Resources } from '../node/server/resources.ts'
import { loadShardKernel } from '../node/shard-kernel.ts'
import { closeAll, connectIngest, type NatsAccess } from '../ops/nats/connections.ts'
import type { Logger } from '../shared/base/logger.ts'
import type { IngestModels } from './embedding/models.ts'
import { startIngestService } from './service.ts'
import type { IngestSettings } from './settings.ts'

export interface IngestTierOptions {
  settings: IngestSettings
  nats: NatsAccess
  models: IngestModels
  address: Address
  log: Logger
  /** How long `stop` waits for requests under way. */
  drainMs?: number
}

export interface RunningTier {
  url: string
  stop(): Promise<void>
}

export interface RunningIngest extends RunningTier {
  /** Resolves, with the reason, if NATS refuses this process for good, as after a change of password. */
  cutOff: Promise<string>
}

export function startIngest({
  settings,
  nats,
  models,
  address,
  log,
  drainMs,
}: IngestTierOptions): Promise<RunningIngest> {
  return Resources.acquire(async (resources) => {
    const connections = resources.keep(await connectIngest(nats, settings.regions), closeAll)
    const service = await startIngestService({
      settings,
      connections,
      models,
      kernel: loadShardKernel(),
      log,
    })
    resources.defer(() => service.stop())
    const server = await serveHttp('ingest', address, service.fetch)
    resources.defer(() => server.close(drainMs))
    const closed = [connections.core, ...Object.values(connections.regions)].map((each) => each.closed())
    const cutOff = Promise.race(closed).then((error) => `NATS closed the connection: ${error?.message}.`)
    return { url: server.url, cutOff, stop: () => resources.release() }
  })
}
