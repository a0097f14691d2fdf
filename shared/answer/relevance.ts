import type { Reading } from '../rerank/reading.ts'
import type { Judged } from '../rerank/rerank.ts'

/** The best sign of each kind among the leading passages. Null where that stage did not run. */
export type Evidence = {
  coverage: number
  similarity: number | null
  logit: number | null
}

const PASSAGES_JUDGED = 5

function best(values: ReadonlyArray<number | undefined>): number | null {
  const known = values.filter((value) => value !== undefined)
  return known.length === 0 ? null : Math.max(...known)
}

export function evidenceOf(reading: Reading, ranking: readonly Judged[]): Evidence {
  return {
    coverage: best(ranking.slice(0, PASSAGES_JUDGED).map(({ index }) => reading.at(index).coverage)) ?? 0,
    similarity: best(reading.passages.map(({ similarity }) => similarity)),
    logit: best(ranking.map(({ logit }) => logit)),
  }
}

export function isRelevant({ coverage, similarity, logit }: Evidence, similarityMin: number): boolean {
  return coverage >= 0.4 || (similarity ?? -1) >= similarityMin || (logit ?? -99) > -4
}
