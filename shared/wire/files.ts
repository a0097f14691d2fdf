import * as z from 'zod'
import { documentFieldsSchema, versionSchema } from './changes.ts'

const names = z.string().describe('Names between commas.')

/** The query of `PUT /v1/files/{id}`. Those after `version` mean what `nearside ingest`'s flags do. */
export const fileQuerySchema = z.strictObject({
  id: z.string().optional().describe("For `.` and `..`, which a path cannot hold. Leave the path's empty."),
  metadata: z.string().optional().describe("A JSON object, laid over the file's own."),
  regions: names.optional(),
  title: documentFieldsSchema.shape.title,
  url: documentFieldsSchema.shape.url,
  version: versionSchema.optional(),
  encoding: z.string().optional(),
  dateOrder: z.enum(['dmy', 'mdy', 'ymd']).optional(),
  delimiter: z
    .string()
    .regex(/^[^"\r\n]$/, 'must be one character')
    .optional(),
  headerLine: z.coerce.number().int().positive().optional(),
  idColumn: z.string().optional(),
  titleColumn: z.string().optional(),
  urlColumn: z.string().optional(),
  textColumn: names.optional(),
  metadataColumns: names.optional(),
})

export type FileQuery = z.output<typeof fileQuerySchema>
