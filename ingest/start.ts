import { connectAs, type NatsAccess } from '../node/nats/connections.ts'
import { INGEST_USER, regionalIngestUser } from '../node/nats/users.ts'
import { type Address, type RunningTier, serveHttp } from '../node/server/http-server.ts'
import { Resources } from '../node/server/resources.ts'
import { loadShardKernel } from '../node/shard-kernel.ts'
import type { Logger } from '../shared/base/logger.ts'
import type { IngestModels } from './embedding/models.ts'
import { startIngestService } from './service.ts'
import type { IngestSettings } from './settings.ts'
import type { CoreConnections } from './stores/core.ts'

export interface IngestTierOptions {
  settings: IngestSettings
  nats: NatsAccess
  models: IngestModels
  address: Address
  log: Logger
  /** How long `stop` waits for requests under way. */
  drainMs?: number
}

export interface RunningIngest extends RunningTier {
  /** Resolves, with the reason, if NATS refuses this process for good, as after a change of password. */
  cutOff: Promise<string>
}

async function connectIngest(access: NatsAccess, regions: readonly string[]): Promise<CoreConnections> {
  const connections: CoreConnections = { core: await connectAs(access, INGEST_USER), regions: {} }
  try {
    for (const region of regions)
      connections.regions[region] = await connectAs(access, regionalIngestUser(region))
    return connections
  } catch (error) {
    await closeAll(connections)
    throw error
  }
}

async function closeAll({ core, regions }: CoreConnections): Promise<void> {
  await Promise.all([core, ...Object.values(regions)].map((connection) => connection.close()))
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
