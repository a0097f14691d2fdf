import type { ChildProcess } from 'node:child_process'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { once } from 'node:events'
import pLimit from 'p-limit'
import { assert } from '../../shared/errors.ts'
import {
  COMPATIBILITY_DATE,
  COMPATIBILITY_FLAGS,
  OBJECT_CLASSES,
  type WorkerBundle,
} from '../tiers/edge-worker.ts'
import { type Address, httpUrl } from '../tiers/http-server.ts'
import { tether } from '../tiers/tether.ts'
import { Miniflare } from './miniflare.ts'

const SIGNALS = ['SIGINT', 'SIGTERM'] as const

export interface MiniflareEdgeOptions {
  bundle: WorkerBundle
  variables: Record<string, string>
  assetsDir: string
  storageDir: string
  address: Address
  /** Opens the Chrome DevTools protocol on this port; 0 takes a free one. */
  inspectorPort?: number
}

export interface MiniflareEdge {
  url: string
  pid: number
  inspectorUrl: string | undefined
  /** Resolves when workerd has ended, with the signal that ended it. */
  ended: Promise<NodeJS.Signals | null>
  /** Kills workerd, which is safe: a replica commits each change with its position. */
  stop(): Promise<void>
}

/** So that each edge can tell which new workerd is its own. */
const oneAtATime = pLimit(1)

function createMiniflare({
  bundle,
  variables,
  assetsDir,
  storageDir,
  address,
  inspectorPort,
}: MiniflareEdgeOptions): Miniflare {
  const listenersBefore = SIGNALS.flatMap((signal) => process.listeners(signal))
  const miniflare = new Miniflare({
    // Stored objects are found by this name.
    name: 'nearside-edge',
    cf: false,
    host: address.host,
    inspectorPort,
    compatibilityDate: COMPATIBILITY_DATE,
    compatibilityFlags: COMPATIBILITY_FLAGS,
    modulesRoot: bundle.folder,
    modules: [
      { type: 'ESModule', path: bundle.main },
      ...bundle.wasm.map((path) => ({ type: 'CompiledWasm' as const, path })),
    ],
    bindings: variables,
    // A plain folder, unlike miniflare's assets, shows a model that is added while the edge runs.
    serviceBindings: { ASSETS: { disk: { path: assetsDir, writable: false } } },
    durableObjects: Object.fromEntries(
      Object.entries(OBJECT_CLASSES).map(([binding, className]) => [binding, { className, useSQLite: true }]),
    ),
    durableObjectsPersist: storageDir,
    // workerd's own socket: miniflare's proxy triples the cost of a request, and hides disconnects.
    unsafeDirectSockets: [address],
    handleRuntimeStdio(stdout: NodeJS.ReadableStream, stderr: NodeJS.ReadableStream) {
      for (const stream of [stdout, stderr]) stream.on('data', (bytes) => process.stderr.write(bytes))
    },
  })
  // Miniflare's own handlers would exit at once, before the other tiers have stopped.
  for (const signal of SIGNALS) {
    for (const listener of process.listeners(signal))
      if (!listenersBefore.includes(listener)) process.off(signal, listener)
  }
  return miniflare
}

export function startMiniflareEdge(options: MiniflareEdgeOptions): Promise<MiniflareEdge> {
  return oneAtATime(async () => {
    // Miniflare does not show its child, and does not notice when it dies.
    const children: ChildProcess[] = []
    const onChild = (message: unknown): void =>
      void children.push((message as { process: ChildProcess }).process)
    subscribe('child_process', onChild)
    const miniflare = createMiniflare(options)
    try {
      const { port } = await miniflare.unsafeGetDirectURL()
      const workerd = children.find(({ spawnargs }) => spawnargs?.includes('--control-fd=3'))
      assert(workerd?.pid !== undefined, 'miniflare runs workerd as a child')
      tether(workerd)
      let stopping: Promise<void> | undefined
      return {
        url: httpUrl({ host: options.address.host, port: Number(port) }),
        pid: workerd.pid,
        inspectorUrl:
          options.inspectorPort === undefined ? undefined : (await miniflare.getInspectorURL()).href,
        ended: once(workerd, 'exit').then(([, signal]) => signal),
        stop: () => (stopping ??= miniflare.dispose()),
      }
    } catch (error) {
      await miniflare.dispose().catch(() => {})
      throw error
    } finally {
      unsubscribe('child_process', onChild)
    }
  })
}
