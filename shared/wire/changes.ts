import { z } from 'zod'
import { TEXT_FORMATS } from './chunk.ts'
import { jsonObjectSchema } from './json-object.ts'
import { nameSchema } from './names.ts'

const VERSION_REMEDY = 'must be a safe integer or a decimal string of at most 40 digits'

export const versionSchema = z.union(
  [z.int(VERSION_REMEDY), z.string().regex(/^-?\d{1,40}$/, VERSION_REMEDY)],
  VERSION_REMEDY,
)

export type Version = z.output<typeof versionSchema>

export const documentFieldsSchema = z.strictObject({
  text: z.string(),
  title: z.string().max(2000).optional(),
  url: z.string().max(4000).optional(),
  format: z.enum(TEXT_FORMATS).optional(),
  metadata: jsonObjectSchema.optional(),
  regions: z.array(z.string()).min(1, 'must name a region; leave it out for the default').optional(),
  version: versionSchema.optional(),
  source: z
    .string()
    .max(1000)
    .optional()
    .describe('Who put the document here. A sync removes only the documents of its own source.'),
})

export const upsertSchema = documentFieldsSchema.extend({ op: z.literal('upsert'), id: nameSchema })

export const deleteSchema = z.strictObject({
  op: z.literal('delete'),
  id: nameSchema,
  version: versionSchema.optional(),
})

export const changeSchema = z.discriminatedUnion('op', [upsertSchema, deleteSchema])

export const patchFieldsSchema = z.strictObject({
  metadata: jsonObjectSchema
    .optional()
    .describe('Each field replaces the stored one whole, and null removes it. The others stay.'),
  regions: documentFieldsSchema.shape.regions,
  url: z.string().max(4000).nullable().optional(),
  version: versionSchema.optional(),
})

/** A change to a stored document that leaves its text, so that nothing is embedded. */
export const patchSchema = patchFieldsSchema.extend({ op: z.literal('patch'), id: nameSchema })

export type PatchFields = z.output<typeof patchFieldsSchema>
export type Patch = z.output<typeof patchSchema>

/** A document that was written while none of its tenant's regions existed has an empty list. */
export const restoredChangeSchema = z.discriminatedUnion('op', [
  upsertSchema.extend({ regions: z.array(z.string()).optional() }),
  deleteSchema,
])

export type Upsert = z.output<typeof upsertSchema>
export type Change = z.output<typeof changeSchema>

export const changeResultSchema = z.object({
  id: z.string().nullable(),
  status: z.enum(['applied', 'unchanged', 'stale', 'rejected', 'accepted']),
  error: z.object({ code: z.string(), detail: z.string() }).optional(),
})

export type ChangeResult = z.output<typeof changeResultSchema>

export const changesResponseSchema = z.object({
  results: z.array(changeResultSchema),
  writeToken: z.string(),
})

export type ChangesResponse = z.output<typeof changesResponseSchema>

export const fileResponseSchema = changesResponseSchema.extend({
  warnings: z.array(z.string()).optional().describe('What was read in doubt, or left out.'),
})

export type FileResponse = z.output<typeof fileResponseSchema>

export const documentSummarySchema = documentFieldsSchema.omit({ text: true }).extend({
  id: z.string(),
  regions: z.array(z.string()),
})

export type DocumentSummary = z.output<typeof documentSummarySchema>

export const storedDocumentSchema = documentSummarySchema.extend({ text: z.string() })

export type StoredDocument = z.output<typeof storedDocumentSchema>

/** `GET /v1/documents?cursor=&limit=&source=`. A page may be short; only a null `cursor` ends the list. */
export const documentPageSchema = z.object({
  documents: z.array(documentSummarySchema),
  cursor: z.string().nullable(),
})

export type DocumentPage = z.output<typeof documentPageSchema>
