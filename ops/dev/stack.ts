/** Every tier on one machine: NATS and the edges as children, ingest and the aggregators in this process. */
import type { z } from 'zod'
import { aggregatorSettingsSchema } from '../../aggregator/settings.ts'
import { startAggregator } from '../../aggregator/start.ts'
import { openIngestModels } from '../../ingest/embedding/ingest-models.ts'
import { type IngestSettingsInput, ingestSettingsSchema } from '../../ingest/settings.ts'
import { type RunningTier, startIngest } from '../../ingest/start.ts'
import { installEdgeModel } from '../../node/models/edge-assets.ts'
import { openCrossEncoder } from '../../node/models/pool.ts'
import {
  DEFAULT_EMBEDDER,
  DEFAULT_RERANKER,
  type PreparedModel,
  prepareModel,
} from '../../node/models/prepare.ts'
import { type Address, type HeldPort, holdPort, httpUrl } from '../../node/server/http-server.ts'
import { type LogLevel, tierLogger } from '../../node/server/logger.ts'
import { Resources } from '../../node/server/resources.ts'
import type { CrossEncoder, RuntimeName } from '../../shared/model/model.ts'
import type { EdgeSettingsInput } from '../../shared/settings/edge.ts'
import type { llmSettingsSchema } from '../../shared/settings/llm.ts'
import { edgeUser } from '../../shared/settings/replica.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import type { DataFolder } from '../data/data-folder.ts'
import { claimStack, type StackAddresses } from '../data/running-stack.ts'
import { ensureSecrets, type SecretFor } from '../keys/secrets.ts'
import { ensureSigningKeys, publicKeySet } from '../keys/signing-keys.ts'
import type { NatsAccess } from '../nats/connections.ts'
import { natsServerConfig } from '../nats/server-config.ts'
import { type NatsProcess, type NatsServer, startNatsServer } from '../nats/server-process.ts'
import { superviseNats } from '../nats/supervisor.ts'
import { edgeVariables, liveBundle, type ReplicaSettingsInput, untilReady } from '../workerd/edge-worker.ts'
import { type MiniflareEdge, startMiniflareEdge } from './miniflare-edge.ts'
import { LOOPBACK, planPorts, type StackPorts } from './ports.ts'
import { Restartable } from './restartable.ts'

const READY_WAIT_MS = 120_000

export interface StackOptions {
  data: DataFolder
  regions: string[]
  /** The first edge's port; 0 takes free ones. */
  port: number
  runtime?: RuntimeName
  /** By hub name or folder. */
  model?: string
  reranker?: string
  smallReranker?: string
  llms?: z.input<typeof llmSettingsSchema>[]
  /** For each model; by default, one for each core. */
  threads?: number
  vectorCache?: string
  logLevel?: LogLevel
  /** Laid over the stack's own settings for each tier. An edge's are read again when it restarts. */
  edge?: Partial<EdgeSettingsInput>
  replica?: Partial<ReplicaSettingsInput>
  ingest?: Partial<IngestSettingsInput>
  aggregator?: z.input<typeof aggregatorSettingsSchema>
}

export interface Stack {
  addresses: StackAddresses
  natsAccess: NatsAccess
  nats: Restartable<NatsProcess>
  ingest: Restartable<RunningTier>
  aggregators: Record<string, Restartable<RunningTier>>
  edges: Record<string, Restartable<MiniflareEdge>>
  stop(): Promise<void>
}

/** What the parts of one stack share while it starts. */
interface Site {
  options: StackOptions
  resources: Resources
  ports: StackPorts
  /** Taken early, because ingest and every edge are told where the playgrounds are. */
  edgePorts: Record<string, HeldPort>
  secretFor: SecretFor
  auth: { jwks: ReturnType<typeof publicKeySet> }
  embedder: PreparedModel
  logLevel: LogLevel
}

function addressOf(port: number, before: { url: string } | undefined): Address {
  return { host: LOOPBACK, port: before ? Number(new URL(before.url).port) : port }
}

async function run<Running extends { stop(): Promise<void> }>(
  { resources }: Site,
  start: (before: Running | undefined) => Promise<Running>,
): Promise<Restartable<Running>> {
  return resources.keep(await Restartable.start(start), (part) => part.stop())
}

function runNats(site: Site): Promise<Restartable<NatsProcess>> {
  const { data, regions } = site.options
  const start = (before: NatsProcess | undefined): Promise<NatsServer> => {
    const { port, websocketPort } = before ?? { port: site.ports.nats, websocketPort: site.ports.websocket }
    const server = { name: 'nearside', host: LOOPBACK, port, websocketPort, storeDir: data.path('nats') }
    const config = natsServerConfig({
      ...server,
      regions,
      passwordOf: natsPasswords(site),
      openPublishing: true,
    })
    return startNatsServer(data.path('nats.conf'), config)
  }
  const log = tierLogger(site.logLevel, { tier: 'nats' })
  return run(site, (before) => superviseNats((last) => start(last ?? before), log))
}

function natsPasswords({ secretFor }: Site): NatsAccess['passwordOf'] {
  return (user) => secretFor(`nats ${user}`)
}

async function runIngest(site: Site, nats: NatsAccess): Promise<Restartable<RunningTier>> {
  const { options, auth, embedder, logLevel } = site
  const { data, regions, threads, vectorCache } = options
  const onLoad = (prepared: PreparedModel): Promise<void> => installEdgeModel(prepared, data.path('assets'))
  await onLoad(embedder)
  const modelOptions = { standard: embedder, runtime: embedder.runtime, threads, vectorCache, onLoad }
  const models = await openIngestModels(modelOptions, site.resources)
  const log = tierLogger(logLevel, { tier: 'ingest' })
  const corsOrigins = Object.values(site.edgePorts).flatMap(({ port }) =>
    [LOOPBACK, 'localhost'].map((host) => new URL(httpUrl({ host, port })).origin),
  )
  return run(site, (before) => {
    const settings = parseWith(ingestSettingsSchema, { regions, auth, corsOrigins, ...options.ingest })
    return startIngest({ settings, nats, models, log, address: addressOf(site.ports.ingest, before) })
  })
}

async function runAggregators(site: Site, prepared: PreparedModel[]): Promise<Stack['aggregators']> {
  const { options, resources, auth, logLevel } = site
  // The regions share the cores here, and so the threads.
  const rerankers: CrossEncoder[] = []
  for (const model of prepared)
    rerankers.push(resources.keep(await openCrossEncoder(model, options), (pool) => pool.close()))
  const [reranker, smallReranker] = rerankers
  const aggregators: Stack['aggregators'] = {}
  for (const region of options.regions) {
    const own = { region, auth, secrets: [site.secretFor(`tier ${region}`)], llms: options.llms }
    const settings = parseWith(aggregatorSettingsSchema, { ...own, ...options.aggregator })
    const log = tierLogger(logLevel, { tier: 'aggregator', region })
    aggregators[region] = await run(site, (before) =>
      startAggregator({
        settings,
        reranker,
        smallReranker,
        log,
        address: addressOf(site.ports.aggregators[region], before),
      }),
    )
  }
  return aggregators
}

async function runEdge(
  site: Site,
  region: string,
  nats: NatsProcess,
  aggregator: RunningTier,
  ingest: RunningTier,
): Promise<Restartable<MiniflareEdge>> {
  const { options, auth, embedder, logLevel } = site
  const own = { region, auth, logLevel, model: embedder.identity.fingerprint, openMetrics: true }
  const servers = [`ws://${LOOPBACK}:${nats.websocketPort}`]
  const edges = Object.entries(site.edgePorts).map(([name, { port }]) => [
    name,
    httpUrl({ host: LOOPBACK, port }),
  ])
  const playground = { edges: Object.fromEntries(edges), ingest: ingest.url }
  await site.edgePorts[region].release()
  return run(site, (before) =>
    startMiniflareEdge({
      bundle: liveBundle(embedder.runtime),
      variables: edgeVariables({
        edge: { ...own, playground, aggregators: [aggregator.url], llms: options.llms, ...options.edge },
        replica: { regions: { [region]: { servers } }, ...options.replica },
        natsPassword: natsPasswords(site)(edgeUser(region)),
        tierSecret: site.secretFor(`tier ${region}`),
      }),
      assetsDir: options.data.path('assets'),
      storageDir: options.data.path('edges', region),
      address: addressOf(site.edgePorts[region].port, before),
    }),
  )
}

function urlsOf(parts: Record<string, Restartable<RunningTier>> | Stack['edges']): Record<string, string> {
  return Object.fromEntries(Object.entries(parts).map(([region, part]) => [region, part.current.url]))
}

/** Resolves when every tier is warm. */
export function startStack(options: StackOptions): Promise<Stack> {
  return Resources.acquire(async (resources) => {
    const { data, regions, runtime, logLevel = 'warn' } = options
    const claim = resources.keep(claimStack(data.create()), (held) => held.release())
    const ports = await planPorts(options.port, regions)
    const edgePorts: Site['edgePorts'] = {}
    for (const [region, port] of Object.entries(ports.edges)) {
      const held = await holdPort(`the ${region} edge`, { host: LOOPBACK, port })
      edgePorts[region] = resources.keep(held, () => held.release())
    }
    const embedder = await prepareModel(options.model ?? DEFAULT_EMBEDDER, { runtime })
    const rerankers = [await prepareModel(options.reranker ?? DEFAULT_RERANKER, { runtime })]
    if (options.smallReranker) rerankers.push(await prepareModel(options.smallReranker, { runtime }))
    const auth = { jwks: publicKeySet(await ensureSigningKeys(data)) }
    const site: Site = {
      options,
      resources,
      ports,
      edgePorts,
      secretFor: ensureSecrets(data),
      auth,
      embedder,
      logLevel,
    }

    const nats = await runNats(site)
    const natsAccess = {
      servers: [`nats://${LOOPBACK}:${nats.current.port}`],
      passwordOf: natsPasswords(site),
    }
    const ingest = await runIngest(site, natsAccess)
    const aggregators = await runAggregators(site, rerankers)
    const edges: Stack['edges'] = {}
    for (const region of regions)
      edges[region] = await runEdge(site, region, nats.current, aggregators[region].current, ingest.current)
    await Promise.all(Object.values(urlsOf(edges)).map((url) => untilReady(url, READY_WAIT_MS)))

    const addresses = {
      edges: urlsOf(edges),
      aggregators: urlsOf(aggregators),
      ingest: ingest.current.url,
      nats: natsAccess.servers[0],
    }
    claim.announce(addresses)
    return { addresses, natsAccess, nats, ingest, aggregators, edges, stop: () => resources.release() }
  })
}
