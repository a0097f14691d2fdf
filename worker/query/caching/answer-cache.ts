import type { AnswerResponse } from '../../../shared/wire/answer.ts'
import type { Candidate } from '../../../shared/wire/search.ts'
import { ByteCache, type ByteCacheOptions } from './byte-cache.ts'
import { questionFacts } from './question-facts.ts'

/** How many of the best candidates two questions must have in common. */
const LEADERS = 3
const SIMILAR_QUESTIONS_MAX = 8

export type StoredAnswer = Pick<
  AnswerResponse,
  'answer' | 'citations' | 'generator' | 'finishReason' | 'sources'
>

export interface AnswerLookup {
  /** Everything but the question that decides the answer: tenant, region, filter, options and revision. */
  scope: string
  question: string
  /** Absent when only the very same question may match. */
  vector: Float32Array | undefined
  candidates: readonly Candidate[]
}

interface AskedQuestion {
  question: string
  vector: Float32Array
}

function cosine(a: Float32Array, b: Float32Array): number {
  return a.reduce((sum, value, at) => sum + value * b[at], 0)
}

const exactKey = (scope: string, question: string): string => JSON.stringify([scope, question])

function leadersKey({ scope, candidates }: AnswerLookup): string {
  const ids = candidates.slice(0, LEADERS).map(({ id }) => id)
  return JSON.stringify([scope, ids.sort()])
}

/** Answers by question and, if `similarityMin` is given, by questions that mean the same. */
export class AnswerCache {
  readonly #answers: ByteCache<StoredAnswer>
  /** Questions that retrieved the same leading candidates. */
  readonly #asked: ByteCache<AskedQuestion[]>
  readonly #similarityMin: number

  constructor(options: Omit<ByteCacheOptions<object>, 'name' | 'sizeOf'>, similarityMin?: number) {
    const askedBytes = similarityMin === undefined ? 0 : Math.floor(options.bytesMax / 4)
    this.#answers = new ByteCache({ ...options, name: 'answer', bytesMax: options.bytesMax - askedBytes })
    this.#asked = new ByteCache({
      ...options,
      name: 'semantic',
      bytesMax: askedBytes,
      sizeOf: (asked) => asked.reduce((sum, one) => sum + one.vector.byteLength + 2 * one.question.length, 0),
    })
    this.#similarityMin = similarityMin ?? Number.POSITIVE_INFINITY
  }

  get bytes(): number {
    return this.#answers.bytes + this.#asked.bytes
  }

  get(lookup: AnswerLookup): { stored: StoredAnswer; exact: boolean } | undefined {
    const stored = this.#answers.get(exactKey(lookup.scope, lookup.question))
    if (stored !== undefined) return { stored, exact: true }
    const similar = this.#findSimilar(lookup)
    return similar && { stored: similar, exact: false }
  }

  set(lookup: AnswerLookup, stored: StoredAnswer): void {
    const { scope, question, vector } = lookup
    this.#answers.set(exactKey(scope, question), stored)
    // An extract is chosen by the question's own words, and "nothing found" proves nothing for other words.
    if (vector === undefined || stored.generator !== 'llm') return
    const key = leadersKey(lookup)
    this.#asked.set(
      key,
      [{ question, vector }, ...(this.#asked.get(key) ?? [])].slice(0, SIMILAR_QUESTIONS_MAX),
    )
  }

  dropExpired(): void {
    this.#answers.dropExpired()
    this.#asked.dropExpired()
  }

  #findSimilar(lookup: AnswerLookup): StoredAnswer | undefined {
    const { scope, question, vector, candidates } = lookup
    if (vector === undefined) return undefined
    const retrieved = new Set(candidates.map(({ id }) => id))
    for (const asked of this.#asked.get(leadersKey(lookup)) ?? []) {
      if (cosine(vector, asked.vector) < this.#similarityMin) continue
      const stored = this.#answers.get(exactKey(scope, asked.question))
      if (stored === undefined || !stored.sources.every(({ id }) => retrieved.has(id))) continue
      const texts = stored.sources.map(({ passage }) => passage)
      if (questionFacts(question, texts) === questionFacts(asked.question, texts)) return stored
    }
    return undefined
  }
}
