import { type Context, Hono } from 'hono'
import pLimit from 'p-limit'
import { z } from 'zod'
import { isErrorCode, messageOf, NearsideError } from '../../shared/errors.ts'
import type { Operation } from '../../shared/http/openapi.ts'
import type { Logger } from '../../shared/telemetry/logger.ts'
import {
  EXPORT_FORMAT,
  type ExportLine,
  statusSchema,
  type TenantSettings,
  tenantSettingsSchema,
  tenantStatusSchema,
} from '../../shared/wire/admin.ts'
import { changeSchema, changesResponseSchema } from '../../shared/wire/changes.ts'
import { tenantSchema } from '../../shared/wire/names.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { compareRequestSchema, compareResponseSchema, ROLLOUT_STEPS } from '../../shared/wire/rollout.ts'
import type { IngestContext } from '../context.ts'
import { changesToRestore } from '../documents.ts'
import { compareGenerations } from '../generations/compare.ts'
import { readStatus, tenantStatuses } from '../status.ts'
import type { Core } from '../stores/core.ts'
import type { IntakeRequest, TenantUpdate } from '../stores/intake.ts'
import type { TenantRecord } from '../stores/tenants.ts'
import { submit } from '../writing/replies.ts'
import { type Gate, pathRemainder, write } from './gate.ts'

const TENANT = '/v1/tenants/'
const COMPARE = '/v1/compare/'
const IMPORT = '/v1/import/'

const exportQuerySchema = z.strictObject({ tenant: tenantSchema.optional() })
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
  {
    method: 'get',
    path: '/v1/export',
    summary: 'Back up everything, as JSON lines',
    query: exportQuerySchema,
  },
  {
    method: 'post',
    path: `${IMPORT}{tenant}`,
    summary: 'Restore changes from a backup',
    request: z.object({ changes: z.array(changeSchema) }),
    response: changesResponseSchema,
  },
]

async function* exportLines(core: Core, only: string | undefined): AsyncGenerator<ExportLine> {
  yield { type: 'nearside-export', format: EXPORT_FORMAT }
  let changes = 0
  for (const { tenant, regions, generation, wanted } of await core.tenants.list()) {
    if (generation === null || (only !== undefined && tenant !== only)) continue
    const { shards, model } = wanted ?? generation
    yield { type: 'tenant', tenant, settings: { regions, shards, model: model.name } }
    for await (const change of changesToRestore(core, tenant)) {
      changes += 1
      yield { type: 'change', change }
    }
  }
  // A reader tells a whole backup from a cut one by this line.
  yield { type: 'end', changes }
}

function jsonLines(lines: AsyncGenerator<unknown>, log: Logger): ReadableStream<Uint8Array> {
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await lines.next().catch((error: unknown) => {
        // The status line is sent by now, so only the log can give the cause.
        log.error({ err: error }, 'export broke off')
        throw error
      })
      if (done) controller.close()
      else controller.enqueue(Buffer.from(`${JSON.stringify(value)}\n`))
    },
    cancel: async () => void (await lines.return(null)),
  })
}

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
    return parseWith(z.object({ tenant: tenantSchema }), { tenant: pathRemainder(http, prefix) }).tenant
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
    .get('/v1/export', async (http) => {
      await gate.caller(http, 'admin')
      const { tenant } = parseWith(exportQuerySchema, http.req.query())
      if (tenant !== undefined && !(await core.tenants.get(tenant))?.value.generation) {
        throw new NearsideError('not_found', `There is no tenant "${tenant}".`)
      }
      return new Response(jsonLines(exportLines(core, tenant), context.log), {
        headers: { 'content-type': 'application/x-ndjson' },
      })
    })
    .post(`${IMPORT}*`, async (http) => {
      const tenant = await tenantIn(http, IMPORT)
      return gate.withJson(http, async (json) => {
        const { body, status } = await write(context, tenant, { changes: gate.batchOf(json), restore: true })
        return http.json(body, status)
      })
    })
}
