import { z } from 'zod'
import { positiveInt } from '../shared/base/positive.ts'
import { authSettingsSchema } from '../shared/http/authenticator.ts'
import { answerSettingsSchema } from '../shared/settings/answer.ts'
import { llmSettingsSchema } from '../shared/settings/llm.ts'
import { tierSecretSchema } from '../shared/wire/aggregator.ts'
import { regionSchema } from '../shared/wire/names.ts'

export const aggregatorSettingsSchema = z.strictObject({
  region: regionSchema.default('eu'),
  secrets: z
    .array(tierSecretSchema)
    .default([])
    .describe(
      'What edges authenticate with. List the old and the new while rotating; with none, no edge is served.',
    ),
  auth: authSettingsSchema.optional().describe('For callers of /v1/rerank, which is closed without it.'),
  llms: z.array(llmSettingsSchema).default([]).describe('Those that this region may use, preferred first.'),
  answer: answerSettingsSchema.prefault({}),
  budgets: z
    .strictObject({
      queuedRequestsMax: positiveInt(256).describe('Requests that wait for or use the cross-encoder.'),
      requestsMax: positiveInt(1024).describe('All requests in progress, streaming answers included.'),
      bodyBytesMax: positiveInt(4 * 1024 * 1024),
      rerankDocumentsMax: positiveInt(1000).describe('In one call of /v1/rerank.'),
      drainMs: positiveInt(20_000).describe('How long a shutdown waits for answers in progress.'),
    })
    .prefault({}),
})

export type AggregatorSettings = z.output<typeof aggregatorSettingsSchema>
