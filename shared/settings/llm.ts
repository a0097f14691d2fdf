import { z } from 'zod'
import { positiveInt, positiveNumber } from '../base/positive.ts'
import { jsonObjectSchema } from '../wire/json-object.ts'

const URL_REMEDY = 'must be an OpenAI-style base URL, such as "http://127.0.0.1:8000/v1"'

/** Node's `fetch` gives up on a silent server after five minutes. */
export const LLM_TIMEOUT_MS_MAX = 240_000

export const llmHeadersSchema = z.record(
  z
    .string()
    .regex(/^[\w!#$%&'*+.^`|~-]+$/, "must be a header's name")
    .refine((name) => !/^(?:host|content-length|transfer-encoding|connection)$/i.test(name), 'cannot be set'),
  z.string().regex(/^[ -~]+$/, 'must be printable ASCII'),
)

/** One OpenAI-compatible server. With only a `url`, only standard fields are sent. */
export const llmSettingsSchema = z.strictObject({
  url: z
    .url({ protocol: /^https?$/, error: URL_REMEDY })
    .refine((url) => !/^\w+:\/\/[^/]*@/.test(url), 'must not hold a password; put it in "key"'),
  model: z.string().min(1).optional().describe('Needed unless the server lists exactly one.'),
  key: z
    .string()
    .regex(/^[!-~]+$/, 'must be printable ASCII, without spaces')
    .optional(),
  headers: llmHeadersSchema.optional().describe('Sent with every call, for a gateway.'),
  timeoutMs: z
    .number()
    .positive()
    .max(LLM_TIMEOUT_MS_MAX)
    .default(30_000)
    .describe('The wait for its first token, when no budget bounds that.'),
  temperature: z.number().min(0).max(2).optional().describe("By default, the server's own."),
  priority: z
    .enum(['lower-first', 'higher-first'])
    .optional()
    .describe(
      'Sends `priority`: "lower-first" for vLLM with priority scheduling, "higher-first" for SGLang.',
    ),
  cacheSaltSecret: z
    .string()
    .min(16)
    .optional()
    .describe(
      "Sends vLLM's `cache_salt`, derived from this and the tenant, so tenants share no cached prefix.",
    ),
  extraBody: jsonObjectSchema.optional().describe('More request fields, such as `chat_template_kwargs`.'),
  tokensInFlightMax: positiveInt(65_536).describe('Prompt and output tokens, per process.'),
  idleTimeoutMs: positiveNumber(30_000).describe('The longest pause within an answer.'),
})

export type LlmSettings = z.output<typeof llmSettingsSchema>
