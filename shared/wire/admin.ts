import { z } from 'zod'
import { tenantAnswerChangeSchema, tenantAnswerSchema } from './answer.ts'
import { TAKEOVERS } from './descriptor.ts'
import { edgeReportSchema } from './edge-report.ts'
import { findingSchema } from './integrity.ts'
import { regionSchema } from './names.ts'
import { standbyRoleSchema } from './rollout.ts'
import { synonymsSchema } from './search.ts'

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
  canary: z
    .boolean()
    .optional()
    .describe('Builds the new model or shard count as a canary, and does not switch.'),
  dropStandby: z.boolean().optional().describe('Gives up the canary or the previous generation.'),
  answer: tenantAnswerChangeSchema.nullable().optional().describe('Null clears all of them.'),
  synonyms: synonymsSchema
    .nullable()
    .optional()
    .describe('Groups of equivalent terms, for queries. Null clears them.'),
})

export type TenantSettings = z.output<typeof tenantSettingsSchema>

const shardStatusSchema = z.object({
  region: z.string(),
  shard: z.int(),
  chunks: z.int().nullable().describe('Null while the log is being rebuilt.'),
  replicas: z.int().describe('Replicas that follow the log now.'),
  lagEntries: z.int().describe('Log entries that the slowest of them has yet to receive.'),
})

const shapeStatusSchema = z.object({ model: z.string(), shardCount: z.int() })

const buildStatusSchema = shapeStatusSchema.extend({
  failure: z.object({ detail: z.string(), attempts: z.int(), retryAt: z.string() }).nullable(),
})

const edgeSchema = z.object({
  id: z.string(),
  name: z.string(),
  region: z.string(),
  state: z
    .enum(['up', 'asleep', 'silent'])
    .describe('`asleep` is idle on purpose; `silent` is stopped or cut off.'),
  reportedAt: z.string(),
})

const tenantEdgeSchema = edgeSchema.extend({
  generation: z.string().nullable().describe('What it serves. Null for one that the core no longer has.'),
  loading: z.string().nullable().describe('The generation that it is about to switch to.'),
  missingModels: z.array(z.string()).describe("Those of the tenant's models that it was not deployed with."),
})

const processStatusSchema = z.object({ name: z.string(), fault: z.string().nullable() })

export type ProcessStatus = z.output<typeof processStatusSchema>

const edgeStatusSchema = edgeSchema.extend({ aggregators: edgeReportSchema.shape.aggregators })

export type EdgeStatus = z.output<typeof edgeStatusSchema>

export const tenantStatusSchema = z.object({
  tenant: z.string(),
  regions: z.array(z.string()),
  generation: z.string(),
  model: z.string(),
  shardCount: z.int(),
  answer: tenantAnswerSchema.optional(),
  synonyms: synonymsSchema.optional(),
  advice: z.string().optional().describe('A command that would make its searches better.'),
  building: buildStatusSchema.extend({ canary: z.boolean() }).nullable(),
  standby: buildStatusSchema
    .extend({
      role: standbyRoleSchema,
      generation: z.string().nullable().describe('Null until it is built.'),
      keptUntil: z.string().nullable(),
    })
    .nullable()
    .describe('What `promote` or `rollback` would switch to.'),
  draining: z
    .array(shapeStatusSchema.extend({ generation: z.string() }))
    .describe('Replaced generations, which get every write for as long as an edge serves them.'),
  edges: z.array(tenantEdgeSchema).describe('The edges that hold a copy of the tenant.'),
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
  natsNodes: z.array(processStatusSchema),
  ingestProcesses: z.array(processStatusSchema),
  edges: z.array(edgeStatusSchema).describe('Each edge process that has reported within a day.'),
  tenants: z.array(tenantStatusSchema),
  damage: z.array(findingSchema).describe("What each tenant's last check found: its first hundred at most."),
  rejectedTotal: z.int(),
  rejected: z.array(rejectionSchema).describe('The newest hundred at most, oldest first.'),
})

export type Status = z.output<typeof statusSchema>
