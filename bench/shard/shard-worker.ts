// A `Shard` inside workerd, through its public API. Each vector is a document whose id is its label.
import kernelModule from '../../dist/wasm/shard.wasm'
import { quantize, Shard, ShardKernel } from '../../shared/shard/index.ts'
import { BENCH_MODEL, commandWorker, K, readVectors, type SearchRun, timed } from './engine.ts'
import type { Maintenance, ShardSearch, Upserts } from './shard-engine.ts'

const kernel = new ShardKernel(kernelModule)
let shard = Shard.create(kernel, BENCH_MODEL)
let vectors: Float32Array[] = []
let queries: Float32Array[] = []
let parts: Uint8Array[] = []

export default commandWorker({
  async '/vectors'(request) {
    vectors = await readVectors(request)
  },

  async '/queries'(request) {
    queries = await readVectors(request)
  },

  async '/upsert'(request) {
    const { labels, metadata, texts }: Upserts = await request.json()
    return timed(() => {
      for (const [index, vector] of vectors.entries()) {
        const chunks = [{ vector: quantize(vector), text: texts?.[index] ?? '' }]
        shard.upsert({ id: String(labels[index]), metadata: metadata?.[index], chunks })
      }
    })
  },

  async '/delete'(request) {
    for (const label of await request.json()) shard.delete(String(label))
  },

  '/maintain'(): Maintenance {
    const slicesMs: number[] = []
    for (let more = true; more; ) {
      const startMs = performance.now()
      more = shard.maintain()
      slicesMs.push(performance.now() - startMs)
    }
    return { slicesMs }
  },

  async '/search'(request): Promise<SearchRun> {
    const { filter, depth = K, ...effort }: ShardSearch = await request.json()
    const startMs = performance.now()
    const results = queries.map((vector) => shard.search({ vector, filter, depth }, effort).vector)
    const elapsedMs = performance.now() - startMs
    return { elapsedMs, labels: results.map((hits) => hits.slice(0, K).map((hit) => Number(hit.documentId))) }
  },

  '/unload'() {
    parts = [...shard.serialize()]
    shard.dispose()
    kernel.trim(0)
  },

  async '/load'() {
    const startMs = performance.now()
    shard = await Shard.load(kernel, parts.splice(0), BENCH_MODEL)
    return performance.now() - startMs
  },

  '/serialize': () => new Response(new Blob([...shard.serialize()])),

  '/bytes': () => shard.bytes,
})
