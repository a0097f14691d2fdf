/** What every way of running the live edge must agree on with `wrangler.toml`. */
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import type { z } from 'zod'
import { packagePath } from '../../node/system/package-path.ts'
import type { RuntimeName } from '../../shared/model/model.ts'
import type { EdgeSettingsInput } from '../../shared/settings/edge.ts'
import { natsPasswordVariable, type replicaSettingsSchema } from '../../shared/settings/replica.ts'

export const COMPATIBILITY_DATE = '2026-04-01'
export const COMPATIBILITY_FLAGS = ['enable_request_signal']

/** Durable Object classes, by binding. */
export const OBJECT_CLASSES = { DIRECTORY: 'DirectoryObject', SHARDS: 'ShardObject' }

export type ReplicaSettingsInput = z.input<typeof replicaSettingsSchema>

export interface EdgeConfiguration {
  edge: EdgeSettingsInput
  replica: ReplicaSettingsInput
  natsPassword: string
  tierSecret?: string
  llmApiKey?: string
  metricsToken?: string
}

/** The Worker's variables and secrets. */
export function edgeVariables(configuration: EdgeConfiguration): Record<string, string> {
  const variables = {
    NEARSIDE_EDGE: JSON.stringify(configuration.edge),
    NEARSIDE_REPLICA: JSON.stringify(configuration.replica),
    [natsPasswordVariable(configuration.edge.region)]: configuration.natsPassword,
    NEARSIDE_TIER_SECRET: configuration.tierSecret,
    NEARSIDE_LLM_API_KEY: configuration.llmApiKey,
    NEARSIDE_METRICS_TOKEN: configuration.metricsToken,
  }
  return Object.fromEntries(
    Object.entries(variables).filter((entry): entry is [string, string] => !!entry[1]),
  )
}

/** A built Worker: `index.js`, and the WASM modules that it imports. */
export interface WorkerBundle {
  folder: string
  main: string
  wasm: string[]
}

export function liveBundle(runtime: RuntimeName): WorkerBundle {
  const folder = packagePath('dist', 'worker', runtime === 'tuned' ? 'live' : 'live-onnx')
  const wasm = readdirSync(folder).filter((name) => name.endsWith('.wasm'))
  return { folder, main: join(folder, 'index.js'), wasm: wasm.map((name) => join(folder, name)) }
}
