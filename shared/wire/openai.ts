/** The OpenAI-style routes. As at OpenAI, unknown fields are ignored and null means absent. */
import { z } from 'zod'
import { contextSizeSchema, sourceSchema } from './answer.ts'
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

const messageSchema = z.object({ role: z.string(), content: contentSchema.nullish() })

export type Message = z.output<typeof messageSchema>

/** Our own fields may ride along, as `extra_body` sends them. */
export const ownFieldsSchema = z.object({
  ...searchRequestSchema.omit({ query: true, explain: true }).shape,
  ...contextSizeSchema.shape,
})

const askingSchema = ownFieldsSchema.extend({
  model: z.string().nullish().describe('Any name: the operator chooses the LLM.'),
  stream: z.boolean().nullish(),
})

/** Offsets into the answer count code points, as OpenAI's do. */
const urlCitationSchema = z.object({
  url: z.string(),
  title: z.string(),
  start_index: z.int(),
  end_index: z.int(),
})

export type UrlCitation = z.output<typeof urlCitationSchema>

const extrasSchema = z.object({
  sources: z.array(sourceSchema),
  generator: z.string(),
  metrics: metricsSchema,
})

export const chatRequestSchema = askingSchema.extend({
  messages: z.array(messageSchema).min(1),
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
      message: z.object({
        role: z.literal('assistant'),
        content: z.string(),
        refusal: z.null(),
        annotations: z.array(z.object({ type: z.literal('url_citation'), url_citation: urlCitationSchema })),
      }),
      logprobs: z.null(),
      finish_reason: z.enum(['stop', 'length', 'content_filter']),
    }),
  ),
  usage: z.object({ prompt_tokens: z.int(), completion_tokens: z.int(), total_tokens: z.int() }),
  ...extrasSchema.shape,
})

export type ChatResponse = z.output<typeof chatResponseSchema>

const STATELESS = 'cannot be used: nothing is stored here, so send the earlier turns in "input"'

export const responsesRequestSchema = askingSchema.extend({
  input: z.union(
    [z.string(), z.array(messageSchema.partial({ role: true }))],
    'must be text, or a list of messages',
  ),
  max_output_tokens: z.int().positive().nullish(),
  previous_response_id: z.null(STATELESS).optional(),
  conversation: z.null(STATELESS).optional(),
})

export type ResponsesRequest = z.output<typeof responsesRequestSchema>

const outputTextSchema = z.object({
  type: z.literal('output_text'),
  text: z.string(),
  annotations: z.array(urlCitationSchema.extend({ type: z.literal('url_citation') })),
  logprobs: z.array(z.never()),
})

const statusSchema = z.enum(['in_progress', 'completed', 'incomplete', 'failed'])

export const responsesResponseSchema = z.object({
  id: z.string(),
  object: z.literal('response'),
  created_at: z.int(),
  model: z.string(),
  status: statusSchema,
  error: z.object({ code: z.string(), message: z.string() }).nullable(),
  incomplete_details: z.object({ reason: z.enum(['max_output_tokens', 'content_filter']) }).nullable(),
  store: z.literal(false),
  output: z.array(
    z.object({
      type: z.literal('message'),
      id: z.string(),
      role: z.literal('assistant'),
      status: statusSchema,
      content: z.array(outputTextSchema),
    }),
  ),
  usage: z
    .object({
      input_tokens: z.int(),
      input_tokens_details: z.object({ cached_tokens: z.int() }),
      output_tokens: z.int(),
      output_tokens_details: z.object({ reasoning_tokens: z.int() }),
      total_tokens: z.int(),
    })
    .nullable(),
  ...extrasSchema.partial().shape,
})

export type ResponsesResponse = z.output<typeof responsesResponseSchema>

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
