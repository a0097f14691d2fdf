import { type AnswerSettings, FACT_TOKENS, PROCEDURE_TOKENS } from '../settings/answer.ts'
import type { AnswerTask } from '../wire/aggregator.ts'
import type { Degradation } from '../wire/search.ts'
import { analysePart } from './follow-up.ts'
import { Excerpts } from './prune/excerpts.ts'
import { hitsOf } from './prune/hits.ts'
import type { Need } from './prune/prune.ts'
import { kindOf } from './question.ts'
import { type Evidence, evidenceOf, isRelevant, thresholdsFor } from './relevance.ts'
import type { AnalysedPassages } from './rerank/analysed-passages.ts'
import { firstStageRanking, type Judged } from './rerank/rerank.ts'
import { RERANKED_MAX } from './rerank/rerank-state.ts'

/** An empty ranking means that the cross-encoder could not be had. */
export type Rerank = (analysed: AnalysedPassages) => Promise<{ ranking: Judged[]; degraded: Degradation[] }>

/** One part of a question, and what is known of its passages. */
export interface JudgedPart extends Need {
  analysed: AnalysedPassages
  ranking: Judged[]
  reranked: boolean
  degraded: Degradation[]
  evidence: Evidence
}

const LEADING_PASSAGES = 5
const CODE_OR_STEPS = /^(?:```|~~~|\d{1,2}[.)] )/m

/** Whether a few sentences will not do. Where the wording does not say, code or steps in the best passages do. */
function wantsProcedure(
  question: string,
  { passages }: AnalysedPassages,
  ranking: readonly Judged[],
): boolean {
  const kind = kindOf(question)
  if (kind !== undefined) return kind === 'procedure'
  return ranking.slice(0, LEADING_PASSAGES).some(({ index }) => CODE_OR_STEPS.test(passages[index].text))
}

/**
 * The mean of the rerank's probabilities and the first stage's. A cross-encoder that learnt from prose misjudges
 * code and lists of options, and a prompt has room for both favourites.
 */
function hedged(analysed: AnalysedPassages, ranking: readonly Judged[]): Judged[] {
  const before = new Map(firstStageRanking(analysed).map(({ index, score }) => [index, score]))
  return ranking
    .map((one) => ({ ...one, score: (one.score + (before.get(one.index) ?? 0)) / 2 }))
    .sort((a, b) => b.score - a.score)
}

/** Ranks each part's passages, and places them among their neighbours. */
export function judgeParts(
  task: Pick<AnswerTask, 'query' | 'question' | 'parts' | 'passages' | 'neighbours' | 'sourcesMax'>,
  rerank?: Rerank,
): Promise<JudgedPart[]> {
  const { query, question = query, passages, neighbours = [], sourcesMax = 0 } = task
  const { parts = [{ query, question, count: passages.length }] } = task
  const excerpts = new Excerpts([...passages, ...neighbours])
  return Promise.all(
    parts.map(async (part, at) => {
      const offset = parts.slice(0, at).reduce((total, { count }) => total + count, 0)
      const analysed = analysePart({ ...part, passages: passages.slice(offset, offset + part.count) })
      const { ranking: reranking = [], degraded = [] } = (await rerank?.(analysed)) ?? {}
      const reranked = reranking.length > 0
      const ranking = reranked ? reranking : firstStageRanking(analysed)
      const place = { excerpts, offset, wantsProcedure: wantsProcedure(part.question, analysed, ranking) }
      const likeliest = (reranked ? hedged(analysed, ranking) : ranking).slice(
        0,
        Math.max(RERANKED_MAX, sourcesMax),
      )
      return {
        ...{ analysed, ranking, reranked, degraded, wantsProcedure: place.wantsProcedure },
        tokens: place.wantsProcedure ? PROCEDURE_TOKENS : FACT_TOKENS,
        hits: hitsOf(analysed, likeliest, place),
        evidence: evidenceOf(analysed, ranking),
      }
    }),
  )
}

export function relevantParts(
  parts: readonly JudgedPart[],
  settings: AnswerSettings,
  multilingual: boolean | undefined,
): JudgedPart[] {
  const thresholds = thresholdsFor(settings, multilingual)
  return parts.filter(({ evidence }) => !settings.refuseIrrelevant || isRelevant(evidence, thresholds))
}
