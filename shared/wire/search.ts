import { z } from 'zod'
import { versionSchema } from './changes.ts'
import { jsonObjectSchema } from './json-object.ts'

export const SEARCH_MODES = ['hybrid', 'vector', 'keyword'] as const
export const PRIORITIES = ['high', 'normal', 'low'] as const
export const BUDGET_MS_MAX = 60_000

export type SearchMode = (typeof SEARCH_MODES)[number]
export type Priority = (typeof PRIORITIES)[number]

const fieldPathSchema = z.string().min(1).max(256)

const boostSchema = z.union(
  [
    z.strictObject({ filter: jsonObjectSchema, weight: z.number().min(0.001).max(1000) }),
    z.strictObject({ field: fieldPathSchema, halfLifeDays: z.number().positive() }),
  ],
  'must be {"filter", "weight"} with a weight from 0.001 to 1000, or {"field", "halfLifeDays"}',
)

export type Boost = z.output<typeof boostSchema>

export const synonymsSchema = z
  .array(z.array(z.string().trim().min(1).max(100)).min(2, 'must list at least two terms').max(20))
  .max(1000)
  .refine((groups) => JSON.stringify(groups).length <= 65_536, 'must take at most 64 KiB')
  .describe('Groups of equivalent terms.')

export type Synonyms = z.output<typeof synonymsSchema>

/** What searches and answers have in common. */
export const retrievalRequestSchema = z.strictObject({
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
  typos: z.boolean().optional().describe('`false` leaves a word that finds nothing uncorrected.'),
  boost: z.array(boostSchema).max(10).optional().describe('Prefers matching or recent documents.'),
  maxStalenessMs: z.number().nonnegative().optional(),
  cache: z.boolean().optional(),
  explain: z.boolean().optional().describe('Needs the scope `explain`.'),
})

export const CANDIDATE_FIELDS = [
  'id',
  'documentId',
  'version',
  'score',
  'title',
  'url',
  'headings',
  'page',
  'text',
  'metadata',
  'highlights',
  'snippet',
] as const

export const searchRequestSchema = retrievalRequestSchema.extend({
  offset: z
    .int()
    .min(0)
    .optional()
    .describe('Skips that many results. Keep `topK` the same from page to page.'),
  facets: z
    .array(fieldPathSchema)
    .max(10)
    .optional()
    .describe('Metadata fields whose values are counted, by document.'),
  snippet: z.boolean().optional().describe('Adds a short piece of plain text around the match.'),
  relevantOnly: z.boolean().optional().describe('Leaves out hits that have little to do with the query.'),
  fields: z
    .array(z.enum(CANDIDATE_FIELDS))
    .min(1)
    .max(CANDIDATE_FIELDS.length)
    .optional()
    .describe('The only fields that each candidate is to have.'),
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
  snippet: z.object({ text: z.string(), highlights: z.array(spanSchema) }).optional(),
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

const facetSchema = z.array(
  z.object({ value: z.union([z.string(), z.number(), z.boolean(), z.null()]), count: z.int() }),
)

export type Facet = z.output<typeof facetSchema>
export type Facets = Record<string, Facet>

export const correctedQuerySchema = z
  .string()
  .optional()
  .describe('What was searched for, if a typo was corrected.')

export const searchResponseSchema = z.object({
  candidates: z.array(candidateSchema),
  correctedQuery: correctedQuerySchema,
  facets: z.record(z.string(), facetSchema).optional(),
  metrics: metricsSchema,
  explain: jsonObjectSchema.optional(),
})

export type SearchResponse = z.output<typeof searchResponseSchema>
