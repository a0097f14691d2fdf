/** The regions' descriptors, as a last copy of the tenants' settings. */
import type { TenantDescriptor } from '../../shared/wire/descriptor.ts'
import { decodeTenant, descriptorSubject, regionStreams } from '../../shared/wire/subjects.ts'
import type { Core } from '../stores/core.ts'
import { readLatest } from '../stores/latest.ts'
import { subjectCounts } from '../stores/streams.ts'
import type { Row } from '../stores/table.ts'
import type { TenantRecord } from '../stores/tenants.ts'

/** One for each region, or null where it has none. */
export function readDescriptors(core: Core, tenant: string): Promise<Array<TenantDescriptor | null>> {
  return Promise.all(
    core.regions.map(async (region) => {
      const message = await readLatest(
        core.region(region),
        regionStreams(region).tenants,
        descriptorSubject(region, tenant),
      )
      return message?.json<TenantDescriptor>() ?? null
    }),
  )
}

/** Every tenant that the core or a region has heard of, deleted ones included. */
export async function knownTenants(core: Core): Promise<string[]> {
  const tenants = new Set((await core.tenants.list()).map(({ tenant }) => tenant))
  for (const region of core.regions) {
    for (const subject of (
      await subjectCounts(core.region(region), regionStreams(region).tenants, '>')
    ).keys()) {
      const tenant = decodeTenant(subject.split('.')[3])
      if (tenant !== null) tenants.add(tenant)
    }
  }
  return [...tenants].sort()
}

export interface Settings {
  row: Row<TenantRecord> | null
  /** What a region was told, if the core no longer knows as much. */
  forgotten: TenantDescriptor | null
}

export async function readSettings(core: Core, tenant: string): Promise<Settings> {
  // Descriptors first: a record is saved before it is announced, so it can never seem to be behind.
  const descriptors = await readDescriptors(core, tenant)
  const row = await core.tenants.get(tenant)
  const ahead = descriptors
    .filter((descriptor) => descriptor !== null)
    .filter(({ coreId, since }) => row === null || (coreId === core.id && since > row.value.since))
    .sort((a, b) => b.since - a.since)
  const [newest] = ahead
  return { row, forgotten: newest?.generation || newest?.coreId === core.id ? newest : null }
}

/** A descriptor does not say whether its tenant was confined, so it is held to the regions that it is in. */
export function recordOf({
  tenant,
  coreId,
  generation,
  since,
  deletedThrough,
  takeover,
}: TenantDescriptor): TenantRecord {
  const regions = generation?.regions ?? null
  return { tenant, coreId, regions, takeover, generation, since, deletedThrough, wanted: null, leftovers: [] }
}
