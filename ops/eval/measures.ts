/** Measures of one ranking of distinct document ids, as trec_eval defines them. */
import type { Judgements } from './qrels.ts'

function relevantGrades(judgements: Judgements): number[] {
  return [...judgements.values()].filter((grade) => grade > 0)
}

function gradesOf(ranking: readonly string[], judgements: Judgements, depth: number): number[] {
  return ranking.slice(0, depth).map((id) => Math.max(0, judgements.get(id) ?? 0))
}

function discountedGain(grades: readonly number[]): number {
  return grades.reduce((sum, grade, index) => sum + grade / Math.log2(index + 2), 0)
}

/** trec_eval's `ndcg_cut`: the gain is the grade itself. */
export function ndcg(ranking: readonly string[], judgements: Judgements, depth: number): number {
  const ideal = relevantGrades(judgements).sort((a, b) => b - a)
  if (ideal.length === 0) return 0
  return discountedGain(gradesOf(ranking, judgements, depth)) / discountedGain(ideal.slice(0, depth))
}

export function recall(ranking: readonly string[], judgements: Judgements, depth: number): number {
  const found = gradesOf(ranking, judgements, depth).filter((grade) => grade > 0)
  return found.length / Math.max(1, relevantGrades(judgements).length)
}

export function reciprocalRank(ranking: readonly string[], judgements: Judgements, depth: number): number {
  const first = gradesOf(ranking, judgements, depth).findIndex((grade) => grade > 0)
  return first < 0 ? 0 : 1 / (first + 1)
}
