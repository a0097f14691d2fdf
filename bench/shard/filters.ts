import { seededRandom } from '../../test/harness/vectors.ts'
import { K } from './engine.ts'
import { raceQueries } from './race.ts'
import { exactNeighbours, innerProduct, recallOf } from './recall.ts'
import { printTable } from './report.ts'
import type { ShardEngine } from './shard-engine.ts'

/** A chunk's rank in a shuffle, and by closeness to the first chunk. `{ $lt: n }` matches exactly n of either. */
export type FilterFields = Record<'random' | 'correlated', number>

const SHARES = [0.5, 0.05, 0.005, 0.0005]

export function filterFields(vectors: Float32Array[]): FilterFields[] {
  const random = seededRandom(1)
  const shuffled = ranksOf(vectors.map(() => random()))
  const byTopic = ranksOf(vectors.map((vector) => -innerProduct(vector, vectors[0])))
  return vectors.map((_, label) => ({ random: shuffled[label], correlated: byTopic[label] }))
}

function ranksOf(values: number[]): number[] {
  const ranks = values.map(() => 0)
  const order = [...values.keys()].sort((a, b) => values[a] - values[b])
  for (const [rank, index] of order.entries()) ranks[index] = rank
  return ranks
}

export async function reportFilters(
  shard: ShardEngine,
  {
    vectors,
    metadata,
    queries,
  }: { vectors: Float32Array[]; metadata: FilterFields[]; queries: Float32Array[] },
): Promise<void> {
  await shard.setQueries(queries)
  const rows = []
  for (const share of SHARES) {
    for (const field of ['random', 'correlated'] as const) {
      const matchCount = Math.ceil(share * vectors.length)
      const matching = [...vectors.keys()].filter((label) => metadata[label][field] < matchCount)
      const search = () => shard.search({ filter: { [field]: { $lt: matchCount } } })
      const { labels } = await search()
      const [perSecond] = await raceQueries([search], 3)
      rows.push([
        `${100 * share}%, ${field}`,
        matchCount,
        recallOf(labels, exactNeighbours(vectors, queries, matching)).toFixed(3),
        Math.min(...labels.map((found) => found.length)),
        (1000 / perSecond).toFixed(2),
      ])
    }
  }
  printTable(['Filter', 'Matches', `Recall@${K}`, 'Fewest hits', 'ms per query'], rows)
}
