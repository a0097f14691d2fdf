import { type HeldPort, holdPort } from '../../node/server/http-server.ts'
import type { Resources } from '../../node/server/resources.ts'
import { hasCode, NearsideError } from '../../shared/base/errors.ts'

export const LOOPBACK = '127.0.0.1'
export const DEFAULT_PORT = 8787

const NATS_PORT = 4222
const PORT_MAX = 65_535
// Room for a third region, so that adding one moves nothing.
const EDGE_PORTS_MIN = 3

/** Where each part of a stack listens. */
export interface StackPorts {
  edges: Record<string, number>
  aggregators: Record<string, number>
  ingest: number
  nats: number
  websocket: number
}

/**
 * Counts up from `firstPort`: edges, ingest, aggregators. With 0, any free ports are taken. Every tier is told where
 * the others are, so all ports are chosen at once, and each is held until `release` hands it to its tier.
 */
export async function holdPorts(
  firstPort: number,
  regions: readonly string[],
  resources: Resources,
): Promise<{ ports: StackPorts; release(...ports: number[]): Promise<unknown> }> {
  const ingestOffset = Math.max(EDGE_PORTS_MIN, regions.length)
  if (firstPort + ingestOffset + regions.length > PORT_MAX) {
    throw new NearsideError(
      'invalid_config',
      `--port ${firstPort} leaves no room below ${PORT_MAX} for every tier.`,
    )
  }
  const held = new Map<number, HeldPort>()
  async function hold(purpose: string, port: number): Promise<number> {
    const one = resources.keep(await holdPort(purpose, { host: LOOPBACK, port }), (each) => each.release())
    held.set(one.port, one)
    return one.port
  }
  const at = (offset: number): number => firstPort && firstPort + offset
  const edges: StackPorts['edges'] = {}
  const aggregators: StackPorts['aggregators'] = {}
  for (const [index, region] of regions.entries()) {
    edges[region] = await hold(`the ${region} edge`, at(index))
    aggregators[region] = await hold(`the ${region} aggregator`, at(ingestOffset + 1 + index))
  }
  const ingest = await hold('ingest', at(ingestOffset))
  const nats = await hold('NATS', firstPort === DEFAULT_PORT ? NATS_PORT : 0).catch((error) => {
    if (!hasCode(error, 'invalid_config')) throw error
    console.error(`Port ${NATS_PORT} is already in use, so NATS takes a free one.`)
    return hold('NATS', 0)
  })
  return {
    ports: { edges, aggregators, ingest, nats, websocket: await hold('NATS', 0) },
    release: (...ports) => Promise.all(ports.map((port) => held.get(port)?.release())),
  }
}
