import { generationSubject, regionStreams } from '../../shared/wire/subjects.ts'
import { usesModel } from '../generations/rollout.ts'
import type { BodyKey } from '../stores/bodies.ts'
import type { Core } from '../stores/core.ts'
import type { Lease } from '../stores/leases.ts'
import { purgeFenced, subjectCounts } from '../stores/streams.ts'
import { liveGenerations, type TenantRecord } from '../stores/tenants.ts'

/**
 * Removes what a process wrote after it had lost the tenant. Compare-and-set cannot refuse a write
 * to a subject that has been emptied, so a late one may leave a head, a body or a log behind.
 * Call with no write and no build under way.
 */
export async function removeOrphans(core: Core, record: TenantRecord, lease: Lease): Promise<void> {
  const { tenant, deletedThrough = 0 } = record
  const keys: BodyKey[] = []
  for await (const { value: head, revision } of core.heads.scan(tenant)) {
    if (head.position <= deletedThrough) await core.heads.remove(revision)
    else if (head.document !== null) keys.push({ id: head.id, content: head.document.content })
  }
  await core.heads.requireReadable(
    tenant,
    keys.map(({ id }) => id),
  )
  await core.bodies.keepOnly({ tenant, fingerprint: '*' }, keys, lease.verify)
  for (const fingerprint of (await core.bodies.countByModel(tenant)).keys()) {
    if (!usesModel(record, fingerprint))
      await core.bodies.purgeNamespace({ tenant, fingerprint }, lease.verify)
  }
  for (const region of core.regions) {
    const strays = await strayLogs(core, record, region)
    await purgeFenced(core.region(region), regionStreams(region).log, strays, lease.verify)
  }
}

/** Whether `removeOrphans` seems to have work. NATS brings removed messages back when it recovers a damaged file. */
export async function hasOrphans(core: Core, record: TenantRecord, texts: number): Promise<boolean> {
  for (const [fingerprint, bodies] of await core.bodies.countByModel(record.tenant)) {
    if (bodies > texts || !usesModel(record, fingerprint)) return true
  }
  const building = record.leftovers.map(({ id }) => id)
  for (const region of core.regions) {
    const strays = await strayLogs(core, record, region)
    if (strays.some((subject) => !building.some((id) => subject.includes(id)))) return true
  }
  return false
}

async function strayLogs(core: Core, record: TenantRecord, region: string): Promise<string[]> {
  const { tenant } = record
  const logsOf = (id: string): string => `${generationSubject('log', { region, tenant, generation: id })}.`
  const stored = await subjectCounts(core.region(region), regionStreams(region).log, `${logsOf('*')}*`)
  const live = liveGenerations(record).filter(({ regions }) => regions.includes(region))
  return [...stored.keys()].filter((subject) => !live.some(({ id }) => subject.startsWith(logsOf(id))))
}
