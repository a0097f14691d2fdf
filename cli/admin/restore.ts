import type { ExportLine } from '../../shared/wire/admin.ts'
import type { Change, ChangeResult, ChangesResponse } from '../../shared/wire/changes.ts'
import { BatchWriter, type ChangeSink } from '../ingesting/batch-writer.ts'
import type { AdminClient } from './admin-client.ts'

const REJECTIONS_KEPT_MAX = 100

export interface RestoreReport extends Record<Exclude<ChangeResult['status'], 'accepted'>, number> {
  tenants: string[]
  rejections: Array<{ tenant: string } & Pick<ChangeResult, 'id' | 'error'>>
}

function sinkFor(admin: AdminClient, tenant: string): ChangeSink {
  const write = (changes: readonly Change[]): Promise<ChangesResponse> => admin.restore(tenant, changes)
  return { write, waitForWrites: () => admin.waitForWrites(tenant) }
}

/**
 * Writes a backup's tenants to a core. Edges that still hold a tenant from a lost core are told to keep
 * serving it until its restore is whole.
 */
export async function restore(
  admin: AdminClient,
  lines: AsyncIterable<ExportLine>,
  only: string | undefined,
  onChange: () => void,
): Promise<RestoreReport> {
  const report: RestoreReport = {
    tenants: [],
    applied: 0,
    unchanged: 0,
    stale: 0,
    rejected: 0,
    rejections: [],
  }
  let open: { tenant: string; writer: BatchWriter } | null = null
  for await (const line of lines) {
    if (line.type === 'change') {
      if (open === null) onChange()
      const tenant = open?.tenant ?? ''
      await open?.writer.add(line.change, ({ id, status, error }) => {
        report[status === 'accepted' ? 'applied' : status] += 1
        if (error && report.rejections.length < REJECTIONS_KEPT_MAX)
          report.rejections.push({ tenant, id, error })
        onChange()
      })
      continue
    }
    if (open !== null) {
      await open.writer.finish()
      await admin.setTenant(open.tenant, { takeover: 'force' })
      open = null
    }
    if (line.type !== 'tenant' || (only !== undefined && line.tenant !== only)) continue
    await admin.setTenant(line.tenant, { ...line.settings, takeover: 'hold' })
    open = { tenant: line.tenant, writer: new BatchWriter(sinkFor(admin, line.tenant), undefined) }
    report.tenants.push(line.tenant)
  }
  return report
}
