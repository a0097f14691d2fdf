// A child of the runner: either the one-machine stack, or an aggregator alone, which can then be killed.
import { aggregatorSettingsSchema } from '../../aggregator/settings.ts'
import { startAggregator } from '../../aggregator/start.ts'
import { openCrossEncoder } from '../../node/models/pool.ts'
import { DEFAULT_RERANKER, prepareModel } from '../../node/models/prepare.ts'
import { tierLogger } from '../../node/server/logger.ts'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { ensureSecrets, type StackOptions } from '../../ops/dev/config.ts'
import { LOOPBACK } from '../../ops/dev/ports.ts'
import { startStack } from '../../ops/dev/stack.ts'
import { startPlainEdge, untilReady } from './plain-edge.ts'
import { type TierSettings, withTables } from './stack.ts'

const REGION = 'eu'
const READY_WAIT_MS = 120_000

export interface Orders {
  stack: Pick<StackOptions, 'vectorCache' | 'llms'> & TierSettings & { inspect?: boolean }
  aggregator: Pick<StackOptions, 'llms' | 'port'> & { answer: object }
}

async function stack(data: DataFolder, { inspect, ...order }: Orders['stack']) {
  const options = { data, regions: [REGION], port: 0, threads: 1, logLevel: 'info' as const, ...order }
  const running = await startStack(withTables(options))
  const { edges, ingest, nats, stop } = running
  await edges[REGION].stop()
  const edge = await startPlainEdge({ ...running, data }, REGION, inspect)
  await untilReady(edge.url, READY_WAIT_MS)
  return {
    ...{ edgeUrl: edge.url, edgePid: edge.pid, inspectorUrl: edge.inspectorUrl },
    ...{ ingestUrl: ingest.current.url, natsPid: nats.current.pid },
    stop: () => edge.stop().then(stop),
  }
}

async function aggregator(data: DataFolder, { port, ...order }: Orders['aggregator']) {
  const secrets = [ensureSecrets(data)(`tier ${REGION}`)]
  const reranker = await openCrossEncoder(await prepareModel(DEFAULT_RERANKER))
  const tier = await startAggregator({
    settings: aggregatorSettingsSchema.parse({ region: REGION, secrets, ...order }),
    reranker,
    log: tierLogger('info', { tier: 'aggregator' }),
    address: { host: LOOPBACK, port },
  })
  return { ...tier, modelPids: reranker.pids() }
}

const ROLES = { stack, aggregator }

export type Started<Role extends keyof Orders> = Omit<Awaited<ReturnType<(typeof ROLES)[Role]>>, 'stop'>

const [role, folder, order] = process.argv.slice(2)
const { stop, ...started } = await ROLES[role as keyof Orders](new DataFolder(folder), JSON.parse(order))
if (!process.connected) process.exit()
process.on('disconnect', () => stop().finally(() => process.exit()))
process.send?.(started)
