import type { JsonValue } from '../filter/filter.ts'
import type { LlmPrompt } from '../llm/guarded-llm.ts'
import { PromptLayout } from '../prompt/prompt.ts'
import { contextBytes, type PrunedSource, prune } from '../prune/prune.ts'
import type { Reading } from '../rerank/reading.ts'
import type { Judged } from '../rerank/rerank.ts'
import type { AnswerTask } from '../wire/aggregator.ts'
import type { Degradation } from '../wire/search.ts'
import { type AnswerSettings, PROMPT_TOKENS_MIN } from './settings.ts'

/** The pruned sources and the prompt that holds them. */
export interface Draft extends LlmPrompt {
  sources: PrunedSource[]
  degraded: Degradation[]
}

/** With a `share` below 1, what the prompt holds beyond its rules is cut to that share of its usual size. */
export function draftOf(
  reading: Reading,
  ranking: readonly Judged[],
  task: Pick<AnswerTask, 'query' | 'question' | 'history'>,
  settings: AnswerSettings,
  share: number,
): Draft {
  const { sourcesMax, contextBytesMax, promptTokensMax, instructions } = settings
  const usualTokens = share === 1 ? promptTokensMax : draftOf(reading, ranking, task, settings, 1).tokens
  const tokensMax = Math.max(PROMPT_TOKENS_MIN, Math.floor(usualTokens * share))
  const layout = new PromptLayout(task.question ?? task.query, task.history ?? [], tokensMax, instructions)
  const sources = prune(reading, ranking, {
    sourcesMax,
    bytesMax: contextBytesMax,
    tokensMax: layout.sourceTokensMax,
  })
  const { messages, tokens, cut } = layout.build(sources)
  const degraded = cut.map((stage) => ({
    stage,
    reason: 'truncated',
    detail: `The ${stage} was cut to fit a prompt of ${tokensMax} tokens.`,
  }))
  return { sources, messages, tokens, degraded }
}

export function explainRanking(ranking: readonly Judged[]): JsonValue {
  return ranking.map(({ index, score, logit }, at) => ({
    rank: at + 1,
    firstStageRank: index + 1,
    score,
    logit: logit ?? null,
  }))
}

export function explainDraft(draft: Draft, ranking: readonly Judged[]): Record<string, JsonValue> {
  return {
    ranking: explainRanking(ranking),
    pruned: draft.sources.map(({ index, text }, at) => ({ n: at + 1, firstStageRank: index + 1, text })),
    contextBytes: contextBytes(draft.sources),
    promptTokens: draft.tokens,
    prompt: draft.messages.map(({ role, content }) => ({ role, content })),
  }
}
