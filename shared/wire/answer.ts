import { z } from 'zod'
import { jsonObjectSchema } from './json-object.ts'
import type { Problem } from './problem.ts'
import { candidateSchema, metricsSchema, searchRequestSchema, spanSchema } from './search.ts'

export const turnSchema = z.strictObject({ role: z.enum(['user', 'assistant']), content: z.string() })

export type Turn = z.output<typeof turnSchema>

export const answerRequestSchema = searchRequestSchema.extend({
  history: z.array(turnSchema).max(200).optional(),
  maxTokens: z.int().min(1).max(32_768).optional(),
  stream: z.boolean().optional(),
})

export type AnswerRequest = z.output<typeof answerRequestSchema>

/** A cited candidate. Its `text` is the pruned text that the LLM saw. */
export const sourceSchema = candidateSchema.extend({
  n: z.int(),
  passage: z.string().describe('The whole passage that `text` was pruned from.'),
  kept: z.array(spanSchema).describe('The parts of `passage` that were kept.'),
})

export type Source = z.output<typeof sourceSchema>

export const answerResponseSchema = z.object({
  answer: z.string(),
  generator: z.enum(['llm', 'extractive', 'none']),
  finishReason: z.string(),
  sources: z.array(sourceSchema),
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
