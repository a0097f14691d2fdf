import { z } from 'zod'
import { jsonObjectSchema } from './json-object.ts'
import type { Problem } from './problem.ts'
import {
  candidateSchema,
  correctedQuerySchema,
  metricsSchema,
  retrievalRequestSchema,
  spanSchema,
} from './search.ts'

export const turnSchema = z.strictObject({ role: z.enum(['user', 'assistant']), content: z.string() })

export type Turn = z.output<typeof turnSchema>

export const INSTRUCTIONS_CHARS_MAX = 4000

/** What a request, a tenant and the operator can each set. The first of them that does, decides. */
export const contextSizeSchema = z.object({
  contextTokens: z
    .int()
    .min(16)
    .optional()
    .describe(
      "The sources' size in the prompt, within `promptTokensMax`. By default it follows the question.",
    ),
  sourcesMax: z.int().min(1).max(100).optional().describe('The most sources in the prompt.'),
})

export const tenantAnswerSchema = z.strictObject({
  ...contextSizeSchema.shape,
  instructions: z.string().max(INSTRUCTIONS_CHARS_MAX).optional().describe('Added to the system prompt.'),
})

export type TenantAnswerSettings = z.output<typeof tenantAnswerSchema>

/** A field left out keeps its value, and null returns it to the operator's. */
export const tenantAnswerChangeSchema = z.strictObject({
  contextTokens: tenantAnswerSchema.shape.contextTokens.nullable(),
  sourcesMax: tenantAnswerSchema.shape.sourcesMax.nullable(),
  instructions: tenantAnswerSchema.shape.instructions.nullable(),
})

export type TenantAnswerChange = z.output<typeof tenantAnswerChangeSchema>

export const answerRequestSchema = retrievalRequestSchema.extend({
  ...contextSizeSchema.shape,
  history: z.array(turnSchema).max(200).optional(),
  maxTokens: z.int().min(1).max(32_768).optional(),
  stream: z.boolean().optional(),
})

export type AnswerRequest = z.output<typeof answerRequestSchema>

/** A cited candidate. Its `text` is the pruned text that the LLM saw. */
export const sourceSchema = candidateSchema.extend({
  n: z.int(),
  passage: z.string().describe('The chunk, or the adjacent chunks, that `text` was pruned from.'),
  kept: z.array(spanSchema).describe('The parts of `passage` that were kept.'),
})

export type Source = z.output<typeof sourceSchema>

/** Where the answer cites source `n`. Other brackets in it, such as `list[1]`, are only text. */
export const citationSchema = spanSchema.extend({ n: z.int() })

export type Citation = z.output<typeof citationSchema>

export const answerResponseSchema = z.object({
  answer: z.string(),
  citations: z.array(citationSchema),
  generator: z.enum(['llm', 'extractive', 'none']),
  finishReason: z.string(),
  sources: z.array(sourceSchema),
  correctedQuery: correctedQuerySchema,
  usage: z.object({ promptTokens: z.int(), outputTokens: z.int() }).optional(),
  metrics: metricsSchema,
  explain: jsonObjectSchema.optional(),
})

export type AnswerResponse = z.output<typeof answerResponseSchema>

/** The server-sent events of a streamed answer: `sources`, any number of `delta`, then `done` or `error`. */
export type AnswerEvent =
  | { event: 'sources'; data: { sources: Source[] } }
  | { event: 'delta'; data: { text: string } }
  | { event: 'done'; data: AnswerResponse }
  | { event: 'error'; data: Problem }
