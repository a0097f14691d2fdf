import { LOOPBACK } from '../../cli/stack/ports.ts'
import { liveBundle } from '../../cli/tiers/edge-worker.ts'
import { requireFreePort } from '../../cli/tiers/http-server.ts'
import { openSharedSocket } from '../../cli/workerd/shared-socket.ts'
import { writeWorkerdConfig } from '../../cli/workerd/workerd-config.ts'
import { startWorkerd } from '../../cli/workerd/workerd-process.ts'
import { SILENT_LOGGER } from '../../shared/telemetry/logger.ts'
import type { TestStack } from '../../test/support/stack.ts'

const FREE = { host: LOOPBACK, port: 0 }

/** Runs `work` against a new process of a stopped edge, on plain workerd as `nearside serve` sets it up. */
export async function withPlainEdge<Result>(
  stack: TestStack,
  region: string,
  work: (inspectorUrl: string) => Promise<Result>,
): Promise<Result> {
  const { url, variables } = stack.edges[region].current
  const { path, args } = writeWorkerdConfig(stack.data.path('edge.capnp'), liveBundle('tuned'), variables)
  const inspector = `${LOOPBACK}:${await requireFreePort('the inspector', FREE)}`
  const socket = await openSharedSocket('the edge', { host: LOOPBACK, port: Number(new URL(url).port) })
  const workerd = startWorkerd({
    program: { path, args: [...args, `--inspector-addr=${inspector}`] },
    variables,
    assetsDir: stack.data.path('assets'),
    storageDir: stack.data.path('edges', region),
    socketFd: socket.fd,
    address: FREE,
    log: SILENT_LOGGER,
  })
  try {
    await workerd.listening
    return await work(`ws://${inspector}/edge`)
  } finally {
    workerd.kill('SIGKILL')
    await Promise.all([workerd.ended, socket.close()])
  }
}
