/** The names of the streams and subjects that leave the core. `docs/replication.md` describes each. */

/** For a subject. Letters, digits, `-` and `_` stand for themselves; any other byte of UTF-8 becomes `%XX`. */
export function encodeTenant(tenant: string): string {
  const hex = (char: string): string => `%${char.charCodeAt(0).toString(16).toUpperCase()}`
  return encodeURIComponent(tenant).replace(/[.*!~'()]/g, hex)
}

/** Null unless `encoded` is exactly what `encodeTenant` writes, so that a tenant has one subject only. */
export function decodeTenant(encoded: string): string | null {
  try {
    const tenant = decodeURIComponent(encoded)
    return encodeTenant(tenant) === encoded ? tenant : null
  } catch {
    return null
  }
}

/** Where pipelines publish a tenant's changes. */
export function changesSubject(tenant: string): string {
  return `nearside.changes.${encodeTenant(tenant)}`
}

export interface ShardAddress {
  region: string
  tenant: string
  generation: string
  shard: number
}

export function regionStreams(region: string): { tenants: string; log: string; snapshots: string } {
  return {
    tenants: `NEARSIDE_TENANTS_${region}`,
    log: `NEARSIDE_LOG_${region}`,
    snapshots: `NEARSIDE_SNAPSHOTS_${region}`,
  }
}

export function descriptorSubject(region: string, tenant: string): string {
  return `nearside.tenant.${region}.${encodeTenant(tenant)}`
}

type ShardSubjectKind = 'log' | 'manifest' | 'snapshot'

export function generationSubject(kind: ShardSubjectKind, address: Omit<ShardAddress, 'shard'>): string {
  return `nearside.${kind}.${address.region}.${encodeTenant(address.tenant)}.${address.generation}`
}

export function shardSubject(kind: ShardSubjectKind, address: ShardAddress): string {
  return `${generationSubject(kind, address)}.${address.shard}`
}

export function snapshotPartsSubject(address: ShardAddress, snapshotId: string): string {
  return `${shardSubject('snapshot', address)}.${snapshotId}`
}
