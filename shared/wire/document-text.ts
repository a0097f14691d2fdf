/** `GET /v1/documents/{id}` at an edge, and MCP's `fetch`. */
import { z } from 'zod'
import { candidateSchema, searchRequestSchema } from './search.ts'

export const documentRequestSchema = z.object({
  id: z.string().min(1).describe("A search result's `documentId`."),
  cursor: z
    .string()
    .regex(/^[1-9]\d{0,6}-[\da-f]{1,8}$/, 'must be the "cursor" of an earlier reply')
    .optional()
    .describe('From the reply before, for the next part of a long document.'),
  writeToken: searchRequestSchema.shape.writeToken,
})

export type DocumentRequest = z.output<typeof documentRequestSchema>

export const documentTextSchema = candidateSchema
  .pick({ id: true, title: true, url: true, version: true, metadata: true })
  .extend({
    text: z.string().describe('Its chunks, joined as Markdown.'),
    cursor: z.string().optional().describe('Present if the document goes on.'),
  })

export type DocumentText = z.output<typeof documentTextSchema>
