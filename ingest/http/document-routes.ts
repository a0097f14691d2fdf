import { type Context, Hono } from 'hono'
import { z } from 'zod'
import { isErrorCode, NearsideError } from '../../shared/errors.ts'
import { type Condition, parseFilter } from '../../shared/filter/condition.ts'
import type { Operation } from '../../shared/http/openapi.ts'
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
import type { IngestContext } from '../context.ts'
import { deleteByFilter, getDocument, listDocuments } from '../documents.ts'
import { validateChange } from '../writing/validate.ts'
import { type Gate, pathRemainder, write } from './gate.ts'

const ONE = '/v1/documents/'

const pageQuerySchema = z.strictObject({
  cursor: z
    .string()
    .regex(/^\d{1,15}$/, 'must be the cursor of an earlier page')
    .optional(),
  limit: z.coerce.number().int().min(1).max(1000).default(100),
  source: z.string().optional(),
})
const deleteQuerySchema = z.strictObject({ version: z.string().optional() })
const filterBodySchema = z.strictObject({ filter: jsonObjectSchema })
const oneWriteSchema = changeResultSchema.extend(changesResponseSchema.shape)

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
  { method: 'get', path: `${ONE}{id}`, summary: 'Read a document', response: storedDocumentSchema },
  {
    method: 'put',
    path: `${ONE}{id}`,
    summary: 'Upsert a document',
    request: documentFieldsSchema,
    response: oneWriteSchema,
  },
  {
    method: 'delete',
    path: `${ONE}{id}`,
    summary: 'Delete a document',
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

/** Whether an empty part fixes its outcome whatever the metadata: `{"$or": [{"a": 1}, {}]}` always holds. */
function isAlways(holds: boolean, condition: Condition): boolean {
  if (condition.kind === 'not') return isAlways(!holds, condition.operand)
  if (condition.kind === 'in') return !holds && condition.values.length === 0
  if (!('operands' in condition)) return false
  const decides = (operand: Condition): boolean => isAlways(holds, operand)
  return (condition.kind === 'and') === holds
    ? condition.operands.every(decides)
    : condition.operands.some(decides)
}

export function documentRoutes(context: IngestContext, gate: Gate): Hono {
  const { core, settings } = context

  /** With one change there are no others to protect, so a rejection is the response's own status. */
  async function writeOne(http: Context, tenant: string, raw: unknown): Promise<Response> {
    const { body, status } = await write(context, tenant, { changes: [validateChange(raw, settings.limits)] })
    const [result] = body.results
    if (result.error && isErrorCode(result.error.code))
      throw new NearsideError(result.error.code, result.error.detail)
    return http.json({ ...result, ...body }, status)
  }

  return new Hono()
    .post('/v1/changes', async (http) => {
      const { tenant } = await gate.caller(http, 'write')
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
        const { filter } = parseWith(filterBodySchema, json)
        if (isAlways(true, parseFilter(filter, settings.limits))) {
          throw new NearsideError(
            'invalid_filter',
            '"filter" is empty, or has an empty part, and so matches everything; delete the tenant instead.',
          )
        }
        const result = await deleteByFilter(context, tenant, filter)
        return http.json(result, result.accepted > 0 ? 202 : 200)
      })
    })
    .get(`${ONE}*`, async (http) => {
      const { tenant } = await gate.caller(http, 'write')
      const document = await getDocument(core, tenant, pathRemainder(http, ONE))
      if (document === null) throw new NearsideError('not_found', 'The tenant has no document with this id.')
      return http.json(document)
    })
    .put(`${ONE}*`, async (http) => {
      const { tenant } = await gate.caller(http, 'write')
      const id = pathRemainder(http, ONE)
      // The id may be repeated, so that what GET returned can be sent back.
      const schema = documentFieldsSchema.extend({ id: z.literal(id, "must be the path's").optional() })
      return gate.withJson(http, (json) =>
        writeOne(http, tenant, { ...parseWith(schema, withoutNulls(json)), op: 'upsert', id }),
      )
    })
    .delete(`${ONE}*`, async (http) => {
      const { tenant } = await gate.caller(http, 'write')
      const { version } = parseWith(deleteQuerySchema, http.req.query())
      return writeOne(http, tenant, { op: 'delete', id: pathRemainder(http, ONE), version })
    })
}
