import { hasCode, messageOf } from '../shared/base/errors.ts'
import { decodeTenant, descriptorSubject, regionStreams, shardSubject } from '../shared/wire/subjects.ts'
import { submit } from './changes/submit.ts'
import type { IngestContext } from './context.ts'
import { afterExpiry, dueBuild } from './generations/rollout.ts'
import { shardAddresses } from './logs/generation-logs.ts'
import { snapshotIfDue } from './snapshots/snapshot-schedule.ts'
import type { Core } from './stores/core.ts'
import { servedGenerations } from './stores/edge-reports.ts'
import { subjectCounts } from './stores/streams.ts'
import { liveGenerations, type TenantRecord } from './stores/tenants.ts'

/** Messages on each of the regions' log and descriptor subjects: one request a stream, however many tenants. */
async function countMessages(core: Core): Promise<Map<string, number>> {
  const counts = await Promise.all(
    core.regions.flatMap((region) => {
      const { log, tenants } = regionStreams(region)
      return [log, tenants].map((stream) => subjectCounts(core.region(region), stream, '>'))
    }),
  )
  return new Map(counts.flatMap((map) => [...map]))
}

function needsRepair(core: Core, record: TenantRecord, counts: Map<string, number>): boolean {
  const { tenant, leftovers } = record
  const logs = liveGenerations(record)
    .flatMap((generation) => shardAddresses(core, tenant, generation))
    .map((address) => shardSubject('log', address))
  const descriptors = core.regions.map((region) => descriptorSubject(region, tenant))
  return (
    leftovers.length > 0 ||
    dueBuild(record, core, Date.now()) !== undefined ||
    [...logs, ...descriptors].some((subject) => !counts.has(subject))
  )
}

/** A snapshot that was under way when its generation was purged leaves parts that nothing lists. */
async function purgeStraySnapshots(core: Core, region: string): Promise<void> {
  const jetstream = core.region(region)
  const { log, snapshots } = regionStreams(region)
  const stored = await subjectCounts(jetstream, snapshots, '>')
  const logs = await subjectCounts(jetstream, log, '>')
  for (const subject of stored.keys()) {
    const [, , , encodedTenant, generation, shard] = subject.split('.')
    const address = { region, tenant: decodeTenant(encodedTenant) ?? '', generation, shard: Number(shard) }
    if (!logs.has(shardSubject('log', address)))
      await jetstream.manager.streams.purge(snapshots, { filter: subject })
  }
}

/** One round of snapshots, trimming and repair. Every ingest process runs it; leases share out the work. */
export async function runMaintenance(
  context: IngestContext,
  wake: (tenant: string) => void,
  signal: AbortSignal,
): Promise<void> {
  const { core, log, metrics } = context
  await core.establish()
  const records = await core.tenants.list()
  const counts = await countMessages(core)
  const served = await servedGenerations(core)
  for (const record of records) {
    if (needsRepair(core, record, counts) || afterExpiry(record, served, Date.now()) !== record)
      wake(record.tenant)
  }

  const live = records.flatMap((record) =>
    liveGenerations(record).map((generation) => ({ record, generation })),
  )
  for (const { record, generation } of live) {
    const { tenant } = record
    try {
      for (const address of shardAddresses(core, tenant, generation)) {
        signal.throwIfAborted()
        const entries = counts.get(shardSubject('log', address)) ?? 0
        // A trimmed log has one entry, and so has a new one that holds no more than its watermark.
        if (entries > 1) await snapshotIfDue(context, address, generation.model, signal)
      }
    } catch (error) {
      signal.throwIfAborted()
      metrics.failures.add({ job: 'snapshot' })
      log.warn({ tenant, cause: messageOf(error) }, 'a snapshot failed')
      const known = record.damaged && generation === record.generation
      // The core has every document, so a damaged log or snapshot is replaced with its whole generation.
      if (hasCode(error, 'corrupt_data') && !known) {
        await submit(core, tenant, { configure: { damaged: generation.id } }, 0)
      }
    }
  }
  for (const region of core.regions) await purgeStraySnapshots(core, region)
  await core.intake.removeOrphans()
}
