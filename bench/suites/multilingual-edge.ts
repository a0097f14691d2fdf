// A live edge with the multilingual embedder and 50,000 chunks: its memory, and its time for a query.
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { MULTILINGUAL_EMBEDDER } from '../../node/models/presets.ts'
import { assert } from '../../shared/base/errors.ts'
import { prepareCorpus, TENANT } from '../../test/harness/corpus/corpus.ts'
import { readTexts } from '../../test/harness/corpus/rows.ts'
import { withPlainEdge } from '../../test/harness/plain-edge.ts'
import { untilIdle } from '../../test/harness/processes.ts'
import { startTestStack, temporaryFolder } from '../../test/harness/stack.ts'
import type { BenchOptions } from '../main.ts'
import { edgeMemoryDuring } from '../replication/isolate-memory.ts'
import { LATENCY_HEADS, latencyCells } from '../replication/latencies.ts'
import { mebibytes, printTable } from '../shard/report.ts'

const REGION = 'eu'
const LANGUAGES = ['de', 'ru', 'ar', 'zh']
const BATCH_DOCUMENTS = 100
/** Each is a search that waits up to a minute for the last write. */
const WAITS_MAX = 20

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const asked = LANGUAGES.map((code) => readTexts(join(collections, 'xquad', code, 'queries.jsonl.gz'), 1000))
  const questions = (await Promise.all(asked)).flat().filter((_, at) => at % (quick ? 200 : 10) === 0)
  const folder = temporaryFolder()
  const caches = { documents: join(folder, 'vectors'), spare: join(folder, 'spare') }
  const corpus = await prepareCorpus(collections, caches, MULTILINGUAL_EMBEDDER)
  const documents = corpus.documents[TENANT].slice(0, quick ? 100 : undefined)
  const stack = await startTestStack({
    regions: [REGION],
    model: MULTILINGUAL_EMBEDDER,
    vectorCache: caches.documents,
  })
  try {
    const tenant = await stack.tenant(TENANT)
    for (let at = 0; at < documents.length; at += BATCH_DOCUMENTS)
      await tenant.write(...documents.slice(at, at + BATCH_DOCUMENTS))
    for (let wait = 0; (await tenant.search({ query: 'last' })).status !== 200; wait++)
      assert(wait < WAITS_MAX, 'the edge catches up')
    await untilIdle([process.pid])
    await stack.edges[REGION].stop()

    async function round(queries = questions): Promise<number[]> {
      const times = []
      for (const query of queries) {
        const { body } = await tenant.search({ query, cache: false, writeToken: undefined })
        assert(body.candidates?.length > 0 && body.metrics.degraded.length === 0, 'a search is whole')
        times.push(body.metrics.stagesMs.total)
      }
      return times
    }
    const { peak, settled } = await edgeMemoryDuring(stack, REGION, round)
    const [first, cold, warm] = await withPlainEdge(stack, REGION, async () => [
      await round(['erste Frage']),
      await round(),
      await round(),
    ])
    printTable(
      ['MiB, with the model', 'Peak', 'After a collection'],
      [['', ...[peak, settled].map(({ heapBytes, wasmBytes }) => mebibytes(heapBytes + wasmBytes))]],
    )
    printTable(
      ['', ...LATENCY_HEADS],
      [
        ['First search of a new process', ...latencyCells(first)],
        ['A question not seen before', ...latencyCells(cold)],
        ['The same, with its tokens in memory', ...latencyCells(warm)],
      ],
    )
  } finally {
    await stack.close()
    rmSync(folder, { recursive: true })
  }
}
