import { z } from 'zod'

/** Room for the rules, a question and a sentence. */
export const PROMPT_TOKENS_MIN = 256

const positive = (fallback: number) => z.int().positive().default(fallback)

export const answerSettingsSchema = z.strictObject({
  sourcesMax: positive(5),
  contextBytesMax: positive(1600).describe('Source text in the prompt, with its titles.'),
  promptTokensMax: z
    .int()
    .min(PROMPT_TOKENS_MIN)
    .default(3072)
    .describe('The whole prompt, history included.'),
  outputTokens: positive(512).describe('For requests without `maxTokens`.'),
  instructions: z.string().max(4000).optional().describe('Added to the system prompt: a tone, a language.'),
  similarityMin: z
    .number()
    .default(0.25)
    .describe('A cosine that shows relevance even with no word in common. It depends on the embedder.'),
  refuseIrrelevant: z.boolean().default(true).describe('Whether to answer `none` when nothing is relevant.'),
})

export type AnswerSettings = z.output<typeof answerSettingsSchema>
