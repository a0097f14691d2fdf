// The shard beside hnswlib-wasm and hnswlib-node: queries at equal recall, inserts and size.

import { loadWikiVectors } from '../../test/harness/corpus/wiki-vectors.ts'
import type { BenchOptions } from '../main.ts'
import { type Engine, K } from '../shard/engine.ts'
import { startHnswlibNode, startHnswlibWasm } from '../shard/peers.ts'
import { buildInTurns, leastEffortFor, raceQueries, type Setting } from '../shard/race.ts'
import { exactNeighbours, recallOf } from '../shard/recall.ts'
import { printTable } from '../shard/report.ts'
import { ShardEngine, type ShardSearch } from '../shard/shard-engine.ts'

const RECALL_TARGETS = [0.95, 0.98]

const OWN_SEARCHES: Record<string, ShardSearch> = {
  'Default effort, 10 hits': {},
  'Default effort, 100 hits, as the edge asks': { depth: 100 },
  'Exact scan: the loss of SQ8 alone': { strategy: 'exact' },
}

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const { vectors, queries } = await loadWikiVectors(
    collections,
    quick ? { passages: 2000, questions: 200 } : {},
  )
  const truth = exactNeighbours(vectors, queries)
  const shard = await ShardEngine.start()
  const engines: Engine[] = [shard]
  try {
    engines.push(await startHnswlibWasm(vectors.length))
    engines.push(startHnswlibNode(vectors.length))
    const insertRates = await buildInTurns(engines, vectors)
    for (const engine of engines) await engine.setQueries(queries)
    console.log(`${vectors.length} vectors, ${queries.length} queries, recall@${K} against exact float32.\n`)

    const rows: string[][] = []
    for (const target of RECALL_TARGETS) rows.push(...(await compareAt(target, engines, truth)))
    rows.push(['Inserts/s', ...besideOurs(insertRates)])
    const sizes = await Promise.all(engines.map((engine) => engine.bytes()))
    printTable(
      ['', ...engines.map(({ name }) => name)],
      [...rows, ['Bytes per vector', ...sizes.map((bytes) => bytes / vectors.length)]],
    )
    await reportOwnSearches(shard, truth)
  } finally {
    await Promise.all(engines.map((engine) => engine.close()))
  }
}

async function compareAt(target: number, engines: Engine[], truth: number[][]): Promise<string[][]> {
  const settings: Setting[] = []
  for (const engine of engines) settings.push(await leastEffortFor(engine, target, truth))
  const searches = engines.map((engine, index) => () => engine.search(settings[index].effort))
  return [
    [`Queries/s at recall ${target}`, ...besideOurs(await raceQueries(searches))],
    ['… setting, and recall reached', ...settings.map(describe)],
  ]
}

function describe({ effort: { efSearch, margin }, recall }: Setting): string {
  return `ef ${efSearch}${margin === undefined ? '' : `, margin ${margin}`}: ${recall.toFixed(4)}`
}

/** Each rate, and for a peer how many times faster the shard is. */
function besideOurs(rates: number[]): string[] {
  return rates.map((rate, index) => {
    const ratio = index === 0 ? '' : ` (${(rates[0] / rate).toFixed(1)}×)`
    return Math.round(rate).toLocaleString('en-US') + ratio
  })
}

async function reportOwnSearches(shard: ShardEngine, truth: number[][]): Promise<void> {
  const rows = []
  for (const [name, options] of Object.entries(OWN_SEARCHES)) {
    const { labels, elapsedMs } = await shard.search(options)
    rows.push([name, recallOf(labels, truth).toFixed(4), (1000 * labels.length) / elapsedMs])
  }
  printTable(['Nearside', `Recall@${K}`, 'Queries/s'], rows)
}
