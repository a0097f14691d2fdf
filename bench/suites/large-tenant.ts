// One tenant of 50,000 chunks and one of 500,000, written to ingest and searched at a self-hosted edge.
import { rmSync } from 'node:fs'
import { DEFAULT_EMBEDDER, prepareModel } from '../../node/models/prepare.ts'
import { VectorCache } from '../../node/models/vector-cache.ts'
import { assert } from '../../shared/base/errors.ts'
import { searchableText } from '../../shared/wire/chunk.ts'
import { loadWikiVectors, type WikiVectors } from '../../test/harness/corpus/wiki-vectors.ts'
import { startPlainEdge, withPlainEdge } from '../../test/harness/plain-edge.ts'
import { untilIdle } from '../../test/harness/processes.ts'
import { startTestStack, type TestStack, temporaryFolder } from '../../test/harness/stack.ts'
import type { BenchOptions } from '../main.ts'
import { edgeMemoryDuring } from '../replication/isolate-memory.ts'
import { latencyCells } from '../replication/latencies.ts'
import { K } from '../shard/engine.ts'
import { exactNeighbours, recallOf } from '../shard/recall.ts'
import { mebibytes, printTable } from '../shard/report.ts'
import { blendsOf } from '../support/blends.ts'
import { timeMs } from '../support/timing.ts'

const REGION = 'eu'
const TENANT = 'large'
const SHARD_COUNTS = [1, 10]
const QUESTIONS = 200
const CHUNK_WORDS = 20
const DOCUMENT_CHUNKS = 50
const BATCH_DOCUMENTS = 40
const EDGE_BYTES_MAX = 2 ** 30
const IDLE_AFTER_MS = 3_600_000
const STARTS = 3
/** Each is a search that waits up to a minute for the last write. */
const WAITS_MAX = 60

type Tenant = Awaited<ReturnType<TestStack['tenant']>>

/** A document's id is the number of its first chunk. Ingest will find every vector in `cacheFolder`. */
async function makeCorpus(wiki: WikiVectors, size: number, cacheFolder: string) {
  const cache = new VectorCache(cacheFolder, await prepareModel(DEFAULT_EMBEDDER))
  const draw = blendsOf(wiki.vectors)
  const vectors: Float32Array[] = []
  const section = (): string => {
    const { vector, main } = draw()
    const heading = `Part ${vectors.push(vector)}`
    const text = (wiki.texts[main].match(/\p{L}+/gu) ?? ['none']).slice(0, CHUNK_WORDS).join(' ')
    const embedding = { vector, tokens: 0, truncated: false }
    cache.put(searchableText(undefined, { headings: [heading], text }), 'passage', embedding)
    return `## ${heading}\n\n${text}\n\n`
  }
  const documents = Array.from({ length: size / DOCUMENT_CHUNKS }, (_, at) => ({
    op: 'upsert',
    id: `${at * DOCUMENT_CHUNKS}`,
    format: 'markdown',
    text: Array.from({ length: DOCUMENT_CHUNKS }, section).join(''),
  }))
  cache.close()
  return { documents, truth: exactNeighbours(vectors, wiki.queries) }
}

/** The edge follows from the first write, so it builds its own graphs while ingest builds the snapshots'. */
async function writeAll(tenant: Tenant, documents: object[]): Promise<void> {
  for (let at = 0; at < documents.length; at += BATCH_DOCUMENTS) {
    const { results, detail } = await tenant.write(...documents.slice(at, at + BATCH_DOCUMENTS))
    const rejection = results?.find(({ error }) => error !== undefined)?.error
    assert(results && !rejection, `ingest takes the corpus (${detail ?? rejection?.detail})`)
    if (at === 0) await tenant.find('first')
  }
  for (let wait = 0; (await tenant.search({ query: 'last' })).status !== 200; wait++) {
    assert(wait < WAITS_MAX, 'the edge catches up')
  }
}

async function searchAll(tenant: Tenant, questions: string[], mode: string) {
  const labels: number[][] = []
  const searchMs: number[] = []
  // Waits for every shard to load, and to confirm its place in the log.
  await tenant.find('first', { maxStalenessMs: 0 })
  for (const query of questions) {
    const request = { query, mode, topK: K, maxPerDocument: K, cache: false, writeToken: undefined }
    const { status, body } = await tenant.search(request)
    const fault = status === 200 ? body.metrics.degraded[0]?.reason : body.detail
    assert(fault === undefined, `a search is whole (${fault})`)
    labels.push(body.candidates.map(({ id }) => id.split('#').reduce((sum, part) => sum + Number(part), 0)))
    searchMs.push(body.metrics.stagesMs.search)
  }
  return { labels, searchMs }
}

async function measure(stack: TestStack, documents: object[], questions: string[], truth: number[][]) {
  const tenant = await stack.tenant(TENANT)
  const onEdge = <Result>(work: () => Promise<Result>) => withPlainEdge(stack, REGION, work)
  const writing = await startPlainEdge(stack, REGION)
  const writeMs = await timeMs(() => writeAll(tenant, documents))
    // The last snapshots and checkpoints follow, and nothing else should run while searches are timed.
    .finally(() => untilIdle([process.pid, writing.pid]))
    .finally(writing.stop)
  const { peak, settled } = await edgeMemoryDuring(stack, REGION, () =>
    searchAll(tenant, questions, 'hybrid'),
  )
  const [byVector, hybrid] = await onEdge(async () => [
    await searchAll(tenant, questions, 'vector'),
    await searchAll(tenant, questions, 'hybrid'),
  ])
  const startMs = []
  for (let start = 0; start < STARTS; start++)
    startMs.push(await onEdge(() => timeMs(() => tenant.find('a'))))
  const [, p50, p99] = latencyCells(hybrid.searchMs)
  return {
    [`Recall@${K}`]: recallOf(byVector.labels, truth).toFixed(3),
    'From the first write until all is searchable, s': (writeMs / 1000).toFixed(1),
    'The search stage of a hybrid query, p50 and p99 ms': `${p50}, ${p99}`,
    'First search of a new process, ms': latencyCells(startMs)[1],
    'Peak MiB, with the model': mebibytes(peak.heapBytes + peak.wasmBytes),
    'MiB after a collection': mebibytes(settled.heapBytes + settled.wasmBytes),
  }
}

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const wiki = await loadWikiVectors(collections, { passages: quick ? 1000 : 50_000, questions: QUESTIONS })
  const heads: string[] = []
  const columns: Array<Record<string, string | number>> = []
  for (const shards of SHARD_COUNTS) {
    const size = shards * wiki.vectors.length
    const vectorCache = temporaryFolder()
    const { documents, truth } = await makeCorpus(wiki, size, vectorCache)
    const stack = await startTestStack({
      regions: [REGION],
      vectorCache,
      // Not pinned: an alarm would load the shards before their memory is watched.
      replica: { idleAfterMs: IDLE_AFTER_MS, memoryBytesMax: EDGE_BYTES_MAX },
    })
    try {
      await stack.edges[REGION].stop()
      const { status } = await (await stack.tenant(TENANT)).admin('PUT', { shards })
      assert(status === 200, 'the tenant is given its shards')
      columns.push(await measure(stack, documents, wiki.questions, truth))
      heads.push(`${size.toLocaleString('en')} chunks in ${shards}`)
      console.error(heads.at(-1), columns.at(-1))
    } finally {
      await stack.close()
      rmSync(vectorCache, { recursive: true })
    }
  }
  printTable(
    ['Chunks and shards', ...heads],
    Object.keys(columns[0]).map((label) => [label, ...columns.map((column) => column[label])]),
  )
}
