import { type Context, Hono } from 'hono'
import { z } from 'zod'
import { NearsideError } from '../../shared/base/errors.ts'
import type { Operation } from '../../shared/http/openapi.ts'
import { resourceName } from '../../shared/http/resource-name.ts'
import { importPlanSchema, importRequestSchema, restoredSettingsSchema } from '../../shared/wire/backup.ts'
import { changesResponseSchema, restoredChangeSchema } from '../../shared/wire/changes.ts'
import { verificationSchema, verifyRequestSchema } from '../../shared/wire/integrity.ts'
import { tenantSchema } from '../../shared/wire/names.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { exportLines } from '../backups/export.ts'
import { modelNamed, planImport } from '../backups/import-plan.ts'
import { submit, write } from '../changes/submit.ts'
import type { IngestContext } from '../context.ts'
import { knownTenants, readSettings } from '../integrity/descriptors.ts'
import { verifyTenant } from '../integrity/verify.ts'
import type { Core } from '../stores/core.ts'
import type { Gate } from './gate.ts'
import { jsonLines } from './json-lines.ts'

const IMPORT = '/v1/import/'

const exportQuerySchema = z.strictObject({ tenant: tenantSchema.optional() })
const importQuerySchema = z.object({
  overwrite: z
    .enum(['true', 'false'])
    .optional()
    .describe('Replaces stored edits and deletes, unless their version is higher.'),
})

export const BACKUP_OPERATIONS: Operation[] = [
  {
    method: 'get',
    path: '/v1/export',
    summary: 'Back up everything, as JSON lines',
    query: exportQuerySchema,
  },
  {
    method: 'post',
    path: '/v1/import',
    summary: 'Check that a backup can be restored, and say which settings it would change',
    request: importRequestSchema,
    response: importPlanSchema,
  },
  {
    method: 'put',
    path: `${IMPORT}{tenant}`,
    summary: "Restore a tenant's settings, even regions that the fleet lacks",
    request: restoredSettingsSchema,
  },
  {
    method: 'post',
    path: `${IMPORT}{tenant}`,
    summary: 'Restore changes from a backup',
    query: importQuerySchema,
    request: z.object({ changes: z.array(restoredChangeSchema) }),
    response: changesResponseSchema,
  },
  {
    method: 'post',
    path: '/v1/verify',
    summary: 'Check what is stored. The reply has a JSON line for each tenant',
    request: verifyRequestSchema,
    response: verificationSchema,
  },
]

/** Tenants whose settings are lost are among them, so that they are reported. */
async function existingTenants(core: Core, only: string | undefined): Promise<string[]> {
  const tenants: string[] = []
  for (const tenant of only === undefined ? await knownTenants(core) : [only]) {
    const { row, forgotten } = await readSettings(core, tenant)
    if (row?.value.generation || forgotten !== null) tenants.push(tenant)
  }
  if (only === undefined || tenants.length > 0) return tenants
  throw new NearsideError('not_found', `There is no tenant "${only}".`)
}

export function backupRoutes(context: IngestContext, gate: Gate): Hono {
  const { core, models, settings, log } = context

  async function tenantIn(http: Context): Promise<string> {
    await gate.caller(http, 'admin')
    return parseWith(z.object({ tenant: tenantSchema }), { tenant: resourceName(http.req.url, IMPORT) })
      .tenant
  }

  return new Hono()
    .get('/v1/export', async (http) => {
      await gate.caller(http, 'admin')
      const tenants = await existingTenants(core, parseWith(exportQuerySchema, http.req.query()).tenant)
      return jsonLines((signal) => exportLines(context, tenants, signal), log)
    })
    .post('/v1/import', async (http) => {
      await gate.caller(http, 'admin')
      return gate.withJson(http, async (json) =>
        http.json(await planImport(context, parseWith(importRequestSchema, json))),
      )
    })
    .put(`${IMPORT}*`, async (http) => {
      const tenant = await tenantIn(http)
      return gate.withJson(http, async (json) => {
        const saved = parseWith(restoredSettingsSchema, json)
        const model = saved.model === undefined ? undefined : await modelNamed(models, tenant, saved.model)
        const { finished, writeToken } = await submit(
          core,
          tenant,
          { configure: { ...saved, model } },
          settings.writeWaitMs,
        )
        return http.json({ tenant, writeToken }, finished ? 200 : 202)
      })
    })
    .post(`${IMPORT}*`, async (http) => {
      const tenant = await tenantIn(http)
      const overwrite = parseWith(importQuerySchema, http.req.query()).overwrite === 'true'
      return gate.withJson(http, async (json) => {
        const { body, status } = await write(context, tenant, {
          changes: gate.batchOf(json),
          restore: true,
          overwrite,
        })
        return http.json(body, status)
      })
    })
    .post('/v1/verify', async (http) => {
      await gate.caller(http, 'admin')
      return gate.withJson(http, async (json) => {
        const request = parseWith(verifyRequestSchema, json)
        const tenants = await existingTenants(core, request.tenant)
        return jsonLines(async function* (signal) {
          for (const tenant of tenants) yield await verifyTenant(context, tenant, request, signal)
        }, log)
      })
    })
}
