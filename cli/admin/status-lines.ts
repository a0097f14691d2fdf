import type { Rejection, TenantStatus } from '../../shared/wire/admin.ts'
import { counted } from '../ingesting/ingest-report.ts'

const REJECTIONS_SHOWN_MAX = 10

/** Indented rows whose columns line up. */
export function columns(rows: readonly string[][]): string[] {
  const widths = rows[0]?.map((_, at) => Math.max(...rows.map((row) => row[at].length))) ?? []
  return rows.map((row) => `  ${row.map((cell, at) => cell.padEnd(widths[at])).join('  ')}`.trimEnd())
}

export function tenantLines({
  tenant,
  model,
  shardCount,
  building,
  waitingMessages,
  shards,
}: TenantStatus): string[] {
  const notes = [
    model,
    counted(shardCount, 'shard'),
    ...(building ? [`building ${counted(building.shardCount, 'shard')} with ${building.model}`] : []),
    ...(waitingMessages > 0 ? [`${counted(waitingMessages, 'write')} in the intake`] : []),
  ]
  const rows = shards.map(({ region, shard, chunks, replicas, lagEntries }) => [
    shardCount > 1 ? `${region}/${shard}` : region,
    chunks === null ? 'rebuilding' : counted(chunks, 'chunk'),
    replicas === 0 ? 'idle' : `${counted(replicas, 'replica')} following`,
    replicas === 0 ? '' : lagEntries === 0 ? 'caught up' : `${lagEntries} log entries behind`,
  ])
  return [`Tenant ${JSON.stringify(tenant)}: ${notes.join(', ')}`, ...columns(rows)]
}

export function rejectionLines(rejections: readonly Rejection[], total: number): string[] {
  if (rejections.length === 0) return ['No rejected changes.']
  const shown = rejections.slice(-REJECTIONS_SHOWN_MAX)
  const rows = shown.map(({ at, tenant, id, code, detail }) => [
    at,
    JSON.stringify(tenant),
    JSON.stringify(id),
    `${code}: ${detail}`,
  ])
  const more = total > shown.length ? `; the last ${shown.length} (--json has more, with their bodies)` : ''
  return [`${counted(total, 'rejected change')}${more}:`, ...columns(rows)]
}
