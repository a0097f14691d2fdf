// The fleet under test: NATS, two ingest processes and two edges, each behind a link of its own.
import { jetstreamManager } from '@nats-io/jetstream'
import { eventually, freePort, natsNodes, startFleet } from '../fleet.ts'
import { startLink } from './tcp-link.ts'
import { MODELS, REGIONS, TENANTS } from './workload.ts'

const REQUEST_WAIT_MS = 40_000

export async function request(url: string, token: string, body?: unknown, method = body ? 'POST' : 'GET') {
  const response = await fetch(url, {
    method,
    headers: { authorization: `Bearer ${token}`, connection: 'close' },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(REQUEST_WAIT_MS),
  })
  return { status: response.status, body: await response.json() }
}

export async function startRig({ nodeCount, edgeProcesses }: { nodeCount: number; edgeProcesses: number }) {
  const nodes = await natsNodes(nodeCount)
  const regions = {}
  const edgeLinks = []
  for (const region of REGIONS) {
    edgeLinks.push(await startLink(nodes.map(({ websocketPort }) => websocketPort)))
    const websockets = edgeLinks.at(-1).ports.map((port) => `ws://127.0.0.1:${port}`)
    regions[region] = { websockets, edge: { port: await freePort(), adminPort: await freePort() } }
  }
  const fleet = await startFleet({
    logLevel: 'warn',
    nats: { nodes },
    // Short, so that snapshots, trimming and checkpoints all meet the faults.
    ingest: {
      threads: 1,
      snapshotEveryMs: 1500,
      upkeepEveryMs: 1000,
      writeWaitMs: 5000,
      vectorCache: 'vectors',
    },
    edge: { processes: edgeProcesses, sweepEveryMs: 3000, memoryBytesMax: 256 * 2 ** 20 },
    regions,
  })

  const ingests = []
  for (const name of ['ingest-1', 'ingest-2']) {
    const link = await startLink(nodes.map(({ port }) => port))
    const tables = { nats: { nodes, servers: link.ports.map((port) => `nats://127.0.0.1:${port}`) } }
    ingests.push({
      link,
      service: fleet.tier(name, ['ingest', '--port', String(await freePort())], { tables }),
    })
  }
  const edges = REGIONS.map((region, at) => {
    const tables = { models: { otherEmbedders: at === 0 ? MODELS.slice(1) : [] } }
    const service = fleet.tier(`edge-${region}`, ['edge', '--region', region], { tables })
    const processes = async () => (await request(`${service.about.adminUrl}/healthz`, '')).body.processes
    const untilWarm = () =>
      eventually(`${service.name} is warm`, async () => (await processes()).every(({ ready }) => ready))
    return { region, link: edgeLinks[at], service, processes, untilWarm }
  })
  const connections = []
  async function close(options?) {
    await Promise.all(connections.map((connection) => connection.close()))
    await fleet.close(options)
    for (const { link } of [...ingests, ...edges]) link.close()
  }

  try {
    await Promise.all([...ingests, ...edges].map(({ service }) => service.start()))
    connections.push(await fleet.connect('publisher'), await fleet.connect('ingest'))
    const [publisher, core] = await Promise.all(
      connections.map((each) => jetstreamManager(each, { checkAPI: false })),
    )
    const tokens = Object.fromEntries(
      await Promise.all(TENANTS.map(async (tenant) => [tenant, await fleet.token(tenant)])),
    )
    return { fleet, ingests, edges, tokens, publisher: publisher.jetstream(), core, close }
  } catch (error) {
    await close()
    throw error
  }
}

export type Rig = Awaited<ReturnType<typeof startRig>>
