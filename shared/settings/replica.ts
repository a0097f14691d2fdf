import { z } from 'zod'
import { positiveInt } from '../base/positive.ts'
import { regionSchema, tenantSchema } from '../wire/names.ts'

const MIB = 1024 * 1024

const regionLinkSchema = z.strictObject({
  /** The broker's WebSocket listeners. */
  servers: z.array(z.url({ protocol: /^wss?$/ })).min(1),
  /** `edge-REGION` by default. */
  user: z.string().optional(),
  /** Where Cloudflare should place the region's Durable Objects, such as `weur`. */
  locationHint: z.string().optional(),
  /** Where Cloudflare must keep them, such as `eu`. Local workerd has no jurisdictions. */
  jurisdiction: z.string().optional(),
})

/** The Worker variable `NEARSIDE_REPLICA`. */
export const replicaSettingsSchema = z.strictObject({
  regions: z.record(regionSchema, regionLinkSchema),
  /** What `nearside status` calls this edge. Clients never see it. */
  name: z.string().min(1).max(300).optional(),
  /** For shards, models and caches together: what a 128 MB isolate leaves after the code and requests in flight. */
  memoryBytesMax: z
    .int()
    .min(8 * MIB)
    .default(96 * MIB),
  /** Copies of each shard, among which requests are spread. */
  replicas: z.int().min(1).max(64).default(1),
  /** Tenants that are loaded before the edge is ready, and never evicted or idle. */
  pinned: z.array(tenantSchema).default([]),
  /** A shard that nobody searches for this long closes its socket. */
  idleAfterMs: positiveInt(60_000),
  /** How often even an idle shard catches up and rewrites its local copy, so that deleted text leaves it. */
  sweepEveryMs: positiveInt(30 * 60_000),
})

export type ReplicaSettings = z.output<typeof replicaSettingsSchema>

export function edgeUser(region: string): string {
  return `edge-${region}`
}

/** The Worker secret that holds a region's NATS password. */
export function natsPasswordVariable(region: string): string {
  return `NEARSIDE_NATS_PASSWORD_${region.toUpperCase().replaceAll('-', '_')}`
}

/** An edge may subscribe under this prefix only, so it cannot overhear another user's replies. */
export function inboxPrefix(user: string): string {
  return `_INBOX_${user}`
}
