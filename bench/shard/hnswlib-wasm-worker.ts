// hnswlib-wasm inside workerd. It is built for browsers and compiles code as it loads, which a Worker may
// do only during startup, and only synchronously.
import createLibrary from '../../node_modules/hnswlib-wasm/dist/hnswlib-317962d7.js'
import { commandWorker, DIMENSION, K, PEER_EF_CONSTRUCTION, PEER_M, readVectors, timed } from './engine.ts'

Object.assign(globalThis, { window: globalThis })
WebAssembly.instantiate = async (bytes, imports) => {
  const module = new WebAssembly.Module(bytes)
  return { module, instance: new WebAssembly.Instance(module, imports) }
}
// Timers are refused during startup, and it sets one only to report a slow load.
const { setInterval } = globalThis
Object.assign(globalThis, { setInterval: undefined })
const library = await createLibrary()
Object.assign(globalThis, { setInterval })

// The vectors have unit length, so the inner product spares it the cost of normalizing them.
const index = new library.HierarchicalNSW('ip', DIMENSION, '')
let queries: Float32Array[] = []

export default commandWorker({
  async '/create'(request) {
    index.initIndex(await request.json(), PEER_M, PEER_EF_CONSTRUCTION, 100)
  },

  async '/insert'(request) {
    const vectors = await readVectors(request)
    return timed(() => {
      for (const vector of vectors) index.addPoint(vector, index.getCurrentCount(), false)
    })
  },

  async '/queries'(request) {
    queries = await readVectors(request)
  },

  async '/search'(request) {
    index.setEfSearch((await request.json()).efSearch)
    const startMs = performance.now()
    const labels = queries.map((query) => index.searchKnn(query, K, undefined).neighbors)
    return { elapsedMs: performance.now() - startMs, labels }
  },

  '/bytes': () => library.HEAPU8.length,
})
