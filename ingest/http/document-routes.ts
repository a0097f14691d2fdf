import { type Context, Hono } from 'hono'
import { z } from 'zod'
import { isErrorCode, NearsideError } from '../../shared/base/errors.ts'
import type { Operation } from '../../shared/http/openapi.ts'
import { resourceName } from '../../shared/http/resource-name.ts'
import {
  changeResultSchema,
  changeSchema,
  changesResponseSchema,
  documentFieldsSchema,
  documentPageSchema,
  storedDocumentSchema,
} from '../../shared/wire/changes.ts'
import { jsonObjectSchema, withoutNulls } from '../../shared/wire/json-object.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { deleteByFilter } from '../changes/delete-by-filter.ts'
import { write } from '../changes/submit.ts'
import { validateChange } from '../changes/validate.ts'
import type { IngestContext } from '../context.ts'
import { getRevision, listDocuments } from '../documents.ts'
import { etagOf, preconditionsOf } from './etags.ts'
import type { Gate } from './gate.ts'

const ONE = '/v1/documents/'

const pageQuerySchema = z.strictObject({
  cursor: z
    .string()
    .regex(/^\d{1,15}$/, 'must be the cursor of an earlier page')
    .optional(),
  limit: z.coerce.number().int().min(1).max(1000).default(100),
  source: z.string().optional(),
})
const deleteQuerySchema = z.strictObject({
  version: z.string().optional(),
  id: z.string().optional().describe("For `.` and `..`, which a path cannot hold. Leave the path's empty."),
})
const filterBodySchema = z.strictObject({
  filter: jsonObjectSchema,
  allowMassDelete: z
    .boolean()
    .optional()
    .describe('Lets a negation such as $ne through although it spares no document.'),
})
const oneWriteSchema = changeResultSchema.extend(changesResponseSchema.shape)

const ETAG = { ETag: 'Changes with every change to the document.' }
const IF_MATCH = { 'If-Match': 'An ETag, or *. If the document has changed or is gone, the reply is 412.' }

export const DOCUMENT_OPERATIONS: Operation[] = [
  {
    method: 'post',
    path: '/v1/changes',
    summary: 'Upsert and delete documents',
    request: z.object({ changes: z.array(changeSchema) }),
    response: changesResponseSchema,
  },
  {
    method: 'get',
    path: '/v1/documents',
    summary: 'List documents',
    query: pageQuerySchema,
    response: documentPageSchema,
  },
  {
    method: 'get',
    path: `${ONE}{id}`,
    summary: 'Read a document',
    response: storedDocumentSchema,
    responseHeaders: ETAG,
  },
  {
    method: 'put',
    path: `${ONE}{id}`,
    summary: 'Upsert a document',
    headers: { ...IF_MATCH, 'If-None-Match': 'With *, the reply is 412 if the document exists.' },
    request: documentFieldsSchema,
    response: oneWriteSchema,
    responseHeaders: ETAG,
  },
  {
    method: 'delete',
    path: `${ONE}{id}`,
    summary: 'Delete a document',
    headers: IF_MATCH,
    query: deleteQuerySchema,
    response: oneWriteSchema,
  },
  {
    method: 'post',
    path: `${ONE}delete`,
    summary: 'Delete the documents that match a filter',
    request: filterBodySchema,
    response: z.object({ deleted: z.int(), accepted: z.int(), writeToken: z.string() }),
  },
]

export function documentRoutes(context: IngestContext, gate: Gate): Hono {
  const { core, settings } = context

  /** With one change there are no others to protect, so a rejection is the response's own status. */
  async function writeOne(http: Context, tenant: string, raw: unknown): Promise<Response> {
    const { body, status, positions } = await write(context, tenant, {
      changes: [validateChange(raw, settings.limits)],
      preconditions: preconditionsOf(http, core.id),
    })
    const [result] = body.results
    if (result.error && isErrorCode(result.error.code))
      throw new NearsideError(result.error.code, result.error.detail)
    const position = positions.get(0)
    if (position !== undefined) http.header('etag', etagOf(core.id, position))
    return http.json({ ...result, ...body }, status)
  }

  return new Hono()
    .post('/v1/changes', async (http) => {
      const { tenant } = await gate.caller(http, 'write')
      if (http.req.header('if-match') !== undefined) {
        throw new NearsideError('invalid_request', `"If-Match" is about one document; send it to ${ONE}{id}.`)
      }
      return gate.withJson(http, async (json, bytes) => {
        const { body, status } = await write(context, tenant, { changes: gate.batchOf(json) }, bytes)
        return http.json(body, status)
      })
    })
    .get('/v1/documents', async (http) => {
      const { tenant } = await gate.caller(http, 'write')
      return http.json(await listDocuments(core, tenant, parseWith(pageQuerySchema, http.req.query())))
    })
    .post(`${ONE}delete`, async (http) => {
      const { tenant } = await gate.caller(http, 'write')
      return gate.withJson(http, async (json) => {
        const result = await deleteByFilter(context, tenant, parseWith(filterBodySchema, json))
        return http.json(result, result.accepted > 0 ? 202 : 200)
      })
    })
    .get(`${ONE}*`, async (http) => {
      const { tenant } = await gate.caller(http, 'write')
      const found = await getRevision(core, tenant, resourceName(http.req.url, ONE))
      if (found === null) throw new NearsideError('not_found', 'The tenant has no document with this id.')
      return http.json(found.document, 200, { etag: etagOf(core.id, found.position) })
    })
    .put(`${ONE}*`, async (http) => {
      const { tenant } = await gate.caller(http, 'write')
      const id = resourceName(http.req.url, ONE)
      // The id may be repeated, so that what GET returned can be sent back.
      const schema = documentFieldsSchema.extend({ id: z.literal(id, "must be the path's").optional() })
      return gate.withJson(http, (json) =>
        writeOne(http, tenant, { ...parseWith(schema, withoutNulls(json)), op: 'upsert', id }),
      )
    })
    .delete(`${ONE}*`, async (http) => {
      const { tenant } = await gate.caller(http, 'write')
      const { version } = parseWith(deleteQuerySchema, http.req.query())
      return writeOne(http, tenant, { op: 'delete', id: resourceName(http.req.url, ONE), version })
    })
}
