import { type AnswerSettings, PROMPT_TOKENS_MIN, USUAL_TOKENS_MAX } from '../settings/answer.ts'
import type { AnswerTask } from '../wire/aggregator.ts'
import type { JsonValue } from '../wire/filter.ts'
import type { Degradation } from '../wire/search.ts'
import type { LlmPrompt } from './llm/guarded-llm.ts'
import type { JudgedPart } from './material.ts'
import { PromptLayout } from './prompt/prompt.ts'
import { type ContextSource, contextBytes } from './prune/context.ts'
import { prune } from './prune/prune.ts'
import type { Judged } from './rerank/rerank.ts'

/** The pruned sources and the prompt that holds them. */
export interface Draft extends LlmPrompt {
  sources: ContextSource[]
  degraded: Degradation[]
}

/** With a `share` below 1, what the prompt holds beyond its rules is cut to that share of its usual size. */
export function draftOf(
  parts: readonly JudgedPart[],
  task: Pick<AnswerTask, 'query' | 'question' | 'history' | 'contextTokens' | 'sourcesMax' | 'instructions'>,
  settings: AnswerSettings,
  share: number,
): Draft {
  const { promptTokensMax, contextBytesMax } = settings
  const { contextTokens = settings.contextTokens, sourcesMax = settings.sourcesMax } = task
  const usualTokens = share === 1 ? promptTokensMax : draftOf(parts, task, settings, 1).tokens
  const tokensMax = Math.max(PROMPT_TOKENS_MIN, Math.floor(usualTokens * share))
  const instructions = [settings.instructions, task.instructions].filter(Boolean).join('\n\n')
  const layout = new PromptLayout(task.question ?? task.query, task.history ?? [], tokensMax, instructions)
  const askedTokens = contextTokens ?? (contextBytesMax && tokensMax)
  const neededTokens = parts.reduce((total, { tokens }) => total + tokens, 0)
  const wantedTokens = askedTokens ?? Math.min(neededTokens, USUAL_TOKENS_MAX)
  const budget = {
    sourcesMax,
    bytesMax: contextBytesMax,
    tokensMax: Math.min(wantedTokens, layout.sourceTokensMax),
  }
  const sources = prune(parts, budget, askedTokens !== undefined)
  const { messages, tokens, cut } = layout.build(sources)
  const degraded: Degradation[] = cut.map((stage) => ({
    stage,
    reason: 'truncated',
    detail: `The ${stage} was cut to fit a prompt of ${tokensMax} tokens.`,
  }))
  if (contextTokens !== undefined && contextTokens > promptTokensMax) {
    const detail = `The whole prompt is limited to ${promptTokensMax} tokens (promptTokensMax).`
    degraded.push({ stage: 'prompt', reason: 'budget', detail })
  }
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

/** The first part's judgement and, for a question of several, each one's under `parts`. */
export function explainParts(
  all: readonly JudgedPart[],
  relevant: readonly JudgedPart[],
): Record<string, JsonValue> {
  const parts = all.map((part) => ({
    query: part.analysed.query,
    kind: part.wantsProcedure ? 'procedure' : 'fact',
    evidence: part.evidence,
    relevant: relevant.includes(part),
    ranking: explainRanking(part.ranking),
  }))
  return { ...parts[0], ...(parts.length > 1 && { parts }) }
}

export function explainDraft(draft: Draft): Record<string, JsonValue> {
  return {
    pruned: draft.sources.map(({ index, text }, at) => ({ n: at + 1, firstStageRank: index + 1, text })),
    contextBytes: contextBytes(draft.sources),
    promptTokens: draft.tokens,
    prompt: draft.messages.map(({ role, content }) => ({ role, content })),
  }
}
