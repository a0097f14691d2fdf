/** One query through the product's pipeline, from retrieval to the sources of a prompt. */
import { draftOf } from '../../shared/answer/draft.ts'
import { applyRanking, CANDIDATES_WANTED, toPassages } from '../../shared/answer/passages.ts'
import { evidenceOf, isRelevant } from '../../shared/answer/relevance.ts'
import type { AnswerSettings } from '../../shared/answer/settings.ts'
import { assert } from '../../shared/errors.ts'
import type { CrossEncoder } from '../../shared/model/model.ts'
import { contextBytes } from '../../shared/prune/prune.ts'
import { Reading } from '../../shared/rerank/reading.ts'
import { firstStageRanking, rerank } from '../../shared/rerank/rerank.ts'
import type { SearchMode } from '../../shared/wire/search.ts'
import type { JudgedQuery } from './collection.ts'
import type { FirstStage } from './first-stage.ts'

export const RERANK_KINDS = ['none', 'default', 'full'] as const

export type RerankKind = (typeof RERANK_KINDS)[number]

export const RANKING_DEPTH = 100

export interface Pipeline {
  firstStage: FirstStage
  /** Needed for every kind of rerank but `none`. */
  crossEncoder?: CrossEncoder
  answerSettings: AnswerSettings
}

export interface EmbeddedQuery extends JudgedQuery {
  vector?: Float32Array
  embedMs: number
}

export interface Trial {
  /** Document ids, each at its best chunk. */
  ranking: string[]
  /** Embedding, search and rerank. */
  latencyMs: number
  rerankTokens: number
  /** Present if the query has answers. */
  context?: { holdsAnswer: boolean; bytes: number }
}

export async function runTrial(
  { firstStage, crossEncoder, answerSettings }: Pipeline,
  query: EmbeddedQuery,
  mode: SearchMode,
  kind: RerankKind,
): Promise<Trial> {
  const legs = {
    vector: mode === 'keyword' ? undefined : query.vector,
    text: mode === 'vector' ? undefined : query.text,
  }
  const startedAtMs = performance.now() - (legs.vector ? query.embedMs : 0)
  const candidates = firstStage.search({ ...legs, topK: CANDIDATES_WANTED })
  const searchedAtMs = performance.now()

  const reading = new Reading(query.text, toPassages(candidates, candidates))
  assert(kind === 'none' || crossEncoder, 'a rerank has a cross-encoder')
  const reranking =
    kind !== 'none' && crossEncoder
      ? await rerank(reading, { crossEncoder, full: kind === 'full' })
      : undefined
  const latencyMs = (reranking ? performance.now() : searchedAtMs) - startedAtMs

  // The candidates are what a user gets. A second, untimed search only lengthens the list for recall.
  const followers = firstStage.search({ ...legs, topK: RANKING_DEPTH, maxPerDocument: 1 })
  const ids = [...applyRanking(candidates, reranking?.ranking ?? []), ...followers].map(
    (one) => one.documentId,
  )
  // Where queries are themselves documents, as in ArguAna, BEIR does not count finding the query itself.
  const counted = [...new Set(ids)].filter((id) => id !== query.id || query.judgements.has(id))
  const trial = { ranking: counted.slice(0, RANKING_DEPTH), latencyMs, rerankTokens: reranking?.tokens ?? 0 }
  if (query.answers.length === 0) return trial

  const ranking = reranking?.ranking ?? firstStageRanking(reading)
  const relevant =
    !answerSettings.refuseIrrelevant || isRelevant(evidenceOf(reading, ranking), answerSettings.similarityMin)
  const { sources } = draftOf(reading, relevant ? ranking : [], { query: query.text }, answerSettings, 1)
  const holdsAnswer = sources.some(({ text }) => query.answers.some((answer) => holds(text, answer)))
  return { ...trial, context: { holdsAnswer, bytes: contextBytes(sources) } }
}

/** As it is written, but for white space, which chunking tidies. */
function holds(text: string, answer: string): boolean {
  const tidy = (words: string): string => words.replace(/\s+/g, ' ').trim()
  return tidy(text).includes(tidy(answer))
}
