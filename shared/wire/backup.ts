import { z } from 'zod'
import { tenantSettingsSchema } from './admin.ts'
import { restoredChangeSchema } from './changes.ts'
import { tenantSchema } from './names.ts'

export const EXPORT_FORMAT = 1

/** What a backup keeps of a tenant's settings. A canary is not among them. */
export const restoredSettingsSchema = tenantSettingsSchema.omit({
  rebuild: true,
  canary: true,
  dropStandby: true,
})

/** Where and when a backup was taken. The first release's backups do not say. */
const originSchema = z.object({
  coreId: z.string(),
  position: z.int().describe('No change after this had been sent when the export began.'),
  regions: z.array(z.string()),
})

export type BackupOrigin = z.output<typeof originSchema>

const missingSchema = z.object({
  type: z.literal('missing'),
  tenant: z.string(),
  id: z.string().optional(),
  detail: z.string(),
})

export type Missing = Omit<z.output<typeof missingSchema>, 'type'>

/** A line of `GET /v1/export`. Changes belong to the tenant line before them. */
export const exportLineSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('nearside-export'), format: z.int() }),
  z.object({ type: z.literal('tenant'), tenant: tenantSchema, settings: restoredSettingsSchema }),
  z.object({ type: z.literal('change'), change: restoredChangeSchema }),
  missingSchema,
  z.object({ type: z.literal('end'), changes: z.int(), origin: originSchema.optional() }),
])

export type ExportLine = z.output<typeof exportLineSchema>

/** `POST /v1/import`, which writes nothing. */
export const importRequestSchema = z.strictObject({
  origin: originSchema.optional(),
  tenants: z.array(
    z.strictObject({
      tenant: tenantSchema,
      settings: restoredSettingsSchema,
      regions: z.array(z.string()).describe('Those that its documents name.'),
    }),
  ),
  restoreDeleted: z.boolean().optional().describe('Includes tenants that were deleted after the backup.'),
  overwrite: z.boolean().optional().describe("Prefers the backup's settings to the stored ones."),
  allowMissingRegions: z.boolean().optional(),
})

export type ImportRequest = z.output<typeof importRequestSchema>

export const importPlanSchema = z.object({
  tenants: z
    .array(z.object({ tenant: z.string(), settings: restoredSettingsSchema }))
    .describe('Those to restore, each with the settings to change first.'),
  deleted: z.array(z.string()).describe('Left out, because they were deleted after the backup.'),
  sameCore: z.boolean(),
})

export type ImportPlan = z.output<typeof importPlanSchema>
