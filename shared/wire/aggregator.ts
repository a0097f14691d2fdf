/**
 * What an edge and an aggregator say to each other. Passages travel once, without ids or metadata;
 * replies point back at them by index and offset. Unknown fields are ignored, so that the tiers can
 * be upgraded one at a time.
 */
import { z } from 'zod'
import { citationSchema, turnSchema } from './answer.ts'
import { jsonObjectSchema } from './json-object.ts'
import { regionSchema, tenantSchema } from './names.ts'
import { problemSchema } from './problem.ts'
import { BUDGET_MS_MAX, degradationSchema, PRIORITIES, spanSchema } from './search.ts'

export const RANK_PATH = '/internal/v1/rank'
export const ANSWER_PATH = '/internal/v1/answer'

const PASSAGES_MAX = 1000

export const tierSecretSchema = z
  .string()
  .regex(/^[!-~]{16,}$/, 'must be at least 16 printable ASCII characters, without spaces')

export const chunkSchema = z.object({
  text: z.string(),
  title: z.string().optional(),
  headings: z.array(z.string()).optional(),
  document: z.int().optional().describe('The same number for all chunks of one document.'),
  chunk: z.int().optional().describe('Its place in the document.'),
  page: z.int().optional(),
  cut: z
    .enum(['start', 'end', 'both'])
    .optional()
    .describe('Where it holds part of a code block whose rest was not sent.'),
})

export type SentChunk = z.output<typeof chunkSchema>

export const passageSchema = chunkSchema.extend({
  score: z.number().describe("The first stage's score, on any scale."),
  similarity: z.number().optional().describe('The cosine to the query, where the vector leg found it.'),
})

export type Passage = z.output<typeof passageSchema>

const taskSchema = z.object({
  tenant: tenantSchema,
  priority: z.enum(PRIORITIES),
  remainingMs: z.number().max(BUDGET_MS_MAX).describe('Until the reply, or its first token, must leave.'),
  query: z.string().describe('What the passages were retrieved with.'),
  passages: z.array(passageSchema).max(PASSAGES_MAX).describe('Best first.'),
  multilingual: z
    .boolean()
    .optional()
    .describe("Whether the tenant's embedder reads other languages than English."),
  explain: z.boolean().optional(),
})

export const rankRequestSchema = taskSchema.extend({
  region: regionSchema,
  rerank: z.union([z.literal(true), z.literal('full')]),
})

export type RankRequest = z.output<typeof rankRequestSchema>

const partSchema = z.object({
  query: z.string().describe('What its passages were retrieved with.'),
  question: z.string().describe('The words of `query` that were just asked, without those of earlier turns.'),
  count: z
    .int()
    .nonnegative()
    .describe('How many of `passages` are its own. They follow those of the part before.'),
})

export const answerTaskSchema = taskSchema.extend({
  question: z.string().optional().describe("The user's own words, where history made `query` differ."),
  history: z.array(turnSchema).optional(),
  parts: z.array(partSchema).optional().describe('What was searched for. By default, `query` alone.'),
  neighbours: z.array(chunkSchema).optional().describe('Chunks around the passages, numbered on from them.'),
  maxTokens: z.int().positive().optional(),
  contextTokens: z.int().positive().optional(),
  sourcesMax: z.int().positive().optional(),
  instructions: z.string().optional().describe("The tenant's, added to the operator's."),
  waitsForLlm: z
    .boolean()
    .optional()
    .describe('Whether `remainingMs` bounds only the stages before the LLM.'),
})

export type AnswerTask = z.output<typeof answerTaskSchema>

export const remoteAnswerRequestSchema = answerTaskSchema.extend({
  region: regionSchema,
  rerank: z.union([z.boolean(), z.literal('full')]),
})

export type RemoteAnswerRequest = z.output<typeof remoteAnswerRequestSchema>

/** What the edge routes on. Its own round trip, less `elapsedMs`, is the network's share. */
export const loadSchema = z.object({
  elapsedMs: z.number().describe('From the arrival of the request to this reply.'),
  queueWaitMs: z.number().describe('How long this request waited for the cross-encoder.'),
  computeMs: z.number().describe("This request's time in the cross-encoder."),
  backlogMs: z.number().describe('How long a request of normal priority would wait now.'),
  msPerToken: z.number(),
})

export type Load = z.output<typeof loadSchema>

export const rankedSchema = z.object({ index: z.int().nonnegative(), score: z.number() })

export type Ranked = z.output<typeof rankedSchema>

export const rankReplySchema = z.object({
  ranking: z.array(rankedSchema).describe('Every passage, best first; empty if no rerank could be had.'),
  degraded: z.array(degradationSchema),
  load: loadSchema,
  explain: jsonObjectSchema.optional(),
})

export type RankReply = z.output<typeof rankReplySchema>

/** A passage that reached the prompt. The first is cited as `[1]`. */
export const selectionSchema = rankedSchema.extend({
  passage: z
    .string()
    .optional()
    .describe('Where several chunks were joined. By default, the one at `index`.'),
  kept: z.array(spanSchema),
})

export type Selection = z.output<typeof selectionSchema>

/**
 * An answer is `start`, one or more `delta`, then `end` or `error`. `start` is held back until the first
 * token is in hand, so whoever has not seen it can still answer another way. With `waitsForLlm`, `waiting`
 * comes first, so that a slow LLM is not taken for a dead aggregator.
 */
export const answerStepSchema = z.discriminatedUnion('step', [
  z.object({ step: z.literal('waiting'), timeoutMs: z.number(), load: loadSchema.optional() }),
  z.object({
    step: z.literal('start'),
    generator: z.enum(['llm', 'extractive', 'none']),
    selections: z.array(selectionSchema),
    reranked: z.boolean(),
    degraded: z.array(degradationSchema),
    stagesMs: z.record(z.string(), z.number()),
    load: loadSchema.optional(),
    explain: jsonObjectSchema.optional(),
  }),
  z.object({ step: z.literal('delta'), text: z.string() }),
  z.object({
    step: z.literal('end'),
    finishReason: z.string(),
    degraded: z.array(degradationSchema).describe('In addition to those of `start`.'),
    citations: z.array(citationSchema).default([]),
    answer: z
      .string()
      .optional()
      .describe('Replaces the deltas, if they turned out to begin with reasoning.'),
    usage: z.object({ promptTokens: z.int(), outputTokens: z.int() }).optional(),
  }),
  z.object({ step: z.literal('error'), problem: problemSchema }),
])

export type AnswerStep = z.output<typeof answerStepSchema>
export type AnswerStart = Extract<AnswerStep, { step: 'start' }>
export type AnswerEnd = Extract<AnswerStep, { step: 'end' }>
