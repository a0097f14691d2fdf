import type { SearchMode } from '../../shared/wire/search.ts'

export const DIMENSION = 384
export const TOP_K = 10

/** Passages are dealt out over this many shelves, so that a filter on one matches 5%. */
export const SHELVES = 20

export interface Item {
  text: string
  vector: Float32Array
}

export interface Workload {
  mode: SearchMode
  shelf?: number
}

export interface Engine {
  add(id: string, passage: Item, shelf: number): void
  /** Called once all passages are in. */
  settle?(): void
  /** Returns the number of hits. */
  search(question: Item, workload: Workload): number
}

export interface SearchBatch {
  workload: Workload
  first: number
  count: number
}

/** Texts and vectors as JSON can carry them. */
export interface ItemBatch {
  texts: string[]
  vectorsBase64: string
}

function unpack({ texts, vectorsBase64 }: ItemBatch): Item[] {
  const values = new Float32Array(Uint8Array.from(atob(vectorsBase64), (char) => char.charCodeAt(0)).buffer)
  return texts.map((text, at) => ({ text, vector: values.slice(at * DIMENSION, (at + 1) * DIMENSION) }))
}

/** A Worker that holds the engine and the questions, so that a timed request carries neither. */
export function engineWorker(engine: Engine): { fetch(request: Request): Promise<Response> } {
  let questions: Item[] = []
  let passageCount = 0
  return {
    async fetch(request) {
      const { pathname } = new URL(request.url)
      if (pathname === '/passages') {
        for (const passage of unpack(await request.json())) {
          engine.add(String(passageCount), passage, passageCount++ % SHELVES)
        }
        return Response.json(passageCount)
      }
      if (pathname === '/questions') {
        engine.settle?.()
        questions = unpack(await request.json())
        return Response.json(questions.length)
      }
      const { workload, first, count }: SearchBatch = await request.json()
      const batch = questions.slice(first, first + count)
      return Response.json(batch.reduce((hits, question) => hits + engine.search(question, workload), 0))
    },
  }
}
