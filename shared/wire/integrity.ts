import { z } from 'zod'
import { tenantSchema } from './names.ts'

/** Something that is wrong with what the core stores. */
export const findingSchema = z.object({
  tenant: z.string(),
  kind: z.enum(['settings', 'heads', 'text', 'log']).describe('`log` covers its snapshots too.'),
  id: z.string().optional().describe('The document whose text is lost.'),
  detail: z.string(),
  repairable: z.boolean().describe('Whether ingest can rebuild it from its other copies.'),
})

export type Finding = z.output<typeof findingSchema>

/** `POST /v1/verify`. */
export const verifyRequestSchema = z.strictObject({
  tenant: tenantSchema.optional(),
  repair: z.boolean().optional().describe('Rebuilds what can be rebuilt, and waits for that.'),
  acceptLoss: z.boolean().optional().describe('Stops reporting heads that were lost without a trace.'),
})

export type VerifyRequest = z.output<typeof verifyRequestSchema>

/** A line of the reply to `POST /v1/verify`. */
export const verificationSchema = z.object({
  tenant: z.string(),
  documents: z.int(),
  findings: z.array(findingSchema).describe('What is still wrong: the first thousand at most.'),
  findingsTotal: z.int(),
  repaired: z.array(findingSchema),
})

export type Verification = z.output<typeof verificationSchema>
