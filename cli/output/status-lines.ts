import { counted } from '../../ops/sync/ingest-report.ts'
import type { Rejection, TenantStatus } from '../../shared/wire/admin.ts'
import { edgeLabel } from '../admin/tier-health.ts'

const REJECTIONS_SHOWN_MAX = 10

/** Indented rows whose columns line up. */
export function columns(rows: readonly string[][]): string[] {
  const widths = rows[0]?.map((_, at) => Math.max(...rows.map((row) => row[at].length))) ?? []
  return rows.map((row) => `  ${row.map((cell, at) => cell.padEnd(widths[at])).join('  ')}`.trimEnd())
}

function generationRows({
  generation,
  model,
  shardCount,
  building,
  standby,
  draining,
}: TenantStatus): string[][] {
  const row = (
    role: string,
    of: { generation?: string | null; model: string; shardCount: number },
    note = '',
  ): string[] => [role, of.generation ?? '-', `${of.model}, ${counted(of.shardCount, 'shard')}`, note]
  const progress = ({ failure }: Pick<NonNullable<TenantStatus['building']>, 'failure'>): string =>
    failure ? `failed ${counted(failure.attempts, 'time')}: ${failure.detail}` : 'being built'
  const kept = standby?.keptUntil ? `kept until ${standby.keptUntil}` : ''
  return [
    row('active', { generation, model, shardCount }),
    ...(building && !building.canary ? [row('next', building, progress(building))] : []),
    ...(standby ? [row(standby.role, standby, standby.generation === null ? progress(standby) : kept)] : []),
    ...draining.map((each) => row('draining', each, 'kept while an edge serves it')),
  ]
}

function edgeRows({ edges, generation, model, standby }: TenantStatus): string[][] {
  const roleOf = (id: string | null): string =>
    id === null
      ? 'an old copy'
      : `${id} (${id === generation ? 'active' : id === standby?.generation ? standby.role : 'draining'})`
  return edges.map((edge) => {
    const notes = [
      ...(edge.loading === null ? [] : [`loading ${roleOf(edge.loading)}`]),
      ...edge.missingModels.map((name) => `lacks ${name}`),
      ...(edge.generation === generation && edge.missingModels.includes(model)
        ? ['searches by keyword only']
        : []),
      ...(edge.state === 'up' ? [] : [`${edge.state} since ${edge.reportedAt}`]),
    ]
    return [`edge ${edge.region}`, edgeLabel(edge), `serves ${roleOf(edge.generation)}`, notes.join('; ')]
  })
}

export function tenantLines(status: TenantStatus): string[] {
  const { tenant, model, shardCount, building, waitingMessages, shards } = status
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
  return [
    `Tenant ${JSON.stringify(tenant)}: ${notes.join(', ')}`,
    ...[generationRows(status), rows, edgeRows(status)].flatMap(columns),
    ...(status.advice ? [`  ${status.advice}`] : []),
  ]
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
