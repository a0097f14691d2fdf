import { generationSubject, regionStreams } from '../../shared/replication/subjects.ts'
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
export async function tidy(core: Core, record: TenantRecord, lease: Lease): Promise<void> {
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

  for (const region of core.regions) {
    const [link, { log }] = [core.region(region), regionStreams(region)]
    const logsOf = (id: string): string => `${generationSubject('log', { region, tenant, generation: id })}.`
    const stored = [...(await subjectCounts(link, log, `${logsOf('*')}*`)).keys()]
    const live = liveGenerations(record).filter(({ regions }) => regions.includes(region))
    const strays = stored.filter((subject) => !live.some(({ id }) => subject.startsWith(logsOf(id))))
    await purgeFenced(link, log, strays, lease.verify)
  }
}
