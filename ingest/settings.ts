import { z } from 'zod'
import { positiveInt } from '../shared/base/positive.ts'
import { authSettingsSchema } from '../shared/http/authenticator.ts'
import { limitsSchema } from '../shared/wire/limits.ts'
import { regionSchema } from '../shared/wire/names.ts'
import { POSITIONS_PER_BATCH } from '../shared/wire/position.ts'
import { mappingsSchema } from './debezium-mapping.ts'
import { kafkaSourcesSchema } from './kafka-settings.ts'

const MIB = 1024 * 1024

export const ingestSettingsSchema = z.strictObject({
  regions: z.array(regionSchema).min(1),
  auth: authSettingsSchema,
  limits: limitsSchema
    .refine(
      (limits) => limits.batchChangesMax < POSITIONS_PER_BATCH,
      `batchChangesMax must be under ${POSITIONS_PER_BATCH}`,
    )
    .prefault({}),
  /** Copies of each stream: 1 on one NATS node, 3 on a cluster. */
  streamReplicas: z.int().min(1).max(5).default(1),
  /** What fits beside the model in a Worker. A self-hosted edge with a larger budget can take more. */
  shardChunksMax: positiveInt(60_000),
  /** How long a write is waited for before it is answered 202. */
  writeWaitMs: positiveInt(30_000),
  /** Bounds the intake, and separately the large bodies that wait beside it. */
  intakeBytesMax: positiveInt(1024 * MIB),
  /** Bounds one tenant's share of the intake. */
  intakeMessagesPerTenantMax: positiveInt(100_000),
  /** Tenants that one process writes at once; more take turns. Each may hold a whole batch and its vectors. */
  tenantsAtOnceMax: positiveInt(256),
  /** How long the previous generation keeps getting writes after a switch, so that it can be rolled back to. */
  rollbackKeptMs: positiveInt(7 * 24 * 3600_000),
  /** A changed shard is snapshotted at least this often. Replaced text leaves its region's streams in twice this. */
  snapshotEveryMs: positiveInt(15 * 60_000),
  /** How often snapshots, trimming and repairs are considered. */
  upkeepEveryMs: positiveInt(20_000),
  /** How often each shard's newest snapshot is read back and checked. */
  scrubEveryMs: positiveInt(6 * 3600_000),
  /** The tables whose Debezium events become documents. */
  debezium: mappingsSchema,
  /** Topics of changes, or of Debezium events. */
  kafka: kafkaSourcesSchema,
  /** Origins whose pages may call ingest. */
  corsOrigins: z.array(z.string()).default([]),
})

export type IngestSettings = z.output<typeof ingestSettingsSchema>
export type IngestSettingsInput = z.input<typeof ingestSettingsSchema>
