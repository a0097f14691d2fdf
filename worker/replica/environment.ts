import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import type { Logger } from '../../shared/base/logger.ts'
import type { ModelIdentity } from '../../shared/model/model.ts'
import { type ReplicaSettings, replicaSettingsSchema } from '../../shared/settings/replica.ts'
import type { Generation } from '../../shared/wire/descriptor.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { encodeTenant, type ShardAddress } from '../../shared/wire/subjects.ts'
import { consoleLogger } from '../runtime/console-logger.ts'
import { type EdgeEnv, readSettings } from '../runtime/environment.ts'
import { isolateBudget } from '../runtime/isolate-budget.ts'
import type { DirectoryObject } from './directory-object.ts'
import { retryingStub } from './object-calls.ts'
import type { ShardObject } from './shard-object.ts'

export interface ReplicaEnv extends EdgeEnv {
  NEARSIDE_REPLICA: unknown
  DIRECTORY: DurableObjectNamespace<DirectoryObject>
  SHARDS: DurableObjectNamespace<ShardObject>
}

/** One copy of a region's data. */
export interface ReplicaPlace {
  region: string
  replica: number
}

/** What a shard's object holds. It comes with every call, since an object does not know its own name. */
export interface Assignment extends ShardAddress, ReplicaPlace {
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

export type Placement = Pick<ReplicaSettings['regions'][string], 'jurisdiction' | 'locationHint'>

/** Cloudflare's. An object's id depends on its jurisdiction, which is how one finds out which it is in. */
const JURISDICTIONS = [undefined, 'eu', 'fedramp', 'us']

function directoryName({ region, replica }: ReplicaPlace): string {
  return `${region}/${replica}/directory`
}

function shardName({ region, replica, tenant, generation, shard }: Assignment): string {
  return `${region}/${replica}/${encodeTenant(tenant)}/${generation}/${shard}`
}

function confined<Kind extends Rpc.DurableObjectBranded>(
  objects: DurableObjectNamespace<Kind>,
  { jurisdiction }: Placement,
): DurableObjectNamespace<Kind> {
  return jurisdiction ? objects.jurisdiction(jurisdiction as DurableObjectJurisdiction) : objects
}

function stubFor<Kind extends Rpc.DurableObjectBranded>(
  objects: DurableObjectNamespace<Kind>,
  name: string,
  placement: Placement,
): Stub<Kind> {
  const namespace = confined(objects, placement)
  const options = { locationHint: placement.locationHint as DurableObjectLocationHint | undefined }
  const id = namespace.idFromName(name)
  return retryingStub({ name, id, newStub: () => namespace.get(id, options) })
}

export function directoryStub(env: ReplicaEnv, place: ReplicaPlace): Stub<DirectoryObject> {
  return stubFor(env.DIRECTORY, directoryName(place), regionSettings(env, place.region))
}

export interface ShardHandle {
  assignment: Assignment
  stub: Stub<ShardObject>
}

export function shardHandles(
  env: ReplicaEnv,
  place: ReplicaPlace,
  tenant: string,
  generation: Generation,
  placement: Placement = regionSettings(env, place.region),
): ShardHandle[] {
  return Array.from({ length: generation.shards }, (_, shard) => {
    const assignment = { ...place, tenant, generation: generation.id, shard, model: generation.model }
    return { assignment, stub: stubFor(env.SHARDS, shardName(assignment), placement) }
  })
}

/** Whether requests still reach this object. They do not once its region, replica or jurisdiction is dropped. */
export function isConfigured(
  env: ReplicaEnv,
  id: DurableObjectId,
  holds: ReplicaPlace | Assignment,
): boolean {
  const { regions, replicas } = replicaSettings(env)
  if (!Object.hasOwn(regions, holds.region) || holds.replica >= replicas) return false
  const placement = regions[holds.region]
  return id.equals(
    'shard' in holds
      ? confined(env.SHARDS, placement).idFromName(shardName(holds))
      : confined(env.DIRECTORY, placement).idFromName(directoryName(holds)),
  )
}

/** Where a directory was made, and so its shards, whatever the configuration says by now. */
export function placementOfDirectory(
  env: ReplicaEnv,
  id: DurableObjectId,
  place: ReplicaPlace,
): Placement | undefined {
  return JURISDICTIONS.map((jurisdiction) => ({ jurisdiction })).find((placement) =>
    id.equals(confined(env.DIRECTORY, placement).idFromName(directoryName(place))),
  )
}
