/** Between the edge's candidates and the passages that are ranked and pruned. */
import { NearsideError } from '../base/errors.ts'
import type { AnswerTask, Passage, Ranked, Selection, SentChunk } from '../wire/aggregator.ts'
import type { Source } from '../wire/answer.ts'
import type { Candidate } from '../wire/search.ts'
import type { Surroundings } from './neighbours.ts'
import { keptText } from './prune/kept-text.ts'
import type { QuestionPart } from './question.ts'

/** How many candidates the first stage should give a rerank or an answer. */
export const CANDIDATES_WANTED = 20

const rounded = (value: number): number => Number(value.toPrecision(5))

/** The raw cosines, without which relevance is judged by words alone. */
type Ranks = ReadonlyArray<{ id: string; vector?: { score: number } }>

/** What the first stage found for one part of a question. */
export interface SearchedPart extends QuestionPart {
  candidates: readonly Candidate[]
  ranks?: Ranks
  /** The query's, if it was embedded here. */
  vector?: Float32Array
  multilingual?: boolean
}

export function toPassages(candidates: readonly Candidate[], ranks: Ranks = []): Passage[] {
  const cosines = new Map(ranks.map(({ id, vector }) => [id, vector && rounded(vector.score)]))
  return candidates.map(({ id, text, title, headings, score }) => ({
    text,
    title,
    headings: headings.length > 0 ? headings : undefined,
    score: rounded(score),
    similarity: cosines.get(id),
  }))
}

/** A candidate's place in its document. */
export function chunkOf({ id }: Pick<Candidate, 'id'>): number {
  return Number(id.slice(id.lastIndexOf('#') + 1))
}

/** The chunks of an answer's task, and the candidates that its selections will point to. */
export function toMaterial(
  parts: readonly SearchedPart[],
  { neighbours, cuts }: Surroundings,
): { material: Pick<AnswerTask, 'parts' | 'passages' | 'neighbours'>; candidates: Candidate[] } {
  const candidates = [...parts.flatMap((part) => part.candidates), ...neighbours]
  const placeOf = (candidate: Candidate): Partial<SentChunk> => ({
    document: candidates.findIndex(({ documentId }) => documentId === candidate.documentId),
    chunk: chunkOf(candidate),
    page: candidate.page,
    cut: cuts.get(candidate.id),
  })
  const passages = parts.flatMap((part) => toPassages(part.candidates, part.ranks))
  const material = {
    parts: parts.map(({ query, question, candidates: { length } }) => ({ query, question, count: length })),
    passages: passages.map((passage, at) => ({ ...passage, ...placeOf(candidates[at]) })),
    neighbours: neighbours.map((one) => ({ text: one.text, headings: one.headings, ...placeOf(one) })),
  }
  return { material, candidates }
}

function candidateAt(candidates: readonly Candidate[], index: number): Candidate {
  if (index < candidates.length) return candidates[index]
  throw new NearsideError('upstream_failed', `The aggregator named passage ${index} of ${candidates.length}.`)
}

/** An empty ranking leaves the candidates as they are. Any that were not sent follow the ranked ones. */
export function applyRanking(candidates: readonly Candidate[], ranking: readonly Ranked[]): Candidate[] {
  if (ranking.length === 0) return [...candidates]
  return [
    ...ranking.map(({ index, score }) => ({ ...candidateAt(candidates, index), score })),
    ...candidates.slice(ranking.length).map((candidate) => ({ ...candidate, score: 0 })),
  ]
}

export function toSources(candidates: readonly Candidate[], selections: readonly Selection[]): Source[] {
  return selections.map(({ index, score, kept, ...selection }, at) => {
    const candidate = candidateAt(candidates, index)
    const { passage = candidate.text } = selection
    return { n: at + 1, ...candidate, score, text: keptText(passage, kept), passage, kept }
  })
}
