/** The tables of `nearside.toml`. Each takes its keys from the schema of the tier that reads them. */
import { z } from 'zod'
import { aggregatorSettingsSchema } from '../../aggregator/settings.ts'
import { kafkaTablesSchema } from '../../ingest/kafka-settings.ts'
import { ingestSettingsSchema } from '../../ingest/settings.ts'
import { DEFAULT_EMBEDDER, MULTILINGUAL_RERANKER } from '../../node/models/presets.ts'
import { remoteModelSettingsSchema } from '../../node/models/remote/remote-server.ts'
import { DEVICES } from '../../node/models/settings.ts'
import { authSettingsSchema } from '../../shared/http/authenticator.ts'
import { edgeSettingsSchema } from '../../shared/settings/edge.ts'
import { llmHeadersSchema, llmSettingsSchema } from '../../shared/settings/llm.ts'
import { replicaSettingsSchema } from '../../shared/settings/replica.ts'
import { regionSchema } from '../../shared/wire/names.ts'

export const CONFIG_FORMAT = 1

export const DEFAULT_PORTS = {
  edge: 8787,
  ingest: 8790,
  aggregator: 8791,
  edgeAdmin: 9787,
  nats: 4222,
  websocket: 9222,
  route: 6222,
}

/** Zod's own `omit` refuses a schema that has refinements. Those are checked once a tier's settings are whole. */
function without<Shape extends z.ZodRawShape, Key extends keyof Shape>(
  { shape }: { shape: Shape },
  ...keys: Key[]
): Omit<Shape, Key> {
  const kept = Object.entries(shape).filter(([key]) => !keys.includes(key as Key))
  return Object.fromEntries(kept) as Omit<Shape, Key>
}

function secretIn(variable: string): z.ZodOptional<z.ZodNever> {
  return z.never(`is a secret, and every machine has this file; set ${variable} instead`).optional()
}

const port = z.int().min(0).max(65_535)
const threads = z.int().positive().optional()
const drainMs = z.int().positive().default(20_000)
const hostSchema = z
  .string()
  .regex(/^(?:[\w.-]+|[\da-f]*:[\da-f]*:[\da-f:.]*)$/i, 'must be a host name or an address, without a port')

const listener = (fallback: number) => ({
  host: hostSchema.default('127.0.0.1'),
  port: port.default(fallback),
})

const modelServerSchema = (variable: string) =>
  remoteModelSettingsSchema.extend({ apiKey: secretIn(variable) })

const edge = edgeSettingsSchema.shape
const routedRegion = edge.regions.unwrap().valueType
const regionLink = replicaSettingsSchema.shape.regions.valueType

const natsSchema = z.strictObject({
  nodes: z
    .array(
      z.strictObject({
        host: hostSchema,
        port: port.min(1).default(DEFAULT_PORTS.nats),
        websocketPort: port.min(1).default(DEFAULT_PORTS.websocket),
        routePort: port.min(1).default(DEFAULT_PORTS.route),
        storeDir: z.string().min(1).optional(),
      }),
    )
    .refine(({ length }) => [1, 3, 5].includes(length), 'must list one node, or a cluster of three or five'),
  tls: z
    .strictObject({ certFile: z.string(), keyFile: z.string(), caFile: z.string().optional() })
    .optional(),
  servers: z
    .array(z.url({ protocol: /^(nats|tls)$/ }))
    .min(1)
    .optional(),
})

const variableSchema = z.string().regex(/^NEARSIDE_[A-Z0-9_]+$/, 'must name a NEARSIDE_* variable')

const llmSchema = z.strictObject({
  ...without(llmSettingsSchema, 'key', 'cacheSaltSecret'),
  key: secretIn('NEARSIDE_LLM_API_KEY'),
  keyVariable: variableSchema.optional(),
  headerVariables: z.record(llmHeadersSchema.keyType, variableSchema).default({}),
  cacheSalt: z.boolean().default(false),
})

const edgeSchema = z.strictObject({
  ...listener(DEFAULT_PORTS.edge),
  adminHost: hostSchema.default('127.0.0.1'),
  adminPort: port.default(DEFAULT_PORTS.edgeAdmin),
  firstProcessPort: port.min(1).optional(),
  processes: z.int().min(1).max(256).optional(),
  drainMs,
  ...without(
    edgeSettingsSchema,
    'region',
    'regions',
    'aggregators',
    'overflow',
    'llms',
    'auth',
    'model',
    'answer',
    'limits',
    'logLevel',
  ),
  ...without(replicaSettingsSchema, 'regions'),
})

const aggregatorSchema = z.strictObject({
  ...listener(DEFAULT_PORTS.aggregator),
  threads,
  ...without(aggregatorSettingsSchema, 'region', 'secrets', 'auth', 'llms', 'answer'),
})

const ingestSchema = z.strictObject({
  ...listener(DEFAULT_PORTS.ingest),
  threads,
  drainMs,
  vectorCache: z.string().min(1).optional(),
  embeddingServer: modelServerSchema('NEARSIDE_EMBEDDING_API_KEY').optional(),
  ...without(ingestSettingsSchema, 'regions', 'auth', 'limits', 'streamReplicas', 'kafka'),
  kafka: kafkaTablesSchema,
})

const regionTableSchema = z.strictObject({
  ...without(routedRegion, 'llms'),
  ...without(regionLink, 'servers', 'user'),
  websockets: regionLink.shape.servers.optional(),
  llms: z.array(llmSchema).default([]),
  rerankServer: modelServerSchema('NEARSIDE_RERANK_API_KEY').optional(),
  edge: edgeSchema.prefault({}),
  aggregator: aggregatorSchema.prefault({}),
})

export const fleetConfigSchema = z.strictObject({
  format: z.literal(CONFIG_FORMAT, `must be ${CONFIG_FORMAT}, or needs a newer Nearside`).optional(),
  logLevel: edge.logLevel,
  nats: natsSchema,
  auth: z
    .strictObject({
      ...without(authSettingsSchema, 'jwks', 'providerJwks'),
      jwksFile: z.string().min(1).optional(),
      ownKeys: z.boolean().default(true),
    })
    .refine(
      (auth) => auth.ownKeys || auth.jwksFile || auth.jwksUrl,
      'without "ownKeys", needs "jwksFile" or "jwksUrl"',
    )
    .prefault({}),
  models: z
    .strictObject({
      embedder: z.string().min(1).default(DEFAULT_EMBEDDER),
      otherEmbedders: z.array(z.string().min(1)).default([]),
      reranker: z.string().min(1).optional(),
      multilingualReranker: z.string().min(1).default(MULTILINGUAL_RERANKER),
      smallReranker: z.string().min(1).optional(),
      runtime: z.enum(['tuned', 'onnx']).optional(),
      device: z.enum(DEVICES).optional(),
    })
    .prefault({}),
  limits: ingestSettingsSchema.shape.limits,
  answer: edge.answer,
  ingest: ingestSchema.prefault({}),
  edge: edgeSchema.prefault({}),
  aggregator: aggregatorSchema.prefault({}),
  regions: z
    .record(regionSchema, regionTableSchema)
    .refine((regions) => Object.keys(regions).length > 0, 'needs a table such as [regions.eu]'),
})

export type ConfigTables = z.output<typeof fleetConfigSchema>
export type NatsNode = ConfigTables['nats']['nodes'][number]
export type RegionTable = ConfigTables['regions'][string]
