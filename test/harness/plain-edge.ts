/** One workerd with no supervisor, for edges with settings of their own and for those that are measured. */
import { setTimeout as sleep } from 'node:timers/promises'
import { prepareModel } from '../../node/models/prepare.ts'
import { requireFreePort } from '../../node/server/http-server.ts'
import { tierLogger } from '../../node/server/logger.ts'
import type { DataFolder } from '../../ops/data/data-folder.ts'
import { LOOPBACK } from '../../ops/dev/ports.ts'
import type { Stack } from '../../ops/dev/stack.ts'
import { edgeConfigurationOf } from '../../ops/fleet/tier-settings.ts'
import { edgeVariables, liveBundle } from '../../ops/workerd/edge-worker.ts'
import { openSharedSocket } from '../../ops/workerd/shared-socket.ts'
import { writeWorkerdConfig } from '../../ops/workerd/workerd-config.ts'
import { startWorkerd } from '../../ops/workerd/workerd-process.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'

const FREE = { host: LOOPBACK, port: 0 }

type OwnStack = Pick<Stack, 'addresses' | 'config' | 'secrets'> & { data: DataFolder }

/** What the stack gives a region's edge. */
export async function variablesOf({ config, secrets }: OwnStack, region: string) {
  const { fingerprint } = (await prepareModel(config().models.embedder)).identity
  return edgeVariables(edgeConfigurationOf(config(), region, secrets.of(region), fingerprint))
}

/** `name` names its storage. An inspector slows every request, even with nothing attached to it. */
export async function startOwnEdge(
  data: DataFolder,
  name: string,
  variables,
  { port = 0, inspect = false } = {},
) {
  const { path, args } = writeWorkerdConfig(data.path(`${name}.capnp`), liveBundle('tuned'), variables)
  const inspector = inspect ? `${LOOPBACK}:${await requireFreePort('the inspector', FREE)}` : undefined
  const socket = await openSharedSocket('the edge', { host: LOOPBACK, port })
  const workerd = startWorkerd({
    program: { path, args: inspector ? [...args, `--inspector-addr=${inspector}`] : args },
    ...{ variables, socket, address: FREE },
    assetsDir: data.path('assets'),
    storageDir: data.path('edges', name),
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
  return { url: socket.url, pid: workerd.pid, inspectorUrl: inspector && `ws://${inspector}/edge`, stop }
}

/** Takes the place of the stack's own edge, which has been stopped. It is not warmed. */
export async function startPlainEdge(stack: OwnStack, region: string, inspect = false) {
  const port = Number(new URL(stack.addresses.edges[region]).port)
  return startOwnEdge(stack.data, region, await variablesOf(stack, region), { port, inspect })
}

/** Runs `work` against a new process. */
export async function withPlainEdge<Result>(stack: OwnStack, region: string, work: () => Promise<Result>) {
  const { stop } = await startPlainEdge(stack, region)
  return work().finally(stop)
}

/** Asking is also what warms an edge. */
export async function untilReady(url: string, waitMs: number): Promise<void> {
  const giveUpAtMs = Date.now() + waitMs
  while (true) {
    const notReady = await fetch(`${url}/readyz`).then(
      async (response) => {
        const { code, detail } = (await response.json()) as { code?: string; detail?: string }
        return response.ok ? null : { detail, lasting: code !== 'unavailable' }
      },
      (error) => ({ detail: messageOf(error.cause ?? error), lasting: false }),
    )
    if (notReady === null) return
    if (notReady.lasting || Date.now() > giveUpAtMs) {
      throw new NearsideError('unavailable', `The edge at ${url} is not ready: ${notReady.detail}`)
    }
    await sleep(100)
  }
}
