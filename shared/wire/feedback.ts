import * as z from 'zod'

export const feedbackSchema = z.strictObject({
  requestId: z.string().min(1).max(128).describe("From the answer's `metrics`."),
  rating: z.enum(['up', 'down']),
  comment: z.string().max(2000).optional(),
})

export type Feedback = z.output<typeof feedbackSchema>

export const feedbackResponseSchema = z.object({
  logged: z.boolean().describe('False while the query log is off: the rating is then only counted.'),
})

export type FeedbackResponse = z.output<typeof feedbackResponseSchema>
