import { z } from 'zod'
import { nameSchema } from './names.ts'

/** `PUT /v1/sources`. Ingest only keeps it: whoever writes the source's documents gives them these regions. */
export const sourceRegionsSchema = z.strictObject({
  source: nameSchema.max(1000).describe("A document's `source`, or the start of those of a folder."),
  regions: z.array(z.string()).min(1, 'must name a region; send null for no limit').max(1000).nullable(),
})

export type SourceRegions = z.output<typeof sourceRegionsSchema>

/** `GET /v1/sources?cursor=`. */
export const sourcePageSchema = z.object({
  sources: z.array(sourceRegionsSchema),
  tenantRegions: z.array(z.string()).describe('Where a document with no limit is kept.'),
  tenant: z.string().optional(),
  tenantModel: z.string().optional().describe('What its documents are embedded with.'),
  cursor: z.string().nullable(),
})

export type SourcePage = z.output<typeof sourcePageSchema>
