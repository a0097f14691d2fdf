import { type Context, Hono } from 'hono'
import pLimit from 'p-limit'
import { z } from 'zod'
import { isErrorCode, messageOf, NearsideError } from '../../shared/base/errors.ts'
import type { Operation } from '../../shared/http/openapi.ts'
import { resourceName } from '../../shared/http/resource-name.ts'
import {
  statusSchema,
  type TenantSettings,
  tenantSettingsSchema,
  tenantStatusSchema,
} from '../../shared/wire/admin.ts'
import { tenantSchema } from '../../shared/wire/names.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { compareRequestSchema, compareResponseSchema, ROLLOUT_STEPS } from '../../shared/wire/rollout.ts'
import { submit } from '../changes/submit.ts'
import type { IngestContext } from '../context.ts'
import { compareGenerations } from '../generations/compare.ts'
import { readStatus, tenantStatuses } from '../status.ts'
import type { IntakeRequest, TenantUpdate } from '../stores/intake.ts'
import type { TenantRecord } from '../stores/tenants.ts'
import type { Gate } from './gate.ts'

const TENANT = '/v1/tenants/'
const COMPARE = '/v1/compare/'

const receiptSchema = z.object({ tenant: z.string(), writeToken: z.string() })

export const ADMIN_OPERATIONS: Operation[] = [
  {
    method: 'get',
    path: '/v1/status',
    summary: 'Tiers, tenants, generations, shard sizes, lag and rejected changes',
    response: statusSchema,
  },
  { method: 'get', path: `${TENANT}{tenant}`, summary: "A tenant's status", response: tenantStatusSchema },
  {
    method: 'put',
    path: `${TENANT}{tenant}`,
    summary: "Set a tenant's regions, shard count or model",
    request: tenantSettingsSchema,
    response: receiptSchema,
  },
  {
    method: 'post',
    path: `${COMPARE}{tenant}`,
    summary: 'Run queries on the active generation and on the canary or the previous one',
    request: compareRequestSchema,
    response: compareResponseSchema,
  },
  {
    method: 'post',
    path: '/v1/promote/{tenant}',
    summary: 'Switch to the canary',
    response: receiptSchema,
  },
  {
    method: 'post',
    path: '/v1/rollback/{tenant}',
    summary: 'Cancel a build, drop the canary, or switch back to the previous generation',
    response: receiptSchema,
  },
  {
    method: 'delete',
    path: `${TENANT}{tenant}`,
    summary: 'Delete a tenant and all it holds',
    response: receiptSchema,
  },
]

async function updateOf({ core, models }: IngestContext, settings: TenantSettings): Promise<TenantUpdate> {
  const { canary, model, shards, rebuild } = settings
  if (canary && model === undefined && shards === undefined && !rebuild)
    throw new NearsideError('invalid_request', '"canary" needs a "model" or a number of "shards" to try.')
  const unknown = settings.regions?.find((region) => !core.regions.includes(region))
  if (unknown !== undefined) {
    const detail = `"regions": "${unknown}" does not exist; choose from ${core.regions.join(', ')}.`
    throw new NearsideError('unknown_region', detail)
  }
  if (settings.model === undefined) return { ...settings, model: undefined }
  const { embedder } = await models.load(settings.model).catch((cause) => {
    throw new NearsideError('invalid_request', `"model": ${messageOf(cause)}`, { cause })
  })
  return { ...settings, model: embedder.identity }
}

/** The scope `admin` is the operator's: it reaches every tenant, whichever the token names. */
export function adminRoutes(context: IngestContext, gate: Gate): Hono {
  const { core, settings } = context
  // Each comparison holds a whole shard in memory.
  const comparisons = pLimit(1)

  async function tenantIn(http: Context, prefix: string): Promise<string> {
    await gate.caller(http, 'admin')
    return parseWith(z.object({ tenant: tenantSchema }), { tenant: resourceName(http.req.url, prefix) })
      .tenant
  }

  async function existing(tenant: string): Promise<TenantRecord> {
    const record = (await core.tenants.get(tenant))?.value
    if (record?.generation) return record
    throw new NearsideError('not_found', `There is no tenant "${tenant}".`)
  }

  async function order(http: Context, tenant: string, request: IntakeRequest): Promise<Response> {
    const { finished, writeToken, outcomes } = await submit(core, tenant, request, settings.writeWaitMs)
    const error = outcomes.get(0)?.error
    if (error) throw new NearsideError(isErrorCode(error.code) ? error.code : 'internal', error.detail)
    return http.json({ tenant, writeToken }, finished ? 200 : 202)
  }

  const routes = new Hono()
  for (const step of ROLLOUT_STEPS) {
    routes.post(`/v1/${step}/*`, async (http) => {
      const { tenant } = await existing(await tenantIn(http, `/v1/${step}/`))
      return order(http, tenant, { configure: { step } })
    })
  }
  return routes
    .post(`${COMPARE}*`, async (http) => {
      const tenant = await tenantIn(http, COMPARE)
      return gate.withJson(http, async (json) => {
        const request = parseWith(compareRequestSchema, json)
        const compare = async () =>
          compareGenerations(context, await existing(tenant), request, http.req.raw.signal)
        return http.json(await comparisons(compare))
      })
    })
    .get('/v1/status', async (http) => {
      await gate.caller(http, 'admin')
      return http.json(await readStatus(core))
    })
    .get(`${TENANT}*`, async (http) => {
      const row = await core.tenants.get(await tenantIn(http, TENANT))
      const [status] = await tenantStatuses(core, row ? [row.value] : [])
      if (status === undefined) throw new NearsideError('not_found', 'There is no such tenant.')
      return http.json(status)
    })
    .put(`${TENANT}*`, async (http) => {
      const tenant = await tenantIn(http, TENANT)
      return gate.withJson(http, async (json) =>
        order(http, tenant, { configure: await updateOf(context, parseWith(tenantSettingsSchema, json)) }),
      )
    })
    .delete(`${TENANT}*`, async (http) => order(http, await tenantIn(http, TENANT), { deleteTenant: true }))
}
