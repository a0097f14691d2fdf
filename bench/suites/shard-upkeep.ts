// A full shard in service: its memory, its loading, filtered searches, deletes and churn.

import { loadWikiVectors } from '../../test/harness/corpus/wiki-vectors.ts'
import type { BenchOptions } from '../main.ts'
import { reportChurn, reportDeletes } from '../shard/churn.ts'
import { filterFields, reportFilters } from '../shard/filters.ts'
import { reportFootprint } from '../shard/footprint.ts'
import { ShardEngine } from '../shard/shard-engine.ts'

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const { texts, vectors, queries } = await loadWikiVectors(
    collections,
    quick ? { passages: 2000, questions: 200 } : {},
  )
  const metadata = filterFields(vectors)
  const shard = await ShardEngine.start()
  try {
    await shard.upsert(vectors, { labels: [...vectors.keys()], metadata, texts })
    await reportFootprint(shard, vectors.length)
    await reportFilters(shard, { vectors, metadata, queries: queries.slice(0, 200) })
    await reportDeletes(shard, vectors, queries.slice(0, 200))
  } finally {
    await shard.close()
  }
  await reportChurn(vectors, queries)
}
