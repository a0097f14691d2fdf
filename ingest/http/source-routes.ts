import { z } from 'zod'
import { parseWith } from '../../shared/wire/parse.ts'
import { type SourcePage, sourcePageSchema, sourceRegionsSchema } from '../../shared/wire/sources.ts'
import { regionsOf, requireRegions } from '../documents.ts'
import type { IngestRoute } from './route.ts'

const PATH = '/v1/sources'
const PAGE_SOURCES_MAX = 1000

const querySchema = z.strictObject({
  cursor: z
    .string()
    .regex(/^\d{1,15}$/, 'must be the cursor of an earlier page')
    .optional(),
})

export const SOURCE_ROUTES: IngestRoute[] = [
  {
    method: 'get',
    path: PATH,
    scope: 'write',
    summary: 'List the regions that sources were given',
    query: querySchema,
    response: sourcePageSchema,
    async handle({ context, tenant, query }) {
      const { cursor = '0' } = parseWith(querySchema, query)
      const record = (await context.core.tenants.get(tenant))?.value
      const tenantModel = (
        (record?.wanted ?? record?.generation)?.model ?? context.models.standard.embedder.identity
      ).name
      const page: SourcePage = {
        tenant,
        tenantModel,
        sources: [],
        tenantRegions: await regionsOf(context.core, tenant),
        cursor: null,
      }
      for await (const { value, revision } of context.core.sources.scan(tenant, Number(cursor))) {
        if (page.sources.push(value) === PAGE_SOURCES_MAX)
          return Response.json({ ...page, cursor: String(revision) })
      }
      return Response.json(page)
    },
  },
  {
    method: 'put',
    path: PATH,
    scope: 'write',
    summary: "Record a source's regions, for its later runs",
    request: sourceRegionsSchema,
    response: sourceRegionsSchema,
    handle: ({ context, tenant, withJson }) =>
      withJson(async (json) => {
        const record = parseWith(sourceRegionsSchema, json)
        await requireRegions(context.core, tenant, record.regions)
        await context.core.sources.put(tenant, record)
        return Response.json(record)
      }),
  },
]
