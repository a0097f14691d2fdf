import { Command } from 'commander'
import { messageOf } from '../../shared/errors.ts'
import { AdminClient } from '../admin/admin-client.ts'
import { columns, rejectionLines, tenantLines } from '../admin/status-lines.ts'
import { DataFolder } from '../data/data-folder.ts'
import { runningStack } from '../data/running-stack.ts'
import { printable } from '../printable.ts'
import { addRemoteOptions, type TargetOptions } from '../target.ts'

const PROBE_TIMEOUT_MS = 8000

interface TierStatus {
  tier: string
  url: string
  ready: boolean
  detail?: string
}

async function probe(tier: string, url: string): Promise<TierStatus> {
  try {
    const response = await fetch(`${url}/readyz`, { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) })
    const { detail } = (await response.json()) as { detail?: string }
    return { tier, url, ready: response.ok, detail }
  } catch (error) {
    return { tier, url, ready: false, detail: messageOf((error as Error).cause ?? error) }
  }
}

/** Of a remote stack, only ingest is known; its edges show as the replicas of each shard. */
function probeTiers(flags: TargetOptions, ingestUrl: string): Promise<TierStatus[]> {
  const local = flags.url === undefined ? runningStack(new DataFolder(flags.data)) : null
  return Promise.all([
    ...Object.entries(local?.edges ?? {}).map(([region, url]) => probe(`edge ${region}`, url)),
    ...Object.entries(local?.aggregators ?? {}).map(([region, url]) => probe(`aggregator ${region}`, url)),
    probe('ingest', ingestUrl),
  ])
}

async function run(flags: TargetOptions): Promise<void> {
  const admin = await AdminClient.open(flags)
  const tiers = await probeTiers(flags, admin.target.url)
  // First, since the rest needs ingest and the broker to be well.
  const rows = tiers.map(({ tier, url, ready, detail }) => [
    tier,
    url,
    ready ? 'ready' : `not ready: ${detail}`,
  ])
  if (!flags.json) console.log(printable(['Tiers', ...columns(rows)].join('\n')))
  if (tiers.some(({ ready }) => !ready)) process.exitCode = 1

  const status = await admin.status()
  const wanted = ({ tenant }: { tenant: string | null }): boolean =>
    flags.tenant === undefined || tenant === flags.tenant
  const [tenants, rejected] = [status.tenants.filter(wanted), status.rejected.filter(wanted)]
  const rejectedTotal = flags.tenant === undefined ? status.rejectedTotal : rejected.length
  if (flags.json) return console.log(JSON.stringify({ tiers, ...status, tenants, rejectedTotal, rejected }))
  const sections = [
    ...(tenants.length > 0 ? tenants.map(tenantLines) : [['No tenants.']]),
    rejectionLines(rejected, rejectedTotal),
  ]
  for (const lines of sections) console.log(printable(`\n${lines.join('\n')}`))
}

export function command(): Command {
  const status = new Command('status')
    .description('show the tiers, tenants, shard sizes, lag and rejected changes')
    .option('--tenant <name>', 'only this tenant')
  return addRemoteOptions(status).action(run)
}
