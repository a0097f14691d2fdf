/** A whole fleet on one machine: NATS, and each tier as `nearside serve` starts it. */
import { installEdgeModel } from '../../node/models/edge-assets.ts'
import type { NatsAccess } from '../../node/nats/connections.ts'
import { tierLogger } from '../../node/server/logger.ts'
import { Resources } from '../../node/server/resources.ts'
import { claimStack, type StackAddresses } from '../data/running-stack.ts'
import type { FleetConfig } from '../fleet/config.ts'
import { openRerankers, serve as serveAggregator } from '../fleet/serve-aggregator.ts'
import { serve as serveEdge } from '../fleet/serve-edge.ts'
import { openEmbedders, serve as serveIngest } from '../fleet/serve-ingest.ts'
import type { ServedTier, Serving } from '../fleet/serving.ts'
import { natsServerConfig } from '../nats/server-config.ts'
import { type NatsProcess, startNatsServer } from '../nats/server-process.ts'
import { superviseNats } from '../nats/supervisor.ts'
import { type DevSecrets, devConfig, devSecrets, type StackOptions } from './config.ts'
import { holdPorts, LOOPBACK } from './ports.ts'
import { Restartable } from './restartable.ts'

type Tier = Restartable<ServedTier & { stop(): Promise<void> }>

export interface Stack {
  addresses: StackAddresses
  natsAccess: NatsAccess
  config(): FleetConfig
  secrets: DevSecrets
  nats: Restartable<NatsProcess>
  ingest: Tier
  aggregators: Record<string, Tier>
  edges: Record<string, Tier>
  stop(): Promise<void>
}

function urlsOf(tiers: Record<string, Tier>): Record<string, string> {
  return Object.fromEntries(Object.entries(tiers).map(([region, tier]) => [region, tier.current.url]))
}

/** Resolves when every tier is warm. */
export function startStack(options: StackOptions): Promise<Stack> {
  return Resources.acquire(async (resources) => {
    const { data, regions } = options
    const claim = resources.keep(claimStack(data.create()), (held) => held.release())
    const { ports, release } = await holdPorts(options.port, regions, resources)
    const config = (): FleetConfig => devConfig(options, ports)
    const secrets = await devSecrets(options)
    const { passwordOf } = secrets
    const logOf = (tier: string, region?: string): Serving['log'] =>
      tierLogger(config().logLevel, { tier, region })

    const assetsDir = data.path('assets')
    const common = { config: config(), secrets: secrets.of(undefined), resources }
    const embedders = await openEmbedders(common, (prepared) => installEdgeModel(prepared, assetsDir))
    const rerankers = await openRerankers(common, regions[0])

    async function run<Running extends { stop(): Promise<void> }>(
      start: () => Promise<Running>,
    ): Promise<Restartable<Running>> {
      return resources.keep(await Restartable.start(start), (part) => part.stop())
    }

    async function runTier(
      tier: string,
      region: string | undefined,
      port: number,
      serve: (serving: Serving) => Promise<ServedTier>,
    ): Promise<Tier> {
      await release(port)
      const own = {
        data,
        secrets: secrets.of(region),
        address: { host: LOOPBACK, port },
        log: logOf(tier, region),
      }
      return run(() =>
        Resources.acquire(async (held) => ({
          ...(await serve({ ...own, config: config(), resources: held })),
          stop: () => held.release(),
        })),
      )
    }

    const natsConfig = natsServerConfig({
      ...{ name: 'nearside', host: LOOPBACK, port: ports.nats, websocketPort: ports.websocket },
      ...{ regions, passwordOf, storeDir: data.path('nats'), openPublishing: true },
    })
    await release(ports.nats, ports.websocket)
    const nats = await run(() =>
      superviseNats(() => startNatsServer(data.path('nats.conf'), natsConfig), logOf('nats')),
    )
    const ingest = await runTier('ingest', undefined, ports.ingest, (serving) =>
      serveIngest(serving, '', embedders),
    )
    const aggregators: Stack['aggregators'] = {}
    const edges: Stack['edges'] = {}
    for (const region of regions) {
      aggregators[region] = await runTier('aggregator', region, ports.aggregators[region], (serving) =>
        serveAggregator(serving, region, rerankers),
      )
      const folders = {
        assetsDir,
        workerdConfig: data.path(`workerd-${region}.capnp`),
        storageDirs: [data.path('edges', region)],
      }
      edges[region] = await runTier('edge', region, ports.edges[region], (serving) =>
        serveEdge(serving, region, folders),
      )
    }

    const natsUrl = `nats://${LOOPBACK}:${ports.nats}`
    const addresses = {
      edges: urlsOf(edges),
      aggregators: urlsOf(aggregators),
      ingest: ingest.current.url,
      nats: natsUrl,
    }
    claim.announce(addresses)
    const natsAccess = { servers: [natsUrl], passwordOf }
    return {
      addresses,
      natsAccess,
      config,
      secrets,
      nats,
      ingest,
      aggregators,
      edges,
      stop: () => resources.release(),
    }
  })
}
