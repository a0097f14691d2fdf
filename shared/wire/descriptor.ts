import { requireReadable } from '../base/format-version.ts'
import type { ModelIdentity } from '../model/model.ts'
import type { TenantAnswerSettings } from './answer.ts'
import type { Position } from './position.ts'
import type { Synonyms } from './search.ts'

export const DESCRIPTOR_FORMAT = 1

/** One build of a tenant's shards. Another model, shard count or set of regions makes a new one. */
export interface Generation {
  id: string
  shards: number
  model: ModelIdentity
  regions: string[]
}

/**
 * Whether this core's documents may replace those that an edge holds from another core:
 * `auto` once they are comparable in number, `hold` not yet, `force` whatever they are.
 */
export const TAKEOVERS = ['auto', 'hold', 'force'] as const

export type Takeover = (typeof TAKEOVERS)[number]

/** What every region is told about a tenant. It holds nothing of any document. */
export interface TenantDescriptor {
  format: number
  coreId: string
  tenant: string
  /** Null once the tenant is deleted. */
  generation: Generation | null
  /** Other generations that get every write too, and that an edge may therefore serve. */
  standby?: Generation[]
  /** The position from which this descriptor holds. */
  since: Position
  /** When the tenant was last deleted, for an edge that missed it. */
  deletedThrough?: Position
  takeover: Takeover
  answer?: TenantAnswerSettings
  synonyms?: Synonyms
}

export function decodeDescriptor(bytes: Uint8Array): TenantDescriptor {
  const descriptor: TenantDescriptor = JSON.parse(new TextDecoder().decode(bytes))
  requireReadable('tenant descriptor', descriptor.format, DESCRIPTOR_FORMAT)
  return descriptor
}

export function servesRegion(descriptor: TenantDescriptor, region: string): boolean {
  return descriptor.generation?.regions.includes(region) ?? false
}
