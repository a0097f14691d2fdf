import { z } from 'zod'
import { NearsideError } from '../../shared/base/errors.ts'
import { importPlanSchema, importRequestSchema, restoredSettingsSchema } from '../../shared/wire/backup.ts'
import { changesResponseSchema, restoredChangeSchema } from '../../shared/wire/changes.ts'
import { verificationSchema, verifyRequestSchema } from '../../shared/wire/integrity.ts'
import { tenantSchema } from '../../shared/wire/names.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { exportLines } from '../backups/export.ts'
import { modelNamed, planImport } from '../backups/import-plan.ts'
import { submit, write } from '../changes/submit.ts'
import { knownTenants, readSettings } from '../integrity/descriptors.ts'
import { verifyTenant } from '../integrity/verify.ts'
import type { Core } from '../stores/core.ts'
import { jsonLines } from './json-lines.ts'
import { batchOf, type IngestRoute } from './route.ts'

const exportQuerySchema = z.strictObject({ tenant: tenantSchema.optional() })
const importQuerySchema = z.object({
  overwrite: z
    .enum(['true', 'false'])
    .optional()
    .describe('Replaces stored edits and deletes, unless their version is higher.'),
})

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

export const BACKUP_ROUTES: IngestRoute[] = [
  {
    method: 'get',
    path: '/v1/export',
    scope: 'admin',
    summary: 'Back up everything, as JSON lines',
    query: exportQuerySchema,
    async handle({ context, query }) {
      const tenants = await existingTenants(context.core, parseWith(exportQuerySchema, query).tenant)
      return jsonLines((signal) => exportLines(context, tenants, signal), context.log)
    },
  },
  {
    method: 'post',
    path: '/v1/import',
    scope: 'admin',
    summary: 'Check that a backup can be restored, and say which settings it would change',
    request: importRequestSchema,
    response: importPlanSchema,
    handle: ({ context, withJson }) =>
      withJson(async (json) =>
        Response.json(await planImport(context, parseWith(importRequestSchema, json))),
      ),
  },
  {
    method: 'put',
    path: '/v1/import/{tenant}',
    scope: 'admin',
    summary: "Restore a tenant's settings, even regions that the fleet lacks",
    request: restoredSettingsSchema,
    handle: ({ context: { core, models, settings }, tenant, withJson }) =>
      withJson(async (json) => {
        const saved = parseWith(restoredSettingsSchema, json)
        const model = saved.model === undefined ? undefined : await modelNamed(models, tenant, saved.model)
        const request = { configure: { ...saved, model } }
        const { finished, writeToken } = await submit(core, tenant, request, settings.writeWaitMs)
        return Response.json({ tenant, writeToken }, { status: finished ? 200 : 202 })
      }),
  },
  {
    method: 'post',
    path: '/v1/import/{tenant}',
    scope: 'admin',
    summary: 'Restore changes from a backup',
    query: importQuerySchema,
    request: z.object({ changes: z.array(restoredChangeSchema) }),
    response: changesResponseSchema,
    handle({ context, tenant, query, withJson }) {
      const overwrite = parseWith(importQuerySchema, query).overwrite === 'true'
      return withJson(async (json) => {
        const changes = batchOf(context, json)
        const { body, status } = await write(context, tenant, { changes, restore: true, overwrite })
        return Response.json(body, { status })
      })
    },
  },
  {
    method: 'post',
    path: '/v1/verify',
    scope: 'admin',
    summary: 'Check what is stored. The reply has a JSON line for each tenant',
    request: verifyRequestSchema,
    response: verificationSchema,
    handle: ({ context, withJson }) =>
      withJson(async (json) => {
        const request = parseWith(verifyRequestSchema, json)
        const tenants = await existingTenants(context.core, request.tenant)
        return jsonLines(async function* (signal) {
          for (const tenant of tenants) yield await verifyTenant(context, tenant, request, signal)
        }, context.log)
      }),
  },
]
