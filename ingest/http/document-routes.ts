import { z } from 'zod'
import { isErrorCode, NearsideError } from '../../shared/base/errors.ts'
import type { Change, Patch } from '../../shared/wire/changes.ts'
import {
  changeResultSchema,
  changeSchema,
  changesResponseSchema,
  documentFieldsSchema,
  documentPageSchema,
  patchFieldsSchema,
  patchSchema,
  storedDocumentSchema,
} from '../../shared/wire/changes.ts'
import { jsonObjectSchema, withoutNulls } from '../../shared/wire/json-object.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { deleteByFilter } from '../changes/delete-by-filter.ts'
import { patchFieldsOf } from '../changes/patch.ts'
import { write } from '../changes/submit.ts'
import { validateChange } from '../changes/validate.ts'
import { getRevision, listDocuments } from '../documents.ts'
import { etagOf, preconditionsOf } from './etags.ts'
import { batchOf, type IngestCall, type IngestRoute } from './route.ts'

const ONE = '/v1/documents/{id}'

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

/** With one change there are no others to protect, so a rejection is the response's own status. */
async function writeOne({ context, request, tenant }: IngestCall, change: Change | Patch): Promise<Response> {
  const { core } = context
  const { body, status, positions } = await write(context, tenant, {
    changes: [change.op === 'patch' ? change : validateChange(change, context.settings.limits)],
    preconditions: preconditionsOf(request.headers, core.id),
  })
  const [result] = body.results
  if (result.error && isErrorCode(result.error.code))
    throw new NearsideError(result.error.code, result.error.detail)
  const position = positions.get(0)
  const headers = position === undefined ? undefined : { etag: etagOf(core.id, position) }
  return Response.json({ ...result, ...body }, { status, headers })
}

export const DOCUMENT_ROUTES: IngestRoute[] = [
  {
    method: 'post',
    path: '/v1/changes',
    scope: 'write',
    summary: 'Upsert, patch and delete documents',
    request: z.object({ changes: z.array(z.union([changeSchema, patchSchema])) }),
    response: changesResponseSchema,
    handle({ context, request, tenant, withJson }) {
      if (request.headers.has('if-match')) {
        throw new NearsideError('invalid_request', `"If-Match" is about one document; send it to ${ONE}.`)
      }
      return withJson(async (json, bytes) => {
        const { body, status } = await write(context, tenant, { changes: batchOf(context, json) }, bytes)
        return Response.json(body, { status })
      })
    },
  },
  {
    method: 'get',
    path: '/v1/documents',
    scope: 'write',
    summary: 'List documents',
    query: pageQuerySchema,
    response: documentPageSchema,
    handle: async ({ context, tenant, query }) =>
      Response.json(await listDocuments(context.core, tenant, parseWith(pageQuerySchema, query))),
  },
  {
    method: 'post',
    path: '/v1/documents/delete',
    scope: 'write',
    summary: 'Delete the documents that match a filter',
    request: filterBodySchema,
    response: z.object({ deleted: z.int(), accepted: z.int(), writeToken: z.string() }),
    handle: ({ context, tenant, withJson }) =>
      withJson(async (json) => {
        const result = await deleteByFilter(context, tenant, parseWith(filterBodySchema, json))
        return Response.json(result, { status: result.accepted > 0 ? 202 : 200 })
      }),
  },
  {
    method: 'get',
    path: ONE,
    scope: 'write',
    summary: 'Read a document',
    response: storedDocumentSchema,
    responseHeaders: ETAG,
    async handle({ context: { core }, tenant, id }) {
      const found = await getRevision(core, tenant, id)
      if (found === null) throw new NearsideError('not_found', 'The tenant has no document with this id.')
      return Response.json(found.document, { headers: { etag: etagOf(core.id, found.position) } })
    },
  },
  {
    method: 'put',
    path: ONE,
    scope: 'write',
    summary: 'Upsert a document',
    headers: { ...IF_MATCH, 'If-None-Match': 'With *, the reply is 412 if the document exists.' },
    request: documentFieldsSchema,
    response: oneWriteSchema,
    responseHeaders: ETAG,
    handle(call) {
      const { id } = call
      // The id may be repeated, so that what GET returned can be sent back.
      const schema = documentFieldsSchema.extend({ id: z.literal(id, "must be the path's").optional() })
      return call.withJson((json) =>
        writeOne(call, { ...parseWith(schema, withoutNulls(json)), op: 'upsert', id }),
      )
    },
  },
  {
    method: 'patch',
    path: ONE,
    scope: 'write',
    summary: "Change a document's metadata, regions or url, without its text",
    headers: IF_MATCH,
    request: patchFieldsSchema,
    response: oneWriteSchema,
    responseHeaders: ETAG,
    handle: (call) =>
      call.withJson((json) => writeOne(call, { ...patchFieldsOf(json), op: 'patch', id: call.id })),
  },
  {
    method: 'delete',
    path: ONE,
    scope: 'write',
    summary: 'Delete a document',
    headers: IF_MATCH,
    query: deleteQuerySchema,
    response: oneWriteSchema,
    handle(call) {
      const { version } = parseWith(deleteQuerySchema, call.query)
      return writeOne(call, { op: 'delete', id: call.id, version })
    },
  },
]
