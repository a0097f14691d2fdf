import { Hono } from 'hono'
import { z } from 'zod'
import { NearsideError } from '../../shared/base/errors.ts'
import type { Operation } from '../../shared/http/openapi.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { type SourcePage, sourcePageSchema, sourceRegionsSchema } from '../../shared/wire/sources.ts'
import type { IngestContext } from '../context.ts'
import { allowedRegions } from '../stores/tenants.ts'
import type { Gate } from './gate.ts'

const PATH = '/v1/sources'
const PAGE_SOURCES_MAX = 1000

const querySchema = z.strictObject({
  cursor: z
    .string()
    .regex(/^\d{1,15}$/, 'must be the cursor of an earlier page')
    .optional(),
})

export const SOURCE_OPERATIONS: Operation[] = [
  {
    method: 'get',
    path: PATH,
    summary: 'List the regions that sources were given',
    query: querySchema,
    response: sourcePageSchema,
  },
  {
    method: 'put',
    path: PATH,
    summary: "Record a source's regions, for its later runs",
    request: sourceRegionsSchema,
    response: sourceRegionsSchema,
  },
]

export function sourceRoutes({ core }: IngestContext, gate: Gate): Hono {
  const regionsOf = async (tenant: string): Promise<string[]> =>
    allowedRegions((await core.tenants.get(tenant))?.value ?? { regions: null }, core.regions)

  return new Hono()
    .get(PATH, async (http) => {
      const { tenant } = await gate.caller(http, 'write')
      const { cursor = '0' } = parseWith(querySchema, http.req.query())
      const page: SourcePage = { sources: [], tenantRegions: await regionsOf(tenant), cursor: null }
      for await (const { value, revision } of core.sources.scan(tenant, Number(cursor))) {
        if (page.sources.push(value) === PAGE_SOURCES_MAX)
          return http.json({ ...page, cursor: String(revision) })
      }
      return http.json(page)
    })
    .put(PATH, async (http) => {
      const { tenant } = await gate.caller(http, 'write')
      return gate.withJson(http, async (json) => {
        const record = parseWith(sourceRegionsSchema, json)
        const allowed = await regionsOf(tenant)
        const refused = record.regions?.find((region) => !allowed.includes(region))
        if (refused !== undefined) {
          const detail = `The tenant has no region "${refused.slice(0, 100)}"; choose from ${allowed.join(', ')}.`
          throw new NearsideError('unknown_region', detail)
        }
        await core.sources.put(tenant, record)
        return http.json(record)
      })
    })
}
