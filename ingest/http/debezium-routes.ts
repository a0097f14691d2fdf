import { z } from 'zod'
import { NearsideError } from '../../shared/base/errors.ts'
import { changeResultSchema } from '../../shared/wire/changes.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { EventBatch } from '../debezium/event-batch.ts'
import type { IngestRoute } from './route.ts'

const querySchema = z.strictObject({
  table: z.string().optional().describe('For events that do not name theirs.'),
})

/** A bad event is answered 200 like any other, since Debezium would send it again for ever. */
export const DEBEZIUM_ROUTE: IngestRoute = {
  method: 'post',
  path: '/v1/debezium',
  scope: 'write',
  summary: 'Apply a Debezium event, or a list of them',
  query: querySchema,
  request: z.unknown(),
  response: z.object({ results: z.array(changeResultSchema), writeTokens: z.record(z.string(), z.string()) }),
  handle({ context, caller, query, withBytes }) {
    const { debezium, limits, writeWaitMs } = context.settings
    if (debezium.length === 0)
      throw new NearsideError('not_found', 'No table is mapped; add an [[ingest.debezium]] table.')
    const { table = null } = parseWith(querySchema, query)
    return withBytes(async (bytes) => {
      const batch = new EventBatch(context)
      batch.add(bytes, table)
      if (batch.size > limits.batchChangesMax) {
        throw new NearsideError(
          'limit_exceeded',
          `The list has ${batch.size} events, and batchChangesMax is ${limits.batchChangesMax}.`,
        )
      }
      const foreign = batch.mappings.find(({ tenant }) => tenant !== caller.tenant)
      if (foreign !== undefined && !caller.scopes.includes('admin')) {
        throw new NearsideError(
          'forbidden',
          `"${foreign.table}" writes to other tenants than the token's, which takes the scope "admin" too.`,
        )
      }
      const results = await batch.apply(writeWaitMs)
      return Response.json({ results, writeTokens: Object.fromEntries(batch.writeTokens) })
    })
  },
}
