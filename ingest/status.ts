import type { EdgeStatus, ProcessStatus, Status, TenantStatus } from '../shared/wire/admin.ts'
import { REPORT_EVERY_MS } from '../shared/wire/edge-report.ts'
import { encodeTenant, regionStreams, shardSubject } from '../shared/wire/subjects.ts'
import { failureOf, pendingBuilds } from './generations/rollout.ts'
import { languageAdvice } from './language-advice.ts'
import { shardAddresses } from './logs/generation-logs.ts'
import { ShardLog } from './logs/shard-log.ts'
import { listProcesses } from './processes.ts'
import type { Core } from './stores/core.ts'
import { readEdgeReports, type StoredReport } from './stores/edge-reports.ts'
import { STREAMS } from './stores/streams.ts'
import { liveGenerations, type Shape, type TenantRecord } from './stores/tenants.ts'

// A follower is nearly always waiting for more, unless it is applying what it got.
const FOLLOWER_SILENCE_MAX_MS = 3000
const EDGE_SILENCE_MAX_MS = 3 * REPORT_EVERY_MS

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

function edgeOf({ id, name, region, asleep, atMs }: StoredReport): Omit<EdgeStatus, 'aggregators'> {
  const awake = Date.now() - atMs < EDGE_SILENCE_MAX_MS ? 'up' : 'silent'
  return { id, name, region, state: asleep ? 'asleep' : awake, reportedAt: new Date(atMs).toISOString() }
}

function edgesHolding(record: TenantRecord, reports: readonly StoredReport[]): TenantStatus['edges'] {
  const generations = liveGenerations(record)
  return reports.flatMap((report) => {
    // Just after a switch an edge lists both, and requests may still reach the older.
    const generation = generations.findLast(({ id }) => report.serving.has(id))?.id ?? null
    const loading = generations.find(({ id }) => report.loading.has(id))?.id ?? null
    if (generation === null && loading === null) return []
    const missing = generations.filter(({ model }) => report.missingModels.includes(model.fingerprint))
    return {
      ...edgeOf(report),
      generation,
      loading,
      missingModels: [...new Set(missing.map(({ model }) => model.name))],
    }
  })
}

function rolloutOf(
  core: Core,
  record: TenantRecord,
): Pick<TenantStatus, 'building' | 'standby' | 'draining'> {
  const dateOf = (atMs: number): string => new Date(atMs).toISOString()
  const describe = (shape: Shape): Omit<NonNullable<TenantStatus['building']>, 'canary'> => {
    const failed = failureOf(record, shape)
    const failure = failed
      ? { detail: failed.detail, attempts: failed.attempts, retryAt: dateOf(failed.retryAtMs) }
      : null
    return { model: shape.model.name, shardCount: shape.shards, failure }
  }
  const { standby, draining = [] } = record
  // A standby that is only kept in case is no one's request, and nobody should wait for it.
  const goal = pendingBuilds(record, core).find(
    ({ role }) => role === 'active' || standby?.untilMs === undefined,
  )
  return {
    building: goal ? { ...describe(goal.shape), canary: goal.role === 'canary' } : null,
    standby: standby
      ? {
          role: standby.role,
          generation: standby.generation?.id ?? null,
          ...describe(standby.shape),
          keptUntil: standby.untilMs === undefined ? null : dateOf(standby.untilMs),
        }
      : null,
    draining: draining.map(({ generation: { id, model, shards } }) => ({
      generation: id,
      model: model.name,
      shardCount: shards,
    })),
  }
}

/** As the leader of the intake's stream sees them. */
async function natsNodes(core: Core): Promise<ProcessStatus[]> {
  const { cluster } = await core.jetstream.manager.streams.info(STREAMS.intake)
  const followers = (cluster?.replicas ?? []).map(({ name, offline, current }) => ({
    name,
    fault: offline ? 'offline' : current ? null : 'behind the leader',
  }))
  const leader = { name: cluster?.leader ?? core.jetstream.connection.info?.server_name ?? '', fault: null }
  return [leader, ...followers].sort((a, b) => a.name.localeCompare(b.name))
}

export async function tenantStatuses(core: Core, records: readonly TenantRecord[]): Promise<TenantStatus[]> {
  const [lags, backlog, reports] = await Promise.all([
    followerLags(core),
    core.intake.backlog(),
    readEdgeReports(core),
  ])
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
    statuses.push({
      tenant,
      regions: generation.regions,
      generation: generation.id,
      model: generation.model.name,
      shardCount: generation.shards,
      answer: record.answer,
      synonyms: record.synonyms,
      advice: await languageAdvice(core, tenant, generation),
      ...rolloutOf(core, record),
      edges: edgesHolding(record, reports),
      waitingMessages: backlog.get(encodeTenant(tenant)) ?? 0,
      shards: await Promise.all(shards),
    })
  }
  return statuses
}

export async function readStatus(core: Core): Promise<Status> {
  const tenants = await tenantStatuses(core, await core.tenants.list())
  const { total, rejections } = await core.rejections.recent()
  const reports = await readEdgeReports(core)
  return {
    coreId: core.id,
    regions: core.regions,
    natsNodes: await natsNodes(core),
    ingestProcesses: await listProcesses(core),
    edges: reports.map((report) => ({ ...edgeOf(report), aggregators: report.aggregators })),
    tenants,
    damage: (await core.checks.list()).flatMap(({ findings }) => findings),
    rejectedTotal: total,
    rejected: rejections,
  }
}
