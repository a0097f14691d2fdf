import { z } from 'zod'
import { NearsideError } from '../shared/base/errors.ts'
import type { PairScore } from '../shared/model/model.ts'
import { DEFAULT_LIMITS } from '../shared/wire/limits.ts'
import { parseWith } from '../shared/wire/parse.ts'
import { BUDGET_MS_MAX, degradationSchema, PRIORITIES, searchRequestSchema } from '../shared/wire/search.ts'

const documentSchema = z.union(
  [z.string(), z.object({ text: z.string() }).transform(({ text }) => text)],
  'must be a string, or an object with "text"',
)

/** Cohere's request. Its other fields are ignored, and `model` may name anything. */
export const cohereRequestSchema = z.object({
  model: z.string().nullish(),
  query: searchRequestSchema.shape.query.max(DEFAULT_LIMITS.queryCharsMax),
  documents: z.array(documentSchema),
  top_n: z.int().positive().nullish(),
  return_documents: z.boolean().nullish(),
  budgetMs: searchRequestSchema.shape.budgetMs.default(BUDGET_MS_MAX),
  // Cohere has a numeric field of this name.
  priority: z.enum(PRIORITIES).catch('normal'),
})

export type CohereRequest = z.output<typeof cohereRequestSchema>

export const cohereResponseSchema = z.object({
  id: z.string(),
  model: z.string(),
  results: z.array(
    z.object({
      index: z.int(),
      relevance_score: z.number(),
      document: z.object({ text: z.string() }).optional(),
    }),
  ),
  usage: z.object({ total_tokens: z.int() }),
  degraded: z.array(degradationSchema),
})

export function parseCohereRequest(body: unknown, documentsMax: number): CohereRequest {
  const request = parseWith(cohereRequestSchema, body)
  if (request.documents.length <= documentsMax) return request
  const detail = `"documents" holds ${request.documents.length}, over ${documentsMax} (rerankDocumentsMax); send fewer.`
  throw new NearsideError('limit_exceeded', detail)
}

export function cohereResponse(
  request: CohereRequest,
  scores: readonly PairScore[],
  model: string,
): z.output<typeof cohereResponseSchema> {
  const results = [...scores.entries()]
    .sort(([, a], [, b]) => b.score - a.score)
    .slice(0, request.top_n ?? undefined)
    .map(([index, { score }]) => ({
      index,
      relevance_score: 1 / (1 + Math.exp(-score)),
      document: request.return_documents ? { text: request.documents[index] } : undefined,
    }))
  const cut = [...scores.keys()].filter((index) => scores[index].truncated)
  const detail = `Cut to the model's window: the pairs with documents ${cut.join(', ')}.`
  return {
    id: crypto.randomUUID(),
    model,
    results,
    usage: { total_tokens: scores.reduce((total, { tokens }) => total + tokens, 0) },
    degraded: cut.length > 0 ? [{ stage: 'rerank', reason: 'truncated', detail }] : [],
  }
}
