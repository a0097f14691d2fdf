import * as z from 'zod'
import { tenantSchema } from '../shared/wire/names.ts'

const saslSchema = z.strictObject({
  mechanism: z.enum(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512']),
  username: z.string().min(1),
  password: z.string().min(1),
})

const sourceSchema = z.strictObject({
  brokers: z.array(z.string().regex(/^[^/\s]+:\d+$/, 'must be HOST:PORT')).min(1),
  topics: z.array(z.string().regex(/^[\w.-]{1,249}$/, "must be a topic's name")).min(1),
  /** Ingest processes with one group share its partitions. */
  group: z.string().min(1).default('nearside'),
  format: z.enum(['changes', 'debezium']),
  /** For changes: one tenant for all, or the header that names each record's. */
  tenant: tenantSchema.optional(),
  tenantHeader: z.string().min(1).optional(),
  /** How long a process that has died keeps its partitions. */
  sessionTimeoutMs: z.int().min(1000).default(15_000),
  /** Certificates and the key, in PEM. By default it is on with `sasl`, so that no password goes in the clear. */
  tls: z
    .union([z.boolean(), z.strictObject({ ca: z.string(), cert: z.string(), key: z.string() }).partial()])
    .optional(),
  sasl: saslSchema.optional(),
})

type Source = Pick<z.output<typeof sourceSchema>, 'format' | 'tenant' | 'tenantHeader' | 'group' | 'brokers'>

function listOf<Schema extends z.ZodType<Source>>(source: Schema): z.ZodDefault<z.ZodArray<Schema>> {
  const namesTenantRightly = ({ format, tenant, tenantHeader }: Source): boolean =>
    [tenant, tenantHeader].filter(Boolean).length === (format === 'changes' ? 1 : 0)
  const groupsDiffer = (sources: Source[]): boolean =>
    new Set(sources.map(({ group, brokers }) => `${group} ${brokers.toSorted()}`)).size === sources.length
  return z
    .array(
      source.refine(
        namesTenantRightly,
        'needs either "tenant" or "tenantHeader" for changes, and neither for debezium',
      ),
    )
    .refine(groupsDiffer, 'tables with the same brokers each need a "group" of their own')
    .default([])
}

export const kafkaSourcesSchema = listOf(sourceSchema)

export type KafkaSource = z.output<typeof sourceSchema>

/** As `nearside.toml` has them, with files and variables in place of secrets. */
export const kafkaTablesSchema = listOf(
  sourceSchema.extend({
    tls: z
      .union([
        z.boolean(),
        z.strictObject({ caFile: z.string(), certFile: z.string(), keyFile: z.string() }).partial(),
      ])
      .optional(),
    sasl: saslSchema
      .omit({ password: true })
      .extend({ passwordVariable: z.string().min(1).default('NEARSIDE_KAFKA_PASSWORD') })
      .optional(),
  }),
)

export type KafkaTable = z.output<typeof kafkaTablesSchema>[number]
