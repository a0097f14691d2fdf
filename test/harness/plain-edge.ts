/** A one-machine stack's edge on plain workerd, as `nearside serve` sets it up, once its own has been stopped. */

import { requireFreePort } from '../../node/server/http-server.ts'
import { tierLogger } from '../../node/server/logger.ts'
import type { DataFolder } from '../../ops/data/data-folder.ts'
import { LOOPBACK } from '../../ops/dev/ports.ts'
import type { Stack } from '../../ops/dev/stack.ts'
import { liveBundle } from '../../ops/workerd/edge-worker.ts'
import { openSharedSocket } from '../../ops/workerd/shared-socket.ts'
import { writeWorkerdConfig } from '../../ops/workerd/workerd-config.ts'
import { startWorkerd } from '../../ops/workerd/workerd-process.ts'

const FREE = { host: LOOPBACK, port: 0 }

type StoppedEdges = Pick<Stack, 'edges'> & { data: DataFolder }

/** An inspector slows every request, even with nothing attached to it. */
export async function startPlainEdge({ edges, data }: StoppedEdges, region: string, inspect = false) {
  const { url, variables } = edges[region].current
  const { path, args } = writeWorkerdConfig(data.path('edge.capnp'), liveBundle('tuned'), variables)
  const inspector = inspect ? `${LOOPBACK}:${await requireFreePort('the inspector', FREE)}` : undefined
  const socket = await openSharedSocket('the edge', { host: LOOPBACK, port: Number(new URL(url).port) })
  const workerd = startWorkerd({
    program: { path, args: inspector ? [...args, `--inspector-addr=${inspector}`] : args },
    variables,
    assetsDir: data.path('assets'),
    storageDir: data.path('edges', region),
    socketFd: socket.fd,
    address: FREE,
    log: tierLogger('warn', { tier: 'edge' }),
  })
  async function stop() {
    workerd.kill('SIGKILL')
    await Promise.all([workerd.ended, socket.close()])
  }
  await workerd.listening.catch(async (error) => {
    await stop()
    throw error
  })
  return { url, pid: workerd.pid, inspectorUrl: inspector && `ws://${inspector}/edge`, stop }
}

/** Runs `work` against a new process. */
export async function withPlainEdge<Result>(
  stack: StoppedEdges,
  region: string,
  work: () => Promise<Result>,
): Promise<Result> {
  const { stop } = await startPlainEdge(stack, region)
  return work().finally(stop)
}
