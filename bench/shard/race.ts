// Engines take turns at everything that is timed, so that a busy spell of the machine slows them alike.
import { type Effort, type Engine, K, type SearchRun } from './engine.ts'
import { recallOf } from './recall.ts'

const TURN_VECTORS = 1000
const LEVEL_MAX = 4096

export interface Setting {
  level: number
  effort: Effort
  recall: number
}

/** Returns each engine's inserts per second. */
export async function buildInTurns(engines: Engine[], vectors: Float32Array[]): Promise<number[]> {
  const totalsMs = engines.map(() => 0)
  for (let first = 0; first < vectors.length; first += TURN_VECTORS) {
    const turn = vectors.slice(first, first + TURN_VECTORS)
    for (const [index, engine] of engines.entries()) totalsMs[index] += await engine.insert(first, turn)
    if ((first + turn.length) % 10_000 === 0) console.error(`Inserted ${first + turn.length} vectors.`)
  }
  return totalsMs.map((totalMs) => (1000 * vectors.length) / totalMs)
}

/** The least effort that reaches a recall, by doubling and then bisection. */
export async function leastEffortFor(engine: Engine, target: number, truth: number[][]): Promise<Setting> {
  let tooLow = K - 1
  let enough: Setting | undefined
  while (!enough || enough.level > tooLow + 1) {
    const level: number = enough ? (tooLow + enough.level) >> 1 : 2 * tooLow
    if (level > LEVEL_MAX) throw new Error(`${engine.name} does not reach a recall of ${target}.`)
    const effort = engine.effortAt(level)
    const recall = recallOf((await engine.search(effort)).labels, truth)
    if (recall >= target) enough = { level, effort, recall }
    else tooLow = level
  }
  return enough
}

/** Each search's queries per second, in its best round. */
export async function raceQueries(searches: (() => Promise<SearchRun>)[], rounds = 5): Promise<number[]> {
  const rates = searches.map(() => 0)
  for (let round = 0; round < rounds; round++) {
    for (const [index, search] of searches.entries()) {
      const { labels, elapsedMs } = await search()
      rates[index] = Math.max(rates[index], (1000 * labels.length) / elapsedMs)
    }
  }
  return rates
}
