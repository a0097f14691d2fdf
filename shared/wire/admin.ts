import { z } from 'zod'
import { TAKEOVERS } from '../replication/descriptor.ts'
import { changeSchema } from './changes.ts'
import { regionSchema, tenantSchema } from './names.ts'

// Each shard of a search is a subrequest, and each write sends every shard a watermark.
const SHARDS_MAX = 64

/** `PUT /v1/tenants/{tenant}`. A field left out keeps its value. */
export const tenantSettingsSchema = z.strictObject({
  regions: z
    .array(regionSchema)
    .min(1, 'must name a region; send null for all')
    .nullable()
    .optional()
    .describe("The default and the ceiling for the tenant's documents; null means every region."),
  shards: z.int().min(1).max(SHARDS_MAX).optional(),
  model: z.string().min(1).max(1000).optional().describe('A hub name, or a folder on the ingest machines.'),
  takeover: z.enum(TAKEOVERS).optional(),
  rebuild: z.boolean().optional().describe('Builds a new generation even though nothing else changes.'),
})

export type TenantSettings = z.output<typeof tenantSettingsSchema>

const shardStatusSchema = z.object({
  region: z.string(),
  shard: z.int(),
  chunks: z.int().nullable().describe('Null while the log is being rebuilt.'),
  replicas: z.int().describe('Replicas that follow the log now.'),
  lagEntries: z.int().describe('Log entries that the slowest of them has yet to receive.'),
})

export const tenantStatusSchema = z.object({
  tenant: z.string(),
  regions: z.array(z.string()),
  generation: z.string(),
  model: z.string(),
  shardCount: z.int(),
  building: z.object({ model: z.string(), shardCount: z.int() }).nullable(),
  waitingMessages: z.int(),
  shards: z.array(shardStatusSchema),
})

export type TenantStatus = z.output<typeof tenantStatusSchema>

export const rejectionSchema = z.object({
  tenant: z.string().nullable(),
  id: z.string().nullable(),
  code: z.string(),
  detail: z.string(),
  at: z.string(),
  /** What was published over NATS, where nobody was there to hear the refusal. */
  payload: z.string().optional(),
})

export type Rejection = z.output<typeof rejectionSchema>

export const statusSchema = z.object({
  coreId: z.string(),
  regions: z.array(z.string()),
  tenants: z.array(tenantStatusSchema),
  rejectedTotal: z.int(),
  rejected: z.array(rejectionSchema).describe('The newest hundred at most, oldest first.'),
})

export type Status = z.output<typeof statusSchema>

export const EXPORT_FORMAT = 1

/** A line of `GET /v1/export`. Changes belong to the tenant line before them. */
export const exportLineSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('nearside-export'), format: z.int() }),
  z.object({ type: z.literal('tenant'), tenant: tenantSchema, settings: tenantSettingsSchema }),
  z.object({ type: z.literal('change'), change: changeSchema }),
  z.object({ type: z.literal('end'), changes: z.int() }),
])

export type ExportLine = z.output<typeof exportLineSchema>
