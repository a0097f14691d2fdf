// Hybrid search beside Orama, each in its own workerd, and the size of the keyword index.
import { fileURLToPath } from 'node:url'
import { KeywordIndex } from '../../shared/shard/keyword/keyword-index.ts'
import { loadWikiVectors, type WikiVectors } from '../../test/harness/corpus/wiki-vectors.ts'
import { startWorkerd, type Workerd } from '../../test/harness/inference/workerd.ts'
import { type ItemBatch, type SearchBatch, TOP_K, type Workload } from '../hybrid/engine.ts'
import type { BenchOptions } from '../main.ts'

const WORKLOADS: Record<string, Workload> = {
  Hybrid: { mode: 'hybrid' },
  'Hybrid, filter matching 5%': { mode: 'hybrid', shelf: 3 },
  'Keyword only': { mode: 'keyword' },
}
const ENGINES = ['nearside', 'orama']
const LOAD_BATCH = 1000
const SEARCH_BATCH = 25
const ROUNDS = 2

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const wiki = await loadWikiVectors(collections, {
    passages: quick ? 2000 : 50_000,
    questions: quick ? 25 : 50,
  })
  const workers: Workerd[] = []
  try {
    for (const name of ENGINES) {
      workers.push(await startWorkerd(fileURLToPath(new URL(`../hybrid/${name}-worker.ts`, import.meta.url))))
    }
    for (const worker of workers) await load(worker, wiki)

    console.log(
      `${wiki.texts.length} passages, ${wiki.questions.length} questions, top ${TOP_K}, in workerd.\n`,
    )
    console.log(
      '| Search | Nearside, queries/s | Orama, queries/s | Ratio | Mean hits |\n|---|--:|--:|--:|--:|',
    )
    for (const [name, workload] of Object.entries(WORKLOADS)) {
      const [ours, theirs] = await race(workers, workload, wiki.questions.length)
      const rates = [ours.perSecond.toFixed(0), theirs.perSecond.toFixed(1)]
      const ratio = `${(ours.perSecond / theirs.perSecond).toFixed(0)}×`
      console.log(`| ${[name, ...rates, ratio, `${ours.meanHits} / ${theirs.meanHits}`].join(' | ')} |`)
    }
  } finally {
    await Promise.all(workers.map((worker) => worker.close()))
  }
  reportKeywordIndex(wiki.texts)
}

function pack(texts: string[], vectors: Float32Array[]): ItemBatch {
  const bytes = vectors.map((vector) => new Uint8Array(vector.buffer, vector.byteOffset, vector.byteLength))
  return { texts, vectorsBase64: Buffer.concat(bytes).toString('base64') }
}

async function load(worker: Workerd, { texts, vectors, questions, queries }: WikiVectors): Promise<void> {
  for (let start = 0; start < texts.length; start += LOAD_BATCH) {
    const end = start + LOAD_BATCH
    await worker.call('/passages', pack(texts.slice(start, end), vectors.slice(start, end)))
  }
  await worker.call('/questions', pack(questions, queries))
}

/** The engines take turns at each batch of questions, and each batch counts at its best round. */
async function race(
  workers: Workerd[],
  workload: Workload,
  questionCount: number,
): Promise<Array<{ perSecond: number; meanHits: number }>> {
  const totals = workers.map(() => ({ ms: 0, hits: 0 }))
  for (let first = 0; first < questionCount; first += SEARCH_BATCH) {
    for (const [index, worker] of workers.entries()) {
      let best = { ms: Infinity, hits: 0 }
      for (let round = 0; round < ROUNDS; round++) {
        const startedAtMs = performance.now()
        const hits = await worker.call<number>('/search', {
          workload,
          first,
          count: SEARCH_BATCH,
        } satisfies SearchBatch)
        best = { ms: Math.min(best.ms, performance.now() - startedAtMs), hits }
      }
      totals[index].ms += best.ms
      totals[index].hits += best.hits
    }
  }
  return totals.map(({ ms, hits }) => ({
    perSecond: (1000 * questionCount) / ms,
    meanHits: hits / questionCount,
  }))
}

function reportKeywordIndex(texts: string[]): void {
  const index = new KeywordIndex()
  let peakBytes = 0
  const buildStartedAtMs = performance.now()
  for (const [slot, text] of texts.entries()) {
    index.add(slot, text)
    peakBytes = Math.max(peakBytes, index.bytes)
  }
  while (index.maintain()) peakBytes = Math.max(peakBytes, index.bytes)
  const perSecond = (1000 * texts.length) / (performance.now() - buildStartedAtMs)

  const pieces = [...index.serialize()]
  const loadStartedAtMs = performance.now()
  const loaded = new KeywordIndex()
  for (const piece of pieces) loaded.restore(piece)
  const loadMs = performance.now() - loadStartedAtMs

  const megabytes = [index.bytes, peakBytes].map((bytes) => (bytes / 1e6).toFixed(1))
  console.log(
    '\n| Keyword index, in Node | MB | Peak MB | Passages added/s | Load ms |\n|---|--:|--:|--:|--:|',
  )
  console.log(
    `| ${[`${texts.length} passages`, ...megabytes, perSecond.toFixed(0), loadMs.toFixed(0)].join(' | ')} |`,
  )
}
