import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { userCachePath } from '../../node/system/user-cache.ts'
import { startWorkerd } from '../../test/harness/inference/workerd.ts'
import { DIMENSION, type Engine, flatten, K, PEER_EF_CONSTRUCTION, PEER_M, timed } from './engine.ts'

const HNSWLIB_NODE = 'hnswlib-node@3.0.0'

export async function startHnswlibWasm(capacity: number): Promise<Engine> {
  const workerd = await startWorkerd(fileURLToPath(new URL('hnswlib-wasm-worker.ts', import.meta.url)))
  await workerd.call('/create', capacity)
  return {
    name: 'hnswlib-wasm (workerd)',
    insert: (_first, vectors) => workerd.call('/insert', flatten(vectors)),
    setQueries: (queries) => workerd.call('/queries', flatten(queries)),
    effortAt: (efSearch) => ({ efSearch }),
    search: (options) => workerd.call('/search', options),
    bytes: () => workerd.call('/bytes'),
    close: () => workerd.close(),
  }
}

/** It needs a C++ compiler, so it is no dependency of ours: it is built once, in the user's cache. */
function requireHnswlibNode() {
  const folder = userCachePath('peers', HNSWLIB_NODE)
  if (!existsSync(join(folder, 'node_modules/hnswlib-node/build/Release/addon.node'))) {
    console.error(`Building ${HNSWLIB_NODE} in ${folder}`)
    mkdirSync(folder, { recursive: true })
    writeFileSync(join(folder, 'package.json'), '{"private":true}')
    // Where Node's headers lie beside it, node-gyp need not download them.
    const prefix = dirname(dirname(process.execPath))
    const headers = existsSync(join(prefix, 'include/node/node.h')) ? { npm_config_nodedir: prefix } : {}
    execFileSync('npm', ['install', '--prefix', folder, '--no-audit', '--no-fund', HNSWLIB_NODE], {
      env: { ...process.env, ...headers },
      stdio: ['ignore', 2, 2],
    })
  }
  return createRequire(join(folder, 'package.json'))('hnswlib-node')
}

export function startHnswlibNode(capacity: number): Engine {
  const index = new (requireHnswlibNode().HierarchicalNSW)('ip', DIMENSION)
  index.initIndex(capacity, PEER_M, PEER_EF_CONSTRUCTION, 100)
  // It takes only plain arrays. They are made before the clock starts.
  let queries: number[][] = []
  return {
    name: 'hnswlib-node (native)',
    async insert(first, vectors) {
      const points = vectors.map((vector) => Array.from(vector))
      return timed(() => {
        for (const [offset, point] of points.entries()) index.addPoint(point, first + offset)
      })
    },
    async setQueries(vectors) {
      queries = vectors.map((vector) => Array.from(vector))
    },
    effortAt: (efSearch) => ({ efSearch }),
    async search({ efSearch }) {
      index.setEf(efSearch)
      const startMs = performance.now()
      const labels = queries.map((query) => index.searchKnn(query, K).neighbors)
      return { elapsedMs: performance.now() - startMs, labels }
    },
    /** Its file is a copy of its memory, without the locks and the label map. */
    async bytes() {
      const folder = mkdtempSync(join(tmpdir(), 'hnswlib-'))
      index.writeIndexSync(join(folder, 'index'))
      const { size } = statSync(join(folder, 'index'))
      rmSync(folder, { recursive: true })
      return size
    },
    async close() {},
  }
}
