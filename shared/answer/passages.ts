/** Between the edge's candidates and the passages that are ranked and pruned. */
import { NearsideError } from '../errors.ts'
import { keptText } from '../prune/kept-text.ts'
import type { Passage, Ranked, Selection } from '../wire/aggregator.ts'
import type { Source } from '../wire/answer.ts'
import type { Candidate } from '../wire/search.ts'

/** How many candidates the first stage should give a rerank or an answer. */
export const CANDIDATES_WANTED = 20

const rounded = (value: number): number => Number(value.toPrecision(5))

/** `ranks` supplies the raw cosines, without which relevance is judged by words alone. */
export function toPassages(
  candidates: readonly Candidate[],
  ranks: ReadonlyArray<{ id: string; vector?: { score: number } }> = [],
): Passage[] {
  const cosines = new Map(ranks.map(({ id, vector }) => [id, vector && rounded(vector.score)]))
  return candidates.map(({ id, text, title, headings, score }) => ({
    text,
    title,
    headings: headings.length > 0 ? headings : undefined,
    score: rounded(score),
    similarity: cosines.get(id),
  }))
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
  return selections.map(({ index, score, kept }, at) => {
    const candidate = candidateAt(candidates, index)
    return {
      n: at + 1,
      ...candidate,
      score,
      text: keptText(candidate.text, kept),
      passage: candidate.text,
      kept,
    }
  })
}
