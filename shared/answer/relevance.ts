import type { AnswerSettings } from '../settings/answer.ts'
import type { AnalysedPassages } from './rerank/analysed-passages.ts'
import type { Judged } from './rerank/rerank.ts'

/** The best sign of each kind among the leading passages. Null where that stage did not run. */
export type Evidence = {
  coverage: number
  similarity: number | null
  logit: number | null
}

const PASSAGES_JUDGED = 5

/**
 * For the English models and the multilingual ones. On XQuAD, half of the questions on another subject reach
 * `similarity`, and one in ten reaches `overruling` more than that, or `logitUnrelated`.
 */
const THRESHOLDS = {
  english: { logitRelevant: -6, logitUnrelated: -10, similarity: 0.25, overruling: 0.07 },
  multilingual: { logitRelevant: -4.5, logitUnrelated: -5.5, similarity: 0.35, overruling: 0.1 },
}
const COVERAGE_HIGH = 0.6
/** After a keyword search, words are the only sign. */
const COVERAGE_ALONE = 0.2

type Thresholds = typeof THRESHOLDS.english

export function thresholdsFor({ similarityMin }: AnswerSettings, multilingual = false): Thresholds {
  const usual = multilingual ? THRESHOLDS.multilingual : THRESHOLDS.english
  return { ...usual, similarity: similarityMin ?? usual.similarity }
}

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
export function isRelevant({ coverage, similarity, logit }: Evidence, thresholds: Thresholds): boolean {
  if (logit !== null && logit >= thresholds.logitRelevant) return true
  const dismissed = logit !== null && logit < thresholds.logitUnrelated
  if (similarity === null) return coverage >= (dismissed ? COVERAGE_HIGH : COVERAGE_ALONE)
  if (dismissed) return similarity >= thresholds.similarity + thresholds.overruling
  return similarity >= thresholds.similarity || coverage >= COVERAGE_HIGH
}
