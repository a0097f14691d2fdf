// The live edge's memory and start-up, with one large tenant and with many small ones.
import { cpSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import pLimit from 'p-limit'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { assert } from '../../shared/base/errors.ts'
import { TENANT } from '../../test/harness/corpus/corpus.ts'
import { loadedFolder, partsOf } from '../../test/harness/corpus/loaded-folder.ts'
import { readTexts } from '../../test/harness/corpus/rows.ts'
import { withPlainEdge } from '../../test/harness/plain-edge.ts'
import { startTestStack, type TestStack, temporaryFolder } from '../../test/harness/stack.ts'
import type { BenchOptions } from '../main.ts'
import { edgeMemoryDuring } from '../replication/isolate-memory.ts'
import { LATENCY_HEADS, latencyCells } from '../replication/latencies.ts'
import { mebibytes, printTable } from '../shard/report.ts'
import { timeMs } from '../support/timing.ts'

const REGION = 'eu'
const STARTS = 5
const SEARCHES = 500
const SMALL_CHUNKS = 20
const CLIENTS = 4

type Tenant = Awaited<ReturnType<TestStack['tenant']>>

async function search(tenant: Tenant, query: string): Promise<void> {
  const { status, body } = await tenant.search({ query })
  assert(status === 200 && body.candidates.length > 0, `a search finds something (${body.detail})`)
}

async function memoryRow(stack: TestStack, label: string, work: () => Promise<unknown>): Promise<string[]> {
  const { peak, settled } = await edgeMemoryDuring(stack, REGION, work)
  const cells = [peak, settled].map(
    ({ heapBytes, wasmBytes }) => `${mebibytes(heapBytes + wasmBytes)} (${mebibytes(wasmBytes)})`,
  )
  return [label, ...cells]
}

function forgetLocalCopies(stack: TestStack): void {
  rmSync(stack.data.path('edges'), { recursive: true })
}

async function measureLarge(stack: TestStack, questions: string[]) {
  const tenant = await stack.tenant(TENANT)
  const firstSearchMs = (): Promise<number> =>
    withPlainEdge(stack, REGION, () => timeMs(() => search(tenant, questions[0])))
  const searchMany = async (): Promise<void> => {
    for (const question of questions) await search(tenant, question)
  }
  const localMs = []
  for (let start = 0; start < STARTS; start++) localMs.push(await firstSearchMs())
  const memory = [await memoryRow(stack, '50,000 chunks, from the local copy', searchMany)]
  forgetLocalCopies(stack)
  const snapshotMs = await firstSearchMs()
  forgetLocalCopies(stack)
  memory.push(await memoryRow(stack, '50,000 chunks, from a snapshot', searchMany))
  const times = [
    ['First search of a new process, from the local copy', ...latencyCells(localMs)],
    ['First search of a new edge, from a snapshot', ...latencyCells([snapshotMs])],
  ]
  return { memory, times }
}

async function measureSmall(stack: TestStack, count: number, passages: string[], questions: string[]) {
  const tenants = await Promise.all(Array.from({ length: count }, (_, at) => stack.tenant(`small-${at}`)))
  const changes = passages.map((text, at) => ({ op: 'upsert', id: `${at}`, text }))
  const forEach = <Result>(work: (tenant: Tenant, at: number) => Promise<Result>) =>
    pLimit(CLIENTS).map(tenants, work)
  const round = () => forEach((tenant, at) => timeMs(() => search(tenant, questions[at % questions.length])))
  await forEach((tenant) => tenant.write(...changes))
  const large = await stack.tenant(TENANT)
  const twice = () => round().then(round)
  const memory = [
    await memoryRow(stack, `${count} tenants of ${SMALL_CHUNKS} chunks`, twice),
    await memoryRow(stack, 'The large tenant and all the small ones', () =>
      search(large, questions[0]).then(twice),
    ),
  ]
  const [first, second] = await withPlainEdge(stack, REGION, async () => [await round(), await round()])
  const times = [
    [`A small tenant's first search, ${CLIENTS} at a time`, ...latencyCells(first)],
    [`Its second, after the ${count - 1} others`, ...latencyCells(second)],
  ]
  return { memory, times }
}

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const textsOf = (file: string, count: number) => readTexts(join(collections, 'wiki-75k', file), count)
  const questions = await textsOf('queries.jsonl', quick ? 20 : SEARCHES)
  const folder = temporaryFolder()
  cpSync(partsOf(await loadedFolder(collections, false)).data, join(folder, 'data'), { recursive: true })
  const data = new DataFolder(join(folder, 'data'))
  const stack = await startTestStack({
    data,
    regions: [REGION],
    vectorCache: join(folder, 'vectors'),
  })
  try {
    await stack.edges[REGION].stop()
    const large = await measureLarge(stack, questions)
    const small = await measureSmall(
      stack,
      quick ? 20 : 500,
      await textsOf('corpus.jsonl.gz', SMALL_CHUNKS),
      questions,
    )
    printTable(
      ['With the model, MiB (of which WASM)', 'Peak', 'After a collection'],
      [...large.memory, ...small.memory],
    )
    printTable(['', ...LATENCY_HEADS], [...large.times, ...small.times])
  } finally {
    await stack.close()
    rmSync(folder, { recursive: true })
  }
}
