import { createHash } from 'node:crypto'
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { userCachePath } from '../../node/system/user-cache.ts'
import { K } from './engine.ts'

/** Each query's `K` nearest of `labels`, by exact float inner product. Results are cached by their inputs' hash. */
export function exactNeighbours(
  vectors: Float32Array[],
  queries: Float32Array[],
  labels: number[] = [...vectors.keys()],
): number[][] {
  const hash = createHash('sha256').update(`${K} ${labels}`)
  for (const vector of [...labels.map((label) => vectors[label]), ...queries]) hash.update(vector)
  const file = userCachePath('neighbours', `${hash.digest('hex')}.json`)
  if (existsSync(file)) return JSON.parse(readFileSync(file, 'utf8'))

  const nearest = queries.map((): { label: number; score: number }[] => [])
  for (const label of labels) {
    for (let query = 0; query < queries.length; query++) {
      const best = nearest[query]
      const score = innerProduct(vectors[label], queries[query])
      if (best.length === K && score <= best[K - 1].score) continue
      best[Math.min(best.length, K - 1)] = { label, score }
      best.sort((a, b) => b.score - a.score)
    }
  }
  const neighbours = nearest.map((best) => best.map(({ label }) => label))
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(`${file}.${process.pid}`, JSON.stringify(neighbours))
  renameSync(`${file}.${process.pid}`, file)
  return neighbours
}

/** For dimensions that are a multiple of four. Separate sums keep the processor busy. */
export function innerProduct(a: Float32Array, b: Float32Array): number {
  let first = 0
  let second = 0
  for (let index = 0; index < a.length; index += 4) {
    first += a[index] * b[index] + a[index + 1] * b[index + 1]
    second += a[index + 2] * b[index + 2] + a[index + 3] * b[index + 3]
  }
  return first + second
}

export function recallOf(found: number[][], truth: number[][]): number {
  const matched = truth.flatMap((labels, query) => labels.filter((label) => found[query].includes(label)))
  return matched.length / truth.flat().length
}
