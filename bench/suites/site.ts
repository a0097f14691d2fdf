// A built site under `nearside preview`: its size, its cold start, and searches that must fetch their text.
import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { DEFAULT_EMBEDDER, type PreparedModel, prepareModel } from '../../node/models/prepare.ts'
import { loadShardKernel } from '../../node/shard-kernel.ts'
import { OutputFolder } from '../../ops/deploying/output-folder.ts'
import { writeSite } from '../../ops/site/build-site.ts'
import { startPreview } from '../../ops/site/preview.ts'
import { NearsideClient } from '../../shared/client/client.ts'
import { Shard } from '../../shared/shard/shard.ts'
import { quantize } from '../../shared/shard/sq8.ts'
import { loadWikiVectors, type WikiVectors } from '../../test/harness/corpus/wiki-vectors.ts'
import type { BenchOptions } from '../main.ts'

const CHUNKS_PER_DOCUMENT = 5
const COLD_STARTS = 3
const MIB = 2 ** 20

const quantile = (values: number[], share: number): number =>
  values.toSorted((a, b) => a - b)[Math.floor(share * values.length)]

async function build(folder: string, model: PreparedModel, wiki: WikiVectors, size: number): Promise<void> {
  const shard = Shard.create(loadShardKernel(), model.identity)
  const documents = []
  for (let first = 0; first < size; first += CHUNKS_PER_DOCUMENT) {
    const id = `articles/${first}.md`
    const texts = wiki.texts.slice(first, first + CHUNKS_PER_DOCUMENT)
    shard.upsert({
      id,
      chunks: texts.map((text, at) => ({ text, vector: quantize(wiki.vectors[first + at]) })),
    })
    const chunks = texts.map((text) => ({ text, headings: [] }))
    documents.push({ id, fields: { version: null, url: id, metadata: {} }, chunks })
  }
  while (shard.maintain());
  const output = new OutputFolder(folder, 'site')
  await output.create()
  await writeSite(output, { tenant: 'demo', shard, documents }, model, {
    region: 'global',
    model: model.identity.fingerprint,
    public: { tenant: 'demo', searchesPerMinute: 100_000 },
    openMetrics: true,
    logLevel: 'error',
  })
}

/** The first search is the cold one. */
async function serve(
  folder: string,
  questions: string[],
): Promise<{ timesMs: number[]; memoryBytes: number }> {
  const { url, close } = await startPreview(folder, 0)
  try {
    const client = new NearsideClient({ edgeUrl: url, retries: 0 })
    const timesMs: number[] = []
    for (const query of questions) {
      const startedAtMs = performance.now()
      const { candidates, metrics } = await client.search({ query, budgetMs: 60_000 })
      timesMs.push(performance.now() - startedAtMs)
      if (candidates.length < 10 || metrics.degraded.length > 0)
        throw new Error(`"${query}" was not served whole.`)
    }
    const metrics = await (await fetch(`${url}/metrics`)).text()
    return { timesMs, memoryBytes: Number(/^\w+_memory_bytes (\d+)/m.exec(metrics)?.[1]) }
  } finally {
    await close()
  }
}

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const sizes = quick ? [1000] : [1000, 50_000]
  const wiki = await loadWikiVectors(collections, { passages: sizes.at(-1), questions: quick ? 20 : 200 })
  const model = await prepareModel(DEFAULT_EMBEDDER)
  console.log('| Chunks | Files | Assets, MiB | Memory, MiB | First search, ms | Search p50 / p95, ms |')
  console.log('|--:|--:|--:|--:|--:|--:|')
  for (const size of sizes) {
    const folder = mkdtempSync(join(tmpdir(), 'nearside-bench-'))
    try {
      await build(folder, model, wiki, size)
      const files = readdirSync(join(folder, 'assets'), { recursive: true, encoding: 'utf8' })
        .map((name) => statSync(join(folder, 'assets', name)))
        .filter((stats) => stats.isFile())
      const { timesMs, memoryBytes } = await serve(folder, wiki.questions)
      const coldMs = timesMs.splice(0, 1)
      while (coldMs.length < COLD_STARTS)
        coldMs.push(...(await serve(folder, wiki.questions.slice(0, 1))).timesMs)
      const figures = [
        files.reduce((total, stats) => total + stats.size, 0) / MIB,
        memoryBytes / MIB,
        quantile(coldMs, 0.5),
      ]
      const warm = [0.5, 0.95].map((share) => quantile(timesMs, share).toFixed(0)).join(' / ')
      const counts = [size, files.length].map((count) => count.toLocaleString('en'))
      console.log(`| ${[...counts, ...figures.map((figure) => figure.toFixed(0)), warm].join(' | ')} |`)
    } finally {
      rmSync(folder, { recursive: true })
    }
  }
}
