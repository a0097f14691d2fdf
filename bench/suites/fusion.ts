// nDCG@10 of each leg, and of three ways to fuse them, on the samples that chose the defaults and on the others.
import { join } from 'node:path'
import { openEmbedder } from '../../node/models/pool.ts'
import { DEFAULT_EMBEDDER, prepareModel } from '../../node/models/prepare.ts'
import { userCachePath } from '../../node/system/user-cache.ts'
import { type JudgedQuery, readCollection } from '../../ops/eval/collection.ts'
import { FirstStage } from '../../ops/eval/first-stage.ts'
import { ndcg } from '../../ops/eval/measures.ts'
import { type SliceOptions, sliceCollection } from '../../ops/eval/slice.ts'
import { CANDIDATES_WANTED } from '../../shared/answer/passages.ts'
import { fuse, toShardQuery } from '../../shared/shard/fusion.ts'
import type { LegHit, ShardHits } from '../../shared/shard/query.ts'
import type { BenchOptions } from '../main.ts'

interface Sample extends SliceOptions {
  name: string
  folder: string
  split: string
  /** Whether the keyword leg is misled. It stands in for a collection on which words are the weaker sign. */
  garbled?: boolean
}

const SQUAD = { folder: 'squad-dev', split: 'test', limit: 1000 }
const SAMPLES: Sample[] = [
  { name: 'SciFact train', folder: 'scifact', split: 'train' },
  { name: 'SciFact test', folder: 'scifact', split: 'test' },
  { name: 'SQuAD tuning', ...SQUAD, offset: 5 },
  { name: 'SQuAD report', ...SQUAD },
  { name: 'SQuAD garbled', ...SQUAD, garbled: true },
]

const topK = CANDIDATES_WANTED
const METHODS: Record<string, (hits: ShardHits) => LegHit[]> = {
  'Vector only': ({ vector }) => vector,
  'Keyword only': ({ keyword }) => keyword,
  'Reciprocal rank, k = 60': (hits) => sumOfLegs(hits, (_, rank) => 1 / (61 + rank)),
  'Reciprocal rank, k = 2': (hits) => sumOfLegs(hits, (_, rank) => 1 / (3 + rank)),
  'Min-max scores, equal weights': (hits) => sumOfLegs(hits, minMax),
  Nearside: (hits) => fuse([hits], { topK }),
}

function minMax(leg: LegHit[], rank: number): number {
  const floor = leg[leg.length - 1].score
  return leg[0].score === floor ? 1 : (leg[rank].score - floor) / (leg[0].score - floor)
}

function sumOfLegs(hits: ShardHits, worth: (leg: LegHit[], rank: number) => number): LegHit[] {
  const sums = new Map<string, LegHit>()
  for (const leg of [hits.keyword, hits.vector]) {
    for (const [rank, hit] of leg.entries()) {
      const key = `${hit.chunk}#${hit.documentId}`
      sums.set(key, { ...hit, score: (sums.get(key)?.score ?? 0) + worth(leg, rank) })
    }
  }
  return [...sums.values()].sort((a, b) => b.score - a.score)
}

/** Every other word gives way to one from an unrelated query. */
function garble(queries: readonly JudgedQuery[], index: number): string {
  const others = queries[(index + (queries.length >> 1)) % queries.length].text.split(' ')
  const words = queries[index].text.split(' ')
  return words.map((word, at) => (at % 2 ? others[at % others.length] : word)).join(' ')
}

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const model = await prepareModel(DEFAULT_EMBEDDER)
  const embedder = await openEmbedder(model, { vectorCache: userCachePath('vectors') })
  const stages = new Map<string, FirstStage>()
  const rows = Object.entries(METHODS).map(([name, method]) => ({ method, cells: [name] }))
  try {
    for (const sample of SAMPLES) {
      const whole = await readCollection(join(collections, sample.folder), sample.split)
      const slice = quick ? { limit: 10, documents: 20 } : sample
      const { documents, queries } = sliceCollection(whole, slice)
      const stage =
        stages.get(sample.folder) ?? (await FirstStage.build(documents, embedder, { vectors: true }))
      if (!quick) stages.set(sample.folder, stage)

      const texts = queries.map((query) => query.text)
      const found = (await embedder.embed(texts, 'query')).map(({ vector }, index) => {
        const text = sample.garbled ? garble(queries, index) : texts[index]
        return stage.shard.search(toShardQuery({ vector, text, topK }))
      })
      for (const { method, cells } of rows) {
        const total = found.reduce((sum, hits, index) => {
          const ranking = [...new Set(method(hits).map((hit) => hit.documentId))]
          return sum + ndcg(ranking, queries[index].judgements, 10)
        }, 0)
        cells.push((total / queries.length).toFixed(3))
      }
    }
  } finally {
    await embedder.close()
  }
  console.log(
    `| nDCG@10 | ${SAMPLES.map(({ name }) => name).join(' | ')} |\n|---|${'--:|'.repeat(SAMPLES.length)}`,
  )
  for (const { cells } of rows) console.log(`| ${cells.join(' | ')} |`)
}
