import type { AnalysedPassages } from './rerank/analysed-passages.ts'
import type { Judged } from './rerank/rerank.ts'

/** The best sign of each kind among the leading passages. Null where that stage did not run. */
export type Evidence = {
  coverage: number
  similarity: number | null
  logit: number | null
}

const PASSAGES_JUDGED = 5

// MS MARCO cross-encoders give unrelated text about -11, and a loose paraphrase anything from -10 up.
const LOGIT_RELEVANT = -6
const LOGIT_UNRELATED = -10
/** How far past its threshold the cosine must be when the cross-encoder sees no relation. */
const SIMILARITY_OVERRULING = 0.07
const COVERAGE_HIGH = 0.6
/** After a keyword search, words are the only sign. */
const COVERAGE_ALONE = 0.2

function best(values: ReadonlyArray<number | undefined>): number | null {
  const known = values.filter((value) => value !== undefined)
  return known.length === 0 ? null : Math.max(...known)
}

export function evidenceOf(analysed: AnalysedPassages, ranking: readonly Judged[]): Evidence {
  return {
    coverage: best(ranking.slice(0, PASSAGES_JUDGED).map(({ index }) => analysed.at(index).coverage)) ?? 0,
    similarity: best(analysed.passages.map(({ similarity }) => similarity)),
    logit: best(ranking.map(({ logit }) => logit)),
  }
}

/**
 * Any one sign is enough, because each has a blind spot: words miss a paraphrase, the embedder a rare name, and
 * the cross-encoder both a loose paraphrase and another language. A wrong refusal is the worse mistake.
 */
export function isRelevant({ coverage, similarity, logit }: Evidence, similarityMin: number): boolean {
  if (logit !== null && logit >= LOGIT_RELEVANT) return true
  const dismissed = logit !== null && logit < LOGIT_UNRELATED
  if (similarity === null) return coverage >= (dismissed ? COVERAGE_HIGH : COVERAGE_ALONE)
  if (dismissed) return similarity >= similarityMin + SIMILARITY_OVERRULING
  return similarity >= similarityMin || coverage >= COVERAGE_HIGH
}
