/** The fleet that `nearside dev` runs: a configuration and its secrets, made in memory. */
import { createHmac } from 'node:crypto'
import { z } from 'zod'
import { INGEST_USER, regionalIngestUser } from '../../node/nats/users.ts'
import { httpUrl } from '../../node/server/http-server.ts'
import type { LogLevel } from '../../node/server/logger.ts'
import { createJsonFile, readJsonFile } from '../../node/system/json-file.ts'
import { randomHex } from '../../shared/base/bytes.ts'
import type { RuntimeName } from '../../shared/model/model.ts'
import { edgeUser, natsPasswordVariable } from '../../shared/settings/replica.ts'
import { overlay } from '../../shared/wire/json-object.ts'
import type { DataFolder } from '../data/data-folder.ts'
import { configFrom, type FleetConfig } from '../fleet/config.ts'
import {
  PUBLIC_KEYS,
  type Secrets,
  secretsFrom,
  TIER_SECRET,
  userPasswordVariable,
} from '../fleet/secrets.ts'
import { ensureSigningKeys, publicKeySet } from '../keys/signing-keys.ts'
import { tokenCommand } from '../keys/token-command.ts'
import { LOOPBACK, type StackPorts } from './ports.ts'

export interface StackOptions {
  data: DataFolder
  regions: string[]
  /** The first edge's port; 0 takes free ones. */
  port: number
  runtime?: RuntimeName
  /** By hub name or folder. */
  model?: string
  reranker?: string
  smallReranker?: string
  /** As in `[[regions.NAME.llms]]`. */
  llms?: object[]
  /** For each model; by default, one for each core. */
  threads?: number
  vectorCache?: string
  logLevel?: LogLevel
  queryLog?: boolean
  /** Tables of `nearside.toml`, laid over the stack's own. A tier reads them each time that it starts. */
  tables?: object
}

// Ctrl-C should be quick. A replica commits each change with its position, so it can be cut off at any moment.
const DRAIN_MS = { edge: 100, ingest: 1000 }

const urlOf = (port: number, host = LOOPBACK): string => httpUrl({ host, port })

export function devConfig(options: StackOptions, ports: StackPorts): FleetConfig {
  const { regions, model: embedder, reranker, smallReranker, runtime, llms, threads, vectorCache } = options
  const byRegion = <Value>(value: (region: string) => Value): Record<string, Value> =>
    Object.fromEntries(regions.map((region) => [region, value(region)]))
  const playground = {
    edges: byRegion((region) => urlOf(ports.edges[region])),
    ingest: urlOf(ports.ingest),
    tokenHelp: tokenCommand(options.data, 'demo', 'query,write'),
  }
  const corsOrigins = Object.values(ports.edges).flatMap((port) =>
    [LOOPBACK, 'localhost'].map((host) => new URL(urlOf(port, host)).origin),
  )
  const own = {
    logLevel: options.logLevel ?? 'warn',
    nats: { nodes: [{ host: LOOPBACK, port: ports.nats, websocketPort: ports.websocket }] },
    models: { embedder, reranker, smallReranker, runtime },
    ingest: { port: ports.ingest, threads, vectorCache, corsOrigins, drainMs: DRAIN_MS.ingest },
    edge: { adminPort: 0, openMetrics: true, playground, queryLog: options.queryLog, drainMs: DRAIN_MS.edge },
    aggregator: { threads },
    regions: byRegion((region) => ({
      llms,
      aggregators: [urlOf(ports.aggregators[region])],
      edge: { port: ports.edges[region] },
      aggregator: { port: ports.aggregators[region] },
    })),
  }
  return configFrom('nearside dev', overlay(own, options.tables ?? {}) as typeof own)
}

/** Gives the secret for a purpose, from one stored seed, so that regions can come and go. */
export function ensureSecrets(data: DataFolder): (purpose: string) => string {
  const path = data.create().path('keys', 'secrets.json')
  const stored = readJsonFile(path, z.object({ seed: z.string().min(32) }))
  if (stored !== null) return (purpose) => createHmac('sha256', stored.seed).update(purpose).digest('hex')
  createJsonFile(path, { seed: randomHex(32) })
  return ensureSecrets(data)
}

export interface DevSecrets {
  passwordOf(user: string): string
  /** What `nearside init` would have written for a region's tiers, or for ingest. */
  of(region: string | undefined): Secrets
}

export async function devSecrets({ data, regions }: StackOptions): Promise<DevSecrets> {
  const secretFor = ensureSecrets(data)
  const passwordOf = (user: string): string => secretFor(`nats ${user}`)
  const keys = JSON.stringify(publicKeySet(await ensureSigningKeys(data)))
  const ingestUsers = [INGEST_USER, ...regions.map(regionalIngestUser)]
  const common: NodeJS.Dict<string> = {
    [PUBLIC_KEYS]: Buffer.from(keys).toString('base64url'),
    NEARSIDE_LLM_API_KEY: process.env.NEARSIDE_LLM_API_KEY || undefined,
    ...Object.fromEntries(ingestUsers.map((user) => [userPasswordVariable(user), passwordOf(user)])),
    ...Object.fromEntries(
      regions.map((region) => [natsPasswordVariable(region), passwordOf(edgeUser(region))]),
    ),
  }
  return {
    passwordOf,
    of: (region) =>
      secretsFrom(
        (variable) => (variable === TIER_SECRET ? secretFor(`tier ${region}`) : common[variable]),
        'Run this configuration with `nearside serve`.',
      ),
  }
}
