import { regionStreams, shardSubject, tenantToken } from '../shared/replication/subjects.ts'
import type { Status, TenantStatus } from '../shared/wire/admin.ts'
import { needsRebuild } from './generations/tenant-state.ts'
import type { Core } from './stores/core.ts'
import type { TenantRecord } from './stores/tenants.ts'
import { shardAddresses } from './writing/generation-logs.ts'
import { ShardLog } from './writing/shard-log.ts'

// A follower is nearly always waiting for more, unless it is applying what it got.
const FOLLOWER_SILENCE_MAX_MS = 3000

/** For each log subject, how many entries each of its followers has yet to receive. */
async function followerLags(core: Core): Promise<Map<string, number[]>> {
  const lags = new Map<string, number[]>()
  for (const region of core.regions) {
    for await (const consumer of core.region(region).manager.consumers.list(regionStreams(region).log)) {
      const silentMs = Date.now() - Date.parse(String(consumer.delivered.last_active ?? consumer.created))
      if (consumer.num_waiting === 0 && !(silentMs < FOLLOWER_SILENCE_MAX_MS)) continue
      const subject = consumer.config.filter_subject ?? ''
      lags.set(subject, [...(lags.get(subject) ?? []), consumer.num_pending])
    }
  }
  return lags
}

export async function tenantStatuses(core: Core, records: readonly TenantRecord[]): Promise<TenantStatus[]> {
  const [lags, backlog] = await Promise.all([followerLags(core), core.intake.backlog()])
  const statuses: TenantStatus[] = []
  for (const record of records) {
    const { tenant, generation } = record
    if (generation === null) continue
    const shards = shardAddresses(core, tenant, generation).map(async (address) => {
      const log = await ShardLog.open(core.region(address.region), address)
      const followers = lags.get(shardSubject('log', address)) ?? []
      const { region, shard } = address
      return {
        region,
        shard,
        chunks: log?.chunkTotal ?? null,
        replicas: followers.length,
        lagEntries: Math.max(0, ...followers),
      }
    })
    const next = record.wanted ?? generation
    statuses.push({
      tenant,
      regions: generation.regions,
      generation: generation.id,
      model: generation.model.name,
      shardCount: generation.shards,
      building: needsRebuild(record, core) ? { model: next.model.name, shardCount: next.shards } : null,
      waitingMessages: backlog.get(tenantToken(tenant)) ?? 0,
      shards: await Promise.all(shards),
    })
  }
  return statuses
}

export async function readStatus(core: Core): Promise<Status> {
  const tenants = await tenantStatuses(core, await core.tenants.list())
  const { total, rejections } = await core.rejections.recent()
  return { coreId: core.id, regions: core.regions, tenants, rejectedTotal: total, rejected: rejections }
}
