/** One query through the product's pipeline, from retrieval to a prompt and an extractive answer. */
import { isUnanswered, type Probe } from '../../shared/answer/answerability.ts'
import { draftOf } from '../../shared/answer/draft.ts'
import { extractiveAnswer } from '../../shared/answer/extractive.ts'
import { type JudgedPart, judgeParts, type Rerank, relevantParts } from '../../shared/answer/material.ts'
import { surroundingsOf } from '../../shared/answer/neighbours.ts'
import {
  applyRanking,
  CANDIDATES_WANTED,
  type SearchedPart,
  toMaterial,
} from '../../shared/answer/passages.ts'
import { contextBytes } from '../../shared/answer/prune/context.ts'
import { partsOf } from '../../shared/answer/question.ts'
import type { AnalysedPassages } from '../../shared/answer/rerank/analysed-passages.ts'
import { canRead, rerank } from '../../shared/answer/rerank/rerank.ts'
import { assert } from '../../shared/base/errors.ts'
import type { CrossEncoder } from '../../shared/model/model.ts'
import { knowsWord, readsOnlyEnglish } from '../../shared/model/reading.ts'
import type { AnswerSettings } from '../../shared/settings/answer.ts'
import type { Findings } from '../../shared/shard/findings.ts'
import type { FusedQuery } from '../../shared/shard/fusion.ts'
import { corrected, wordsToCheck } from '../../shared/shard/keyword/typos.ts'
import type { SearchMode } from '../../shared/wire/search.ts'
import type { JudgedQuery } from './collection.ts'
import type { FirstStage } from './first-stage.ts'

export const RERANK_KINDS = ['none', 'default', 'full'] as const

export type RerankKind = (typeof RERANK_KINDS)[number]

export const RANKING_DEPTH = 100

export interface Pipeline {
  firstStage: FirstStage
  /** A query's vector, and the time that it took, even if it is remembered by now. */
  embed(text: string): Promise<{ vector: Float32Array; ms: number }>
  /** Needed for every kind of rerank but `none`. */
  crossEncoder?: CrossEncoder
  answerSettings: AnswerSettings
}

export interface Trial {
  /** Document ids, each at its best chunk. */
  ranking: string[]
  /** Embedding, search and rerank. */
  latencyMs: number
  rerankTokens: number
  /** Whether an edge with no LLM would answer `none`. Present if the query has answers or a kind. */
  refused?: boolean
  /** Present if the query has answers or needs. */
  context?: { holdsAnswer: boolean; bytes: number; quotesAnswer: boolean }
}

class TrialRun {
  latencyMs = 0
  rerankTokens = 0
  readonly #pipeline: Pipeline
  readonly #mode: SearchMode

  constructor(pipeline: Pipeline, mode: SearchMode) {
    this.#pipeline = pipeline
    this.#mode = mode
  }

  async search(
    query: string,
    checksSpelling = true,
  ): Promise<
    Omit<SearchedPart, 'question'> & { legs: Omit<FusedQuery, 'topK'>; corrections: Findings['corrections'] }
  > {
    const { firstStage, embed } = this.#pipeline
    const { vector, ms = 0 } = this.#mode === 'keyword' ? {} : await embed(query)
    const startedAtMs = performance.now()
    const isWord = vector && ((word: string) => knowsWord(firstStage.tokenizer, word))
    const legs = {
      vector,
      text: this.#mode === 'vector' ? undefined : query,
      readsOnlyEnglish: vector && readsOnlyEnglish(firstStage.tokenizer),
    }
    const spellcheck = checksSpelling ? wordsToCheck(query, isWord) : undefined
    const { candidates, corrections } = firstStage.find({ ...legs, spellcheck, topK: CANDIDATES_WANTED })
    this.latencyMs += ms + performance.now() - startedAtMs
    if (corrections.length > 0)
      return { ...(await this.search(corrected(query, corrections), false)), corrections }
    return { query, candidates, ranks: candidates, vector, legs, corrections }
  }

  async rerank(analysed: AnalysedPassages, full: boolean): ReturnType<Rerank> {
    const { crossEncoder } = this.#pipeline
    assert(crossEncoder, 'a rerank has a cross-encoder')
    if (!canRead(crossEncoder, analysed)) return { ranking: [], degraded: [] }
    const startedAtMs = performance.now()
    const { ranking, tokens } = await rerank(analysed, { crossEncoder, full })
    this.latencyMs += performance.now() - startedAtMs
    this.rerankTokens += tokens
    return { ranking, degraded: [] }
  }

  readonly probe: Probe = async (text, count) => {
    const { vector } = await this.#pipeline.embed(text)
    const nearest = this.#pipeline.firstStage.search({ vector, topK: count, maxPerDocument: count })
    return { vector, cosines: nearest.map(({ score }) => score) }
  }
}

export async function runTrial(
  pipeline: Pipeline,
  query: JudgedQuery,
  mode: SearchMode,
  kind: RerankKind,
): Promise<Trial> {
  const { firstStage, answerSettings: settings } = pipeline
  const { text, history, answers, needs } = query
  const run = new TrialRun(pipeline, mode)
  // A collection with no answers only measures search, which takes a query as it is.
  const isQuestion = answers.length > 0 || needs !== undefined
  const searched = []
  for (const part of isQuestion ? partsOf(text, history) : [{ query: text, question: text }]) {
    const found = await run.search(part.query)
    searched.push({ ...found, question: corrected(part.question, found.corrections) })
  }
  const surroundings = await surroundingsOf(searched, settings, undefined, async (ranges) =>
    ranges.map((range) => firstStage.read(range)),
  )
  const task = {
    query: searched[0].query,
    question: text,
    history,
    ...toMaterial(searched, surroundings).material,
  }
  const judged = await judgeParts(
    task,
    kind === 'none' ? undefined : (analysed) => run.rerank(analysed, kind === 'full'),
  )

  // The candidates are what a user gets. A second, untimed search only lengthens the list for recall.
  const ranked = searched.flatMap(({ candidates }, at) =>
    applyRanking(candidates, judged[at].reranked ? judged[at].ranking : []).map((hit, rank) => ({
      ...hit,
      rank,
    })),
  )
  const followers = firstStage.search({ ...searched[0].legs, topK: RANKING_DEPTH, maxPerDocument: 1 })
  const ids = [...ranked.sort((a, b) => a.rank - b.rank), ...followers].map((one) => one.documentId)
  // Where queries are themselves documents, as in ArguAna, BEIR does not count finding the query itself.
  const counted = [...new Set(ids)].filter((id) => id !== query.id || query.judgements.has(id))
  const trial = {
    ranking: counted.slice(0, RANKING_DEPTH),
    latencyMs: run.latencyMs,
    rerankTokens: run.rerankTokens,
  }
  if (!isQuestion) return trial

  const relevant = relevantParts(judged, settings, searched[0].legs.readsOnlyEnglish === false)
  const { sources } = draftOf(relevant, task, settings, 1)
  const answered: JudgedPart[] = []
  for (const part of relevant) {
    if (!(await isUnanswered(searched[judged.indexOf(part)], run.probe))) answered.push(part)
  }
  const refused = answered.length === 0 || sources.length === 0
  if (answers.length === 0 && !needs?.length) return { ...trial, refused }
  const context = {
    holdsAnswer: holdsAnswer(
      query,
      sources.map(({ label, text }) => (needs ? `${label}\n${text}` : text)),
    ),
    bytes: contextBytes(sources),
    quotesAnswer: holdsAnswer(query, [extractiveAnswer(answered, sources).text]),
  }
  return { ...trial, refused, context }
}

/** Any of the query's answers, or all of its needs, as they are written but for white space. */
function holdsAnswer({ answers, needs }: JudgedQuery, texts: readonly string[]): boolean {
  const fold = (words: string): string => words.replace(/\s+/g, ' ').trim()
  const folded = texts.map(fold)
  const isHeld = (wanted: string): boolean => folded.some((text) => text.includes(fold(wanted)))
  return needs === undefined ? answers.some(isHeld) : needs.every(isHeld)
}
