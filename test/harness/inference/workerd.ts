import { join, resolve } from 'node:path'
import { build } from 'esbuild'
import { Miniflare, type WorkerOptions } from 'miniflare'
import { COMPATIBILITY_DATE } from '../../../ops/workerd/edge-worker.ts'
import { WORKER_BUNDLING } from '../../../scripts/worker-bundling.js'

export interface WorkerdOptions {
  /** Served to the Worker as `env.ASSETS`, through the same machinery as deployed static assets. */
  assets?: string
  /** Any other miniflare options, such as `bindings` or `durableObjects`. */
  worker?: Partial<WorkerOptions>
}

export interface Workerd {
  /** workerd's own socket, which skips miniflare's proxy. */
  url: URL
  /** POSTs `body` (bytes as they are, anything else as JSON) and parses the JSON reply. Throws unless 2xx. */
  call<Reply>(path: string, body?: unknown): Promise<Reply>
  close(): Promise<void>
}

/** Bundles a TypeScript Worker, `.wasm` imports included, and runs it in a fresh workerd process. */
export async function startWorkerd(entry: string, options: WorkerdOptions = {}): Promise<Workerd> {
  const root = resolve('/bundle')
  const { outputFiles } = await build({
    entryPoints: [entry],
    outfile: join(root, 'index.js'),
    write: false,
    ...WORKER_BUNDLING,
  })
  const scripts = outputFiles.filter(({ path }) => path.endsWith('.js'))
  const kernels = outputFiles.filter(({ path }) => path.endsWith('.wasm'))
  const miniflare = new Miniflare({
    cf: false,
    compatibilityDate: COMPATIBILITY_DATE,
    modulesRoot: root,
    modules: [
      ...scripts.map(({ path, text }) => ({ type: 'ESModule', path, contents: text })),
      ...kernels.map(({ path, contents }) => ({ type: 'CompiledWasm', path, contents })),
    ],
    unsafeDirectSockets: [{ host: '127.0.0.1', port: 0 }],
    ...(options.assets && {
      assets: {
        directory: options.assets,
        binding: 'ASSETS',
        routerConfig: { has_user_worker: true, invoke_user_worker_ahead_of_assets: true },
      },
    }),
    ...options.worker,
  } as ConstructorParameters<typeof Miniflare>[0])

  const url = await miniflare.unsafeGetDirectURL().catch(async (error) => {
    await miniflare.dispose().catch(() => {})
    throw error
  })
  return {
    url,
    async call<Reply>(path: string, body: unknown = {}): Promise<Reply> {
      const payload = ArrayBuffer.isView(body) ? (body as Uint8Array<ArrayBuffer>) : JSON.stringify(body)
      // workerd closes idle connections after 5 s, which races with a caller that computes between calls.
      const headers = { connection: 'close' }
      const response = await fetch(new URL(path, url), { method: 'POST', headers, body: payload })
      if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`)
      return (await response.json()) as Reply
    },
    close: () => miniflare.dispose(),
  }
}
