import { readFileSync } from 'node:fs'
/** From the fleet's configuration and one machine's secrets to the settings that its tier takes. */
import { z } from 'zod'
import { type AggregatorSettings, aggregatorSettingsSchema } from '../../aggregator/settings.ts'
import type { KafkaSource, KafkaTable } from '../../ingest/kafka-settings.ts'
import { type IngestSettings, ingestSettingsSchema } from '../../ingest/settings.ts'
import type { NatsAccess } from '../../node/nats/connections.ts'
import { INGEST_USER, regionalIngestUser } from '../../node/nats/users.ts'
import { readJsonFile } from '../../node/system/json-file.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { AuthSettings } from '../../shared/http/authenticator.ts'
import { edgeSettingsSchema } from '../../shared/settings/edge.ts'
import type { LlmSettings } from '../../shared/settings/llm.ts'
import { natsPasswordVariable } from '../../shared/settings/replica.ts'
import { tierSecretSchema } from '../../shared/wire/aggregator.ts'
import type { EdgeConfiguration } from '../workerd/edge-worker.ts'
import { type FleetConfig, parseFrom, pathIn } from './config.ts'
import { natsServers, natsWebsockets } from './nats-nodes.ts'
import {
  CACHE_SALT_SECRET,
  METRICS_TOKEN,
  OTHER_TIER_SECRET,
  PUBLIC_KEYS,
  type Secrets,
  TIER_SECRET,
  userPasswordVariable,
} from './secrets.ts'

const LLM_API_KEY = 'NEARSIDE_LLM_API_KEY'

const publicKeySchema = z
  .looseObject({ kid: z.string() })
  .refine((key) => !('d' in key || 'k' in key), 'is a private key; give only public ones')
const keySetSchema = z.object({ keys: z.array(publicKeySchema).min(1) })

type PublicKey = z.output<typeof publicKeySchema>

function ownKeys(secrets: Secrets): PublicKey[] {
  const json = Buffer.from(secrets.require(PUBLIC_KEYS), 'base64url').toString()
  try {
    return keySetSchema.parse(JSON.parse(json)).keys
  } catch (cause) {
    throw new NearsideError(
      'invalid_config',
      `${PUBLIC_KEYS} is not what \`nearside init\` wrote; copy it again.`,
      { cause },
    )
  }
}

function keysInFile(path: string): PublicKey[] {
  const keys = readJsonFile(path, keySetSchema)?.keys
  if (keys === undefined) throw new NearsideError('invalid_config', `"auth.jwksFile": there is no ${path}.`)
  return keys
}

function authOf(config: FleetConfig, secrets: Secrets): AuthSettings {
  const { ownKeys: acceptsOwn, jwksFile, ...auth } = config.auth
  return {
    ...auth,
    jwks: { keys: acceptsOwn ? ownKeys(secrets) : [] },
    providerJwks: jwksFile === undefined ? undefined : { keys: keysInFile(pathIn(config, jwksFile)) },
  }
}

function llmsOf(config: FleetConfig, region: string, secrets: Secrets): LlmSettings[] {
  return config.regions[region].llms.map(({ keyVariable, headerVariables, cacheSalt, ...llm }) => ({
    ...llm,
    headers: {
      ...llm.headers,
      ...Object.fromEntries(
        Object.entries(headerVariables).map(([name, variable]) => [name, secrets.require(variable)]),
      ),
    },
    key: keyVariable && secrets.require(keyVariable),
    cacheSaltSecret: cacheSalt ? secrets.require(CACHE_SALT_SECRET) : undefined,
  }))
}

function tierSecretIn(secrets: Secrets, variable: string): string {
  return parseFrom(variable, tierSecretSchema, secrets.require(variable))
}

/** The keys of a table that `schema` knows. The rest say how to run the process. */
function settingsIn(table: object, schema: z.ZodObject): object {
  return Object.fromEntries(Object.entries(table).filter(([key]) => key in schema.shape))
}

function kafkaSourceOf(
  config: FleetConfig,
  { tls, sasl, ...table }: KafkaTable,
  secrets: Secrets,
): KafkaSource {
  if (table.format === 'debezium' && config.ingest.debezium.length === 0)
    throw new NearsideError(
      'invalid_config',
      `${config.path}: topics of Debezium events need an [[ingest.debezium]] table.`,
    )
  const pem = (path: string | undefined): string | undefined =>
    path && readFileSync(pathIn(config, path), 'utf8')
  return {
    ...table,
    tls:
      typeof tls === 'object' ? { ca: pem(tls.caFile), cert: pem(tls.certFile), key: pem(tls.keyFile) } : tls,
    sasl: sasl && {
      mechanism: sasl.mechanism,
      username: sasl.username,
      password: secrets.require(sasl.passwordVariable),
    },
  }
}

export function ingestSettingsOf(config: FleetConfig, secrets: Secrets): IngestSettings {
  return parseFrom(config.path, ingestSettingsSchema, {
    ...settingsIn(config.ingest, ingestSettingsSchema),
    kafka: config.ingest.kafka.map((table) => kafkaSourceOf(config, table, secrets)),
    regions: Object.keys(config.regions),
    auth: authOf(config, secrets),
    limits: config.limits,
    streamReplicas: config.nats.nodes.length,
  })
}

export function ingestAccessOf(config: FleetConfig, secrets: Secrets): NatsAccess {
  const users = [INGEST_USER, ...Object.keys(config.regions).map(regionalIngestUser)]
  const passwords = Object.fromEntries(
    users.map((user) => [user, secrets.require(userPasswordVariable(user))]),
  )
  return { servers: natsServers(config), passwordOf: (user) => passwords[user] }
}

export function aggregatorSettingsOf(
  config: FleetConfig,
  region: string,
  secrets: Secrets,
): AggregatorSettings {
  const accepted = secrets.get(OTHER_TIER_SECRET) ? [TIER_SECRET, OTHER_TIER_SECRET] : [TIER_SECRET]
  return parseFrom(config.path, aggregatorSettingsSchema, {
    ...settingsIn(config.regions[region].aggregator, aggregatorSettingsSchema),
    region,
    secrets: accepted.map((variable) => tierSecretIn(secrets, variable)),
    auth: authOf(config, secrets),
    llms: llmsOf(config, region, secrets).map((llm) => ({
      ...llm,
      key: llm.key ?? secrets.get(LLM_API_KEY),
    })),
    answer: config.answer,
  })
}

/** One region's edge, on workerd or on Cloudflare. `model` is the fingerprint of the fleet's embedder. */
export function edgeConfigurationOf(
  config: FleetConfig,
  region: string,
  secrets: Secrets,
  model?: string,
): EdgeConfiguration {
  const { edge, aggregators, overflow, locationHint, jurisdiction } = config.regions[region]
  const { memoryBytesMax, replicas, pinned, idleAfterMs, sweepEveryMs } = edge
  const { limits, answer, logLevel } = config
  const link = { servers: natsWebsockets(config, region), locationHint, jurisdiction }
  return {
    edge: parseFrom(config.path, edgeSettingsSchema, {
      ...settingsIn(edge, edgeSettingsSchema),
      ...{ region, model, aggregators, overflow, limits, answer, logLevel },
      auth: authOf(config, secrets),
      llms: llmsOf(config, region, secrets),
    }),
    replica: { regions: { [region]: link }, memoryBytesMax, replicas, pinned, idleAfterMs, sweepEveryMs },
    natsPassword: secrets.require(natsPasswordVariable(region)),
    tierSecret: aggregators.length > 0 ? tierSecretIn(secrets, TIER_SECRET) : undefined,
    llmApiKey: secrets.get(LLM_API_KEY),
    metricsToken: edge.openMetrics ? undefined : secrets.get(METRICS_TOKEN),
  }
}
