// One shard grown to 500,000 chunks, searched with the default effort on the way.

import { loadWikiVectors } from '../../test/harness/corpus/wiki-vectors.ts'
import type { BenchOptions } from '../main.ts'
import { K } from '../shard/engine.ts'
import { raceQueries } from '../shard/race.ts'
import { exactNeighbours, recallOf } from '../shard/recall.ts'
import { mebibytes, printTable } from '../shard/report.ts'
import { ShardEngine } from '../shard/shard-engine.ts'
import { blendsOf } from '../support/blends.ts'

const SIZE_FACTORS = [1, 3, 10]
const QUESTIONS = 100

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const wiki = await loadWikiVectors(collections, { passages: quick ? 2000 : 50_000, questions: QUESTIONS })
  const vectors: Float32Array[] = []
  const draw = blendsOf(wiki.vectors)
  const shard = await ShardEngine.start()
  try {
    await shard.setQueries(wiki.queries)
    const rows = []
    for (const size of SIZE_FACTORS.map((factor) => factor * wiki.vectors.length)) {
      const first = vectors.length
      while (vectors.length < size) vectors.push(draw().vector)
      const insertMs = await shard.insert(first, vectors.slice(first))
      const truth = exactNeighbours(vectors, wiki.queries)
      const searches = [K, 100].map((depth) => () => shard.search({ depth }))
      const rates = await raceQueries(searches, 3)
      const cells = []
      for (const [index, search] of searches.entries()) {
        cells.push(
          `${recallOf((await search()).labels, truth).toFixed(3)}, ${(1000 / rates[index]).toFixed(2)}`,
        )
      }
      const bytes = await shard.bytes()
      rows.push([
        size,
        ...cells,
        (1000 * (size - first)) / insertMs,
        mebibytes(bytes),
        bytes / size,
        await shard.reload(),
      ])
      console.error(`${size} chunks: recall and ms were ${cells.join(' and ')}.`)
    }
    const searchHeads = [K, 100].map((depth) => `${depth} hits: recall@${K}, ms`)
    printTable(['Chunks', ...searchHeads, 'Inserts/s', 'MiB', 'Bytes each', 'Load, ms'], rows)
  } finally {
    await shard.close()
  }
}
