/** One index under test, wherever it runs. Each times its own work, so transport is not counted. */
export interface Engine {
  readonly name: string
  /** Labels are consecutive from `first`. Returns the milliseconds taken. */
  insert(first: number, vectors: Float32Array[]): Promise<number>
  setQueries(queries: Float32Array[]): Promise<void>
  /** The options for a level of effort: a whole number, from 10, with which recall and time grow. */
  effortAt(level: number): Effort
  /** Runs every query once. */
  search(effort: Effort): Promise<SearchRun>
  bytes(): Promise<number>
  close(): Promise<void>
}

export interface Effort {
  efSearch: number
  margin?: number
}

export interface SearchRun {
  elapsedMs: number
  /** The labels that each query returned. */
  labels: number[][]
}

export const DIMENSION = 384
export const K = 10
export const BENCH_MODEL = {
  name: 'benchmark',
  fingerprint: '0',
  pooling: 'mean',
  dimension: DIMENSION,
} as const

/** The defaults of hnswlib and of both its bindings' examples. */
export const PEER_M = 16
export const PEER_EF_CONSTRUCTION = 200

export function timed(work: () => void): number {
  const startMs = performance.now()
  work()
  return performance.now() - startMs
}

export function flatten(vectors: Float32Array[]): Float32Array {
  const flat = new Float32Array(vectors.length * DIMENSION)
  for (const [index, vector] of vectors.entries()) flat.set(vector, index * DIMENSION)
  return flat
}

export async function readVectors(request: Request): Promise<Float32Array[]> {
  const flat = new Float32Array(await request.arrayBuffer())
  return Array.from({ length: flat.length / DIMENSION }, (_, index) =>
    flat.subarray(index * DIMENSION, (index + 1) * DIMENSION),
  )
}

/** A Worker that answers each path with its command's result, as JSON unless it is a response. */
export function commandWorker(commands: Record<string, (request: Request) => unknown>): {
  fetch(request: Request): Promise<Response>
} {
  return {
    async fetch(request) {
      const result = await commands[new URL(request.url).pathname](request)
      return result instanceof Response ? result : Response.json(result ?? null)
    },
  }
}
