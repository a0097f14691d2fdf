import { z } from 'zod'
import { versionSchema } from './changes.ts'
import { jsonObjectSchema } from './json-object.ts'

export const SEARCH_MODES = ['hybrid', 'vector', 'keyword'] as const
export const PRIORITIES = ['high', 'normal', 'low'] as const
export const BUDGET_MS_MAX = 60_000

export type SearchMode = (typeof SEARCH_MODES)[number]
export type Priority = (typeof PRIORITIES)[number]

export const searchRequestSchema = z.strictObject({
  query: z.string().regex(/\S/, 'must hold some text'),
  topK: z.int().min(1).optional(),
  mode: z.enum(SEARCH_MODES).optional(),
  filter: jsonObjectSchema.optional(),
  rerank: z
    .union([z.boolean(), z.literal('full')], 'must be true, false or "full"')
    .optional()
    .describe('`true` reranks within the budget; `"full"` reads every candidate whole.'),
  writeToken: z.string().max(512).optional(),
  budgetMs: z.number().positive().max(BUDGET_MS_MAX).optional(),
  priority: z.enum(PRIORITIES).optional(),
  tenantId: z.string().optional(),
  minScore: z.number().optional(),
  prefix: z.boolean().optional().describe('The last word may be unfinished.'),
  maxPerDocument: z.int().min(1).optional(),
  highlight: z.boolean().optional(),
  maxStalenessMs: z.number().nonnegative().optional(),
  cache: z.boolean().optional(),
  explain: z.boolean().optional().describe('Needs the scope `explain`.'),
})

export type SearchRequest = z.output<typeof searchRequestSchema>

/** A half-open range of UTF-16 offsets, as `String.prototype.slice` takes them. */
export const spanSchema = z.object({ start: z.int(), end: z.int() })

export type Span = z.output<typeof spanSchema>

export const candidateSchema = z.object({
  id: z.string(),
  documentId: z.string(),
  version: versionSchema.nullable(),
  score: z.number(),
  title: z.string().optional(),
  url: z.string().optional(),
  headings: z.array(z.string()),
  page: z.int().optional(),
  text: z.string(),
  metadata: jsonObjectSchema,
  highlights: z.array(spanSchema).optional(),
})

export type Candidate = z.output<typeof candidateSchema>

/** Something that was skipped, cut or stale, and why. */
export const degradationSchema = z.object({
  stage: z.string(),
  reason: z.string(),
  detail: z.string().optional(),
})

export type Degradation = z.output<typeof degradationSchema>

export const metricsSchema = z.object({
  requestId: z.string(),
  retrievalLatencyMs: z.number().nullable(),
  edgeNodeId: z.string(),
  region: z.string(),
  path: z.string(),
  degraded: z.array(degradationSchema),
  stagesMs: z.record(z.string(), z.number().nullable()),
  cold: z.boolean(),
  stalenessMs: z.number().nullable(),
  reused: z
    .enum(['vector', 'result', 'answer', 'similar-answer', 'in-flight'])
    .optional()
    .describe('What came from a cache, or from an identical request in flight.'),
})

export type Metrics = z.output<typeof metricsSchema>

export const searchResponseSchema = z.object({
  candidates: z.array(candidateSchema),
  metrics: metricsSchema,
  explain: jsonObjectSchema.optional(),
})

export type SearchResponse = z.output<typeof searchResponseSchema>
