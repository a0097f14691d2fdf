import { messageOf, NearsideError } from '../../shared/errors.ts'
import type { ModelIdentity } from '../../shared/model/model.ts'
import type { Generation } from '../../shared/replication/descriptor.ts'
import { type ReplicaSettings, replicaSettingsSchema } from '../../shared/replication/replica-settings.ts'
import { type ShardAddress, tenantToken } from '../../shared/replication/subjects.ts'
import type { Logger } from '../../shared/telemetry/logger.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { type EdgeEnv, readSettings } from '../environment.ts'
import { isolateBudget } from '../retrieval/isolate-budget.ts'
import { consoleLogger } from '../telemetry/console-logger.ts'
import type { DirectoryObject } from './directory-object.ts'
import type { ShardObject } from './shard-object.ts'

export interface ReplicaEnv extends EdgeEnv {
  NEARSIDE_REPLICA: unknown
  DIRECTORY: DurableObjectNamespace<DirectoryObject>
  SHARDS: DurableObjectNamespace<ShardObject>
}

/** One copy of a region's data. */
export interface Site {
  region: string
  replica: number
}

/** What a shard's object holds. It comes with every call, since an object does not know its own name. */
export interface Assignment extends ShardAddress, Site {
  model: ModelIdentity
}

/** Each object has an `env` of its own, and hundreds may start at once. */
let logging: { given: unknown; log: Logger } | undefined
const parsed = new WeakMap<ReplicaEnv, ReplicaSettings>()

export function replicaLog(env: ReplicaEnv): Logger {
  const given = env.NEARSIDE_EDGE
  if (logging === undefined || logging.given !== given)
    logging = { given, log: consoleLogger(readSettings(env).logLevel) }
  return logging.log
}

export function replicaSettings(env: ReplicaEnv): ReplicaSettings {
  const known = parsed.get(env)
  if (known !== undefined) return known
  try {
    const raw = env.NEARSIDE_REPLICA
    const settings = parseWith(replicaSettingsSchema, typeof raw === 'string' ? JSON.parse(raw) : raw)
    isolateBudget.bytesMax = settings.memoryBytesMax
    parsed.set(env, settings)
    return settings
  } catch (cause) {
    throw new NearsideError('invalid_config', `NEARSIDE_REPLICA is not valid: ${messageOf(cause)}`, { cause })
  }
}

export function regionSettings(env: ReplicaEnv, region: string): ReplicaSettings['regions'][string] {
  const settings = replicaSettings(env).regions[region]
  if (settings !== undefined) return settings
  throw new NearsideError(
    'invalid_config',
    `NEARSIDE_REPLICA lists no NATS servers for the region "${region}".`,
  )
}

/** An object's own methods. The runtime's stub type cannot follow our recursive JSON types. */
type Stub<Kind> = Omit<Kind, keyof DurableObject | keyof Rpc.DurableObjectBranded>

function stubFor<Kind extends Rpc.DurableObjectBranded>(
  env: ReplicaEnv,
  objects: DurableObjectNamespace<Kind>,
  { region, replica }: Site,
  name: string,
): Stub<Kind> {
  const { jurisdiction, locationHint } = regionSettings(env, region)
  const confined = jurisdiction ? objects.jurisdiction(jurisdiction as DurableObjectJurisdiction) : objects
  const id = confined.idFromName(`${region}/${replica}/${name}`)
  const placement = { locationHint: locationHint as DurableObjectLocationHint | undefined }
  return confined.get(id, placement) as unknown as Stub<Kind>
}

export function directoryStub(env: ReplicaEnv, site: Site): Stub<DirectoryObject> {
  return stubFor(env, env.DIRECTORY, site, 'directory')
}

export interface ShardHandle {
  assignment: Assignment
  stub: Stub<ShardObject>
}

export function shardHandles(
  env: ReplicaEnv,
  site: Site,
  tenant: string,
  generation: Generation,
): ShardHandle[] {
  return Array.from({ length: generation.shards }, (_, shard) => ({
    assignment: { ...site, tenant, generation: generation.id, shard, model: generation.model },
    stub: stubFor(env, env.SHARDS, site, `${tenantToken(tenant)}/${generation.id}/${shard}`),
  }))
}
