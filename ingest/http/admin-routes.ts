import pLimit from 'p-limit'
import { z } from 'zod'
import { isErrorCode, messageOf, NearsideError } from '../../shared/base/errors.ts'
import {
  statusSchema,
  type TenantSettings,
  tenantSettingsSchema,
  tenantStatusSchema,
} from '../../shared/wire/admin.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { compareRequestSchema, compareResponseSchema, type ROLLOUT_STEPS } from '../../shared/wire/rollout.ts'
import { submit } from '../changes/submit.ts'
import type { IngestContext } from '../context.ts'
import { compareGenerations } from '../generations/compare.ts'
import { readStatus, tenantStatuses } from '../status.ts'
import type { IntakeRequest, TenantUpdate } from '../stores/intake.ts'
import type { TenantRecord } from '../stores/tenants.ts'
import type { IngestCall, IngestRoute } from './route.ts'

const receiptSchema = z.object({ tenant: z.string(), writeToken: z.string() })

// Each comparison holds a whole shard in memory.
const comparisons = pLimit(1)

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

async function existing({ context, tenant }: IngestCall): Promise<TenantRecord> {
  const record = (await context.core.tenants.get(tenant))?.value
  if (record?.generation) return record
  throw new NearsideError('not_found', `There is no tenant "${tenant}".`)
}

async function order({ context, tenant }: IngestCall, request: IntakeRequest): Promise<Response> {
  const { core, settings } = context
  const { finished, writeToken, outcomes } = await submit(core, tenant, request, settings.writeWaitMs)
  const error = outcomes.get(0)?.error
  if (error) throw new NearsideError(isErrorCode(error.code) ? error.code : 'internal', error.detail)
  return Response.json({ tenant, writeToken }, { status: finished ? 200 : 202 })
}

function rolloutRoute(step: (typeof ROLLOUT_STEPS)[number], summary: string): IngestRoute {
  return {
    method: 'post',
    path: `/v1/${step}/{tenant}`,
    scope: 'admin',
    summary,
    response: receiptSchema,
    handle: (call) => existing(call).then(() => order(call, { configure: { step } })),
  }
}

export const ADMIN_ROUTES: IngestRoute[] = [
  {
    method: 'get',
    path: '/v1/status',
    scope: 'admin',
    summary: 'Tiers, tenants, generations, shard sizes, lag and rejected changes',
    response: statusSchema,
    handle: async ({ context }) => Response.json(await readStatus(context.core)),
  },
  {
    method: 'get',
    path: '/v1/tenants/{tenant}',
    scope: 'admin',
    summary: "A tenant's status",
    response: tenantStatusSchema,
    async handle({ context: { core }, tenant }) {
      const row = await core.tenants.get(tenant)
      const [status] = await tenantStatuses(core, row ? [row.value] : [])
      if (status === undefined) throw new NearsideError('not_found', 'There is no such tenant.')
      return Response.json(status)
    },
  },
  {
    method: 'put',
    path: '/v1/tenants/{tenant}',
    scope: 'admin',
    summary: "Set a tenant's regions, shard count or model",
    request: tenantSettingsSchema,
    response: receiptSchema,
    handle: (call) =>
      call.withJson(async (json) =>
        order(call, { configure: await updateOf(call.context, parseWith(tenantSettingsSchema, json)) }),
      ),
  },
  {
    method: 'delete',
    path: '/v1/tenants/{tenant}',
    scope: 'admin',
    summary: 'Delete a tenant and all it holds',
    response: receiptSchema,
    handle: (call) => order(call, { deleteTenant: true }),
  },
  {
    method: 'post',
    path: '/v1/compare/{tenant}',
    scope: 'admin',
    summary: 'Run queries on the active generation and on the canary or the previous one',
    request: compareRequestSchema,
    response: compareResponseSchema,
    handle: (call) =>
      call.withJson(async (json) => {
        const asked = parseWith(compareRequestSchema, json)
        const compare = async () =>
          compareGenerations(call.context, await existing(call), asked, call.request.signal)
        return Response.json(await comparisons(compare))
      }),
  },
  rolloutRoute('promote', 'Switch to the canary'),
  rolloutRoute('rollback', 'Cancel a build, drop the canary, or switch back to the previous generation'),
]
