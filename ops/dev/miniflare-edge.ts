import type { MiniflareOptions } from 'miniflare'
import { type Address, httpUrl } from '../../node/server/http-server.ts'
import { tierLogger } from '../../node/server/logger.ts'
import { removeCutDatabases, removeOnReportedDamage } from '../workerd/edge-storage.ts'
import {
  COMPATIBILITY_DATE,
  COMPATIBILITY_FLAGS,
  OBJECT_CLASSES,
  type WorkerBundle,
} from '../workerd/edge-worker.ts'
import { type RunningMiniflare, startMiniflare } from './miniflare.ts'

export interface MiniflareEdgeOptions {
  bundle: WorkerBundle
  variables: Record<string, string>
  assetsDir: string
  storageDir: string
  address: Address
}

/** `stop` is safe at any moment: a replica commits each change with its position. */
export interface MiniflareEdge extends Omit<RunningMiniflare, 'miniflare'> {
  url: string
  variables: Record<string, string>
}

export async function startMiniflareEdge(options: MiniflareEdgeOptions): Promise<MiniflareEdge> {
  const { bundle, variables, assetsDir, storageDir, address } = options
  const runtime: MiniflareOptions = {
    // Stored objects are found by this name.
    name: 'nearside-edge',
    host: address.host,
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
  }
  const log = tierLogger('warn', { tier: 'edge' })
  removeCutDatabases(storageDir, log)
  const { miniflare, ...running } = await startMiniflare(runtime, removeOnReportedDamage(storageDir, log))
  const { port } = await miniflare.unsafeGetDirectURL()
  return {
    ...running,
    variables,
    url: httpUrl({ host: address.host, port: Number(port) }),
  }
}
