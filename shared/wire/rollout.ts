import { z } from 'zod'
import { regionSchema } from './names.ts'
import { SEARCH_MODES } from './search.ts'

export const ROLLOUT_STEPS = ['promote', 'rollback'] as const

export type RolloutStep = (typeof ROLLOUT_STEPS)[number]

export const standbyRoleSchema = z.enum(['canary', 'previous'])

export const COMPARED_QUERIES_MAX = 1000

/** `POST /v1/compare/{tenant}`. */
export const compareRequestSchema = z.strictObject({
  queries: z.array(z.string().regex(/\S/, 'must hold some text')).min(1).max(COMPARED_QUERIES_MAX),
  topK: z.int().min(1).max(100).default(10).describe('How many documents each ranking has.'),
  mode: z.enum(SEARCH_MODES).default('hybrid'),
  region: regionSchema
    .optional()
    .describe('Whose documents to search. By default, the region that has most.'),
})

export type CompareRequest = z.input<typeof compareRequestSchema>

const comparedGenerationSchema = z.object({
  generation: z.string(),
  model: z.string(),
  shardCount: z.int(),
  results: z
    .array(
      z.object({
        documentIds: z.array(z.string()).describe('Best first.'),
        latencyMs: z.number().describe('Embedding the query and searching the slowest shard, at ingest.'),
      }),
    )
    .describe('One for each query.'),
})

export type ComparedGeneration = z.output<typeof comparedGenerationSchema>

export const compareResponseSchema = z.object({
  region: z.string(),
  active: comparedGenerationSchema,
  standby: comparedGenerationSchema.extend({ role: standbyRoleSchema }),
})

export type CompareResponse = z.output<typeof compareResponseSchema>
