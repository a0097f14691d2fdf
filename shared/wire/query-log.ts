import * as z from 'zod'
import { feedbackSchema } from './feedback.ts'

const common = { msg: z.literal('query'), time: z.number(), tenant: z.string(), requestId: z.string() }

/** A line of an edge's query log, which `nearside insights` reads. Logs are kept, so fields may only be added. */
export const queryLogSchema = z.discriminatedUnion('kind', [
  z.object({
    ...common,
    kind: z.literal('search'),
    query: z.string(),
    results: z.int(),
    correctedQuery: z.string().optional(),
    /** Set for a search as someone types: a random name that their searches share for some minutes. */
    typist: z.string().optional(),
  }),
  z.object({
    ...common,
    kind: z.literal('answer'),
    query: z.string(),
    generator: z.string(),
    citations: z.int(),
    /** Its opening. */
    answer: z.string(),
  }),
  z.object({ ...feedbackSchema.shape, ...common, kind: z.literal('feedback') }),
])

export type QueryLogLine = z.output<typeof queryLogSchema>
