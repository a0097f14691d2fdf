import { requireFreePort } from '../../node/server/http-server.ts'
import { hasCode, NearsideError } from '../../shared/base/errors.ts'

export const LOOPBACK = '127.0.0.1'
export const DEFAULT_PORT = 8787

const NATS_PORT = 4222
const PORT_MAX = 65_535
// Room for a third region, so that adding one moves nothing.
const EDGE_PORTS_MIN = 3

/** Where each part of a stack listens. 0 takes a free port. */
export interface StackPorts {
  edges: Record<string, number>
  aggregators: Record<string, number>
  ingest: number
  nats: number
  websocket: number
}

async function natsPortFor(firstPort: number): Promise<number> {
  if (firstPort !== DEFAULT_PORT) return 0
  return requireFreePort('NATS', { host: LOOPBACK, port: NATS_PORT }).catch((error) => {
    if (!hasCode(error, 'invalid_config')) throw error
    console.error(`Port ${NATS_PORT} is already in use, so NATS takes a free one.`)
    return 0
  })
}

/** Counts up from `firstPort`: edges, ingest, aggregators. Fails before anything slow is started. */
export async function planPorts(firstPort: number, regions: readonly string[]): Promise<StackPorts> {
  const ingestOffset = Math.max(EDGE_PORTS_MIN, regions.length)
  if (firstPort + ingestOffset + regions.length > PORT_MAX) {
    throw new NearsideError(
      'invalid_config',
      `--port ${firstPort} leaves no room below ${PORT_MAX} for every tier.`,
    )
  }
  const take = async (purpose: string, offset: number): Promise<number> =>
    firstPort && requireFreePort(purpose, { host: LOOPBACK, port: firstPort + offset })
  const ports: StackPorts = { edges: {}, aggregators: {}, ingest: 0, nats: 0, websocket: 0 }
  for (const [at, region] of regions.entries()) {
    ports.edges[region] = await take(`the ${region} edge`, at)
    ports.aggregators[region] = await take(`the ${region} aggregator`, ingestOffset + 1 + at)
  }
  return { ...ports, ingest: await take('ingest', ingestOffset), nats: await natsPortFor(firstPort) }
}
