import { BatchWriter, type ChangeSink } from '../../ops/sync/batch-writer.ts'
import type { ExportLine, ImportPlan } from '../../shared/wire/backup.ts'
import type { Change, ChangeResult, ChangesResponse } from '../../shared/wire/changes.ts'
import type { AdminClient } from './admin-client.ts'

const REJECTIONS_KEPT_MAX = 100

export interface RestoreReport extends Record<Exclude<ChangeResult['status'], 'accepted'>, number> {
  tenants: string[]
  rejections: Array<{ tenant: string } & Pick<ChangeResult, 'id' | 'error'>>
}

function sinkFor(admin: AdminClient, tenant: string, overwrite: boolean): ChangeSink {
  const write = (changes: readonly Change[]): Promise<ChangesResponse> =>
    admin.restore(tenant, changes, overwrite)
  return { write, waitForWrites: () => admin.waitForWrites(tenant) }
}

export interface RestoreOptions {
  plan: ImportPlan
  overwrite: boolean
  /** Tenants of which the backup lacks something. */
  incomplete: ReadonlySet<string>
  onChange(): void
}

/**
 * Writes a backup's tenants to a core. Edges that still hold a tenant from a lost core are told to keep
 * serving it until its restore is whole.
 */
export async function restore(
  admin: AdminClient,
  lines: AsyncIterable<ExportLine>,
  { plan, overwrite, incomplete, onChange }: RestoreOptions,
): Promise<RestoreReport> {
  const report: RestoreReport = {
    tenants: [],
    applied: 0,
    unchanged: 0,
    stale: 0,
    rejected: 0,
    rejections: [],
  }
  const planned = new Map(plan.tenants.map(({ tenant, settings }) => [tenant, settings]))
  let open: { tenant: string; writer: BatchWriter } | null = null
  for await (const line of lines) {
    if (line.type === 'missing') continue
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
      const takeover = incomplete.has(open.tenant) ? 'auto' : 'force'
      if (!plan.sameCore) await admin.restoreSettings(open.tenant, { takeover })
      open = null
    }
    if (line.type !== 'tenant' || !planned.has(line.tenant)) continue
    const settings = { ...planned.get(line.tenant), ...(!plan.sameCore && { takeover: 'hold' as const }) }
    if (Object.keys(settings).length > 0) await admin.restoreSettings(line.tenant, settings)
    open = { tenant: line.tenant, writer: new BatchWriter(sinkFor(admin, line.tenant, overwrite), undefined) }
    report.tenants.push(line.tenant)
  }
  return report
}
