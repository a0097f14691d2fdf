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
/** Below this, nothing that the cross-encoder read is plainly the answer. So more hits get in. */
const LOGIT_SURE = 2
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
      const evidence = evidenceOf(analysed, ranking)
      const isUnsure = evidence.logit !== null && evidence.logit < LOGIT_SURE
      const place = {
        excerpts,
        offset,
        isUnsure,
        wantsProcedure: wantsProcedure(part.question, analysed, ranking),
      }
      return {
        ...{ analysed, ranking, reranked, degraded, wantsProcedure: place.wantsProcedure },
        tokens: place.wantsProcedure ? PROCEDURE_TOKENS : FACT_TOKENS,
        hits: hitsOf(analysed, ranking.slice(0, Math.max(RERANKED_MAX, sourcesMax)), place),
        evidence,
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
