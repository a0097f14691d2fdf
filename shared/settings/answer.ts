import { z } from 'zod'
import { positiveInt } from '../base/positive.ts'
import { contextSizeSchema, INSTRUCTIONS_CHARS_MAX } from '../wire/answer.ts'

/** Room for the rules, a question and a sentence. */
export const PROMPT_TOKENS_MIN = 256

/** The usual room for sources: about 2 KB of English for a fact, and 5 KB for a procedure. */
export const FACT_TOKENS = 575
export const PROCEDURE_TOKENS = 1500
/** For a question of several parts. */
export const USUAL_TOKENS_MAX = FACT_TOKENS + PROCEDURE_TOKENS

export const answerSettingsSchema = z.strictObject({
  contextTokens: contextSizeSchema.shape.contextTokens,
  sourcesMax: positiveInt(12),
  contextBytesMax: z
    .int()
    .positive()
    .optional()
    .describe("Sizes the sources' text and titles in bytes instead. No request or tenant can pass it."),
  promptTokensMax: z
    .int()
    .min(PROMPT_TOKENS_MIN)
    .default(3072)
    .describe('The whole prompt, history included. It is the ceiling for any `contextTokens`.'),
  outputTokens: positiveInt(512).describe('For requests without `maxTokens`.'),
  instructions: z
    .string()
    .max(INSTRUCTIONS_CHARS_MAX)
    .optional()
    .describe('Added to the system prompt: a tone, a language.'),
  similarityMin: z
    .number()
    .optional()
    .describe(
      'A cosine that shows relevance even with no word in common. By default it follows the embedder.',
    ),
  refuseIrrelevant: z.boolean().default(true).describe('Whether to answer `none` when nothing is relevant.'),
})

export type AnswerSettings = z.output<typeof answerSettingsSchema>
