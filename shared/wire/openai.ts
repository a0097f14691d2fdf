/** The OpenAI-style routes. As at OpenAI, unknown fields are ignored and null means absent. */
import { z } from 'zod'
import { sourceSchema } from './answer.ts'
import { metricsSchema, searchRequestSchema } from './search.ts'

export const CHAT_MODEL = 'nearside'

const EMBEDDING_INPUTS_MAX = 2048

export const openAiErrorSchema = z.object({
  error: z.object({ message: z.string(), type: z.string(), param: z.null(), code: z.string() }),
})

export type OpenAiError = z.output<typeof openAiErrorSchema>

const contentSchema = z.union(
  [z.string(), z.array(z.object({ type: z.string(), text: z.string().optional() }))],
  'must be text, or a list of parts',
)

/** The search fields may ride along, as `extra_body` sends them. */
export const chatRequestSchema = z.object({
  ...searchRequestSchema.omit({ query: true, explain: true }).shape,
  model: z.string().nullish().describe('Any name: the operator chooses the LLM.'),
  messages: z.array(z.object({ role: z.string(), content: contentSchema.nullish() })).min(1),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  max_completion_tokens: z.int().positive().nullish(),
  max_tokens: z.int().positive().nullish(),
  n: z.literal(1, 'must be 1: one answer is written').nullish(),
})

export type ChatRequest = z.output<typeof chatRequestSchema>

export const chatResponseSchema = z.object({
  id: z.string(),
  object: z.literal('chat.completion'),
  created: z.int(),
  model: z.string(),
  choices: z.array(
    z.object({
      index: z.int(),
      message: z.object({ role: z.literal('assistant'), content: z.string(), refusal: z.null() }),
      logprobs: z.null(),
      finish_reason: z.enum(['stop', 'length', 'content_filter']),
    }),
  ),
  usage: z.object({ prompt_tokens: z.int(), completion_tokens: z.int(), total_tokens: z.int() }),
  sources: z.array(sourceSchema),
  generator: z.string(),
  metrics: metricsSchema,
})

export type ChatResponse = z.output<typeof chatResponseSchema>

export const embeddingsRequestSchema = z.object({
  model: z.string().nullish().describe('Any name: the response says which model was used.'),
  input: z.union(
    [z.string(), z.array(z.string()).min(1).max(EMBEDDING_INPUTS_MAX)],
    `must be a text, or a list of 1 to ${EMBEDDING_INPUTS_MAX} texts; another model's token ids cannot be read`,
  ),
  encoding_format: z.enum(['float', 'base64']).nullish(),
  dimensions: z.int().nullish(),
  input_type: z.enum(['query', 'passage']).nullish().describe('For models that prefix the two differently.'),
})

export const embeddingsResponseSchema = z.object({
  object: z.literal('list'),
  model: z.string(),
  data: z.array(
    z.object({
      object: z.literal('embedding'),
      index: z.int(),
      embedding: z.union([z.array(z.number()), z.string()]),
      truncated: z.literal(true).optional().describe("The text was cut to the model's window."),
    }),
  ),
  usage: z.object({ prompt_tokens: z.int(), total_tokens: z.int() }),
})

export type EmbeddingsResponse = z.output<typeof embeddingsResponseSchema>

export const modelListSchema = z.object({
  object: z.literal('list'),
  data: z.array(
    z.object({ id: z.string(), object: z.literal('model'), created: z.int(), owned_by: z.string() }),
  ),
})

export type ModelList = z.output<typeof modelListSchema>
