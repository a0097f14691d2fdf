import { seededRandom } from '../../test/harness/vectors.ts'
import { K } from './engine.ts'
import { exactNeighbours, recallOf } from './recall.ts'
import { mebibytes, printTable } from './report.ts'
import { ShardEngine } from './shard-engine.ts'

const REPLACEMENTS = 5
/** The rest wait outside the shard, so that a replacement is never a vector that it already holds. */
const HELD_SHARE = 0.4
/** A narrow beam shows damage to the graph that the default would hide. */
const NARROW = { efSearch: 32, margin: 0, strategy: 'graph' } as const

/** Deletes a tenth of a full shard, and then all but a fifth. */
export async function reportDeletes(
  shard: ShardEngine,
  vectors: Float32Array[],
  queries: Float32Array[],
): Promise<void> {
  await shard.setQueries(queries)
  const rows = []
  let kept = [...vectors.keys()]
  for (const keptTenths of [9, 2]) {
    await shard.delete(kept.filter((label) => label % 10 >= keptTenths))
    kept = kept.filter((label) => label % 10 < keptTenths)
    const truth = exactNeighbours(vectors, queries, kept)
    const recall = async () => recallOf((await shard.search({ strategy: 'graph' })).labels, truth).toFixed(3)
    const recallBefore = await recall()
    const slicesMs = (await shard.maintain()).slicesMs.sort((a, b) => a - b)
    rows.push([
      `${100 - 10 * keptTenths}%`,
      `${recallBefore} / ${await recall()}`,
      mebibytes(await shard.bytes()),
      slicesMs.length,
      [0.5, 0.99, 1].map((share) => Math.round(slicesMs[Math.ceil(share * slicesMs.length) - 1])).join(' / '),
    ])
  }
  const head = [
    `Recall@${K} before / after repair`,
    'MiB after',
    'Slices',
    'ms per slice: p50 / p99 / longest',
  ]
  printTable(['Deleted', ...head], rows)
}

/** Replaces every vector five times with no call to `maintain`, beside a fresh build of the same vectors. */
export async function reportChurn(vectors: Float32Array[], queries: Float32Array[]): Promise<void> {
  const random = seededRandom(1)
  const labels = [...Array(Math.round(HELD_SHARE * vectors.length)).keys()]
  const pool = [...vectors]
  const held = (): Float32Array[] => pool.slice(0, labels.length)
  const [churned, fresh] = [await ShardEngine.start(), await ShardEngine.start()]
  try {
    await churned.upsert(held(), { labels })
    let churnMs = 0
    for (let round = 0; round < REPLACEMENTS; round++) {
      for (const label of labels) {
        const spare = labels.length + Math.floor(random() * (pool.length - labels.length))
        ;[pool[label], pool[spare]] = [pool[spare], pool[label]]
      }
      churnMs += await churned.upsert(held(), { labels })
    }
    const freshMs = await fresh.upsert(held(), { labels })

    const truth = exactNeighbours(held(), queries)
    const describe = async (shard: ShardEngine, elapsedMs: number) => {
      await shard.setQueries(queries)
      const runs = [await shard.search({ strategy: 'graph' }), await shard.search(NARROW)]
      const recalls = runs.map((run) => recallOf(run.labels, truth).toFixed(4))
      return [...recalls, mebibytes(await shard.bytes()), (1000 * labels.length) / elapsedMs]
    }
    printTable(
      [
        `${labels.length.toLocaleString('en-US')} vectors`,
        `Recall@${K}`,
        `… with a fixed beam of ${NARROW.efSearch}`,
        'MiB',
        'Writes/s',
      ],
      [
        ['Fresh build', ...(await describe(fresh, freshMs))],
        [`Each replaced ${REPLACEMENTS} times`, ...(await describe(churned, churnMs / REPLACEMENTS))],
      ],
    )
  } finally {
    await Promise.all([churned.close(), fresh.close()])
  }
}
