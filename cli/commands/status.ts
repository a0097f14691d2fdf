import { Command } from 'commander'
import { printable } from '../../node/system/printable.ts'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { runningStack } from '../../ops/data/running-stack.ts'
import type { Status } from '../../shared/wire/admin.ts'
import { AdminClient } from '../admin/admin-client.ts'
import { allWell, fleetTiers, natsTiers, probe, type TierStatus } from '../admin/tier-health.ts'
import { damageLines } from '../output/damage-lines.ts'
import { columns, rejectionLines, tenantLines } from '../output/status-lines.ts'
import { addRemoteOptions, type TargetOptions } from '../target.ts'

function tierLines(tiers: readonly TierStatus[]): string[] {
  return columns(
    tiers.map(({ tier, url, ready, detail }) => [
      tier,
      url,
      ready ? (detail ?? 'ready') : `not ready: ${detail}`,
    ]),
  )
}

async function run(flags: TargetOptions): Promise<void> {
  const admin = await AdminClient.open(flags)
  const local = flags.url === undefined ? runningStack(new DataFolder(flags.data)) : null
  const tiers = await Promise.all([
    ...Object.entries(local?.edges ?? {}).map(([region, url]) => probe(`edge ${region}`, url)),
    ...Object.entries(local?.aggregators ?? {}).map(([region, url]) => probe(`aggregator ${region}`, url)),
    probe('ingest', admin.target.url),
  ])
  let status: Status
  try {
    status = await admin.status()
    tiers.push(...(local ? [] : fleetTiers(status)), ...natsTiers(status))
  } finally {
    // Even when ingest or the broker is down, since this says which.
    if (!flags.json) console.log(printable(['Tiers', ...tierLines(tiers)].join('\n')))
  }
  if (!allWell(tiers)) process.exitCode = 1

  const wanted = ({ tenant }: { tenant: string | null }): boolean =>
    flags.tenant === undefined || tenant === flags.tenant
  const [tenants, rejected] = [status.tenants.filter(wanted), status.rejected.filter(wanted)]
  const rejectedTotal = flags.tenant === undefined ? status.rejectedTotal : rejected.length
  const damage = status.damage.filter(wanted)
  if (damage.length > 0) process.exitCode = 1
  if (flags.json)
    return console.log(JSON.stringify({ tiers, ...status, tenants, damage, rejectedTotal, rejected }))
  const sections = [
    ...(tenants.length > 0 ? tenants.map(tenantLines) : [['No tenants.']]),
    ...(damage.length > 0 ? [['Damage (`nearside verify` checks again):', ...damageLines(damage)]] : []),
    rejectionLines(rejected, rejectedTotal),
  ]
  for (const lines of sections) console.log(printable(`\n${lines.join('\n')}`))
}

export function command(): Command {
  const status = new Command('status')
    .description(
      "show every tier's health, the tenants and their generations, lag, damage and rejected changes",
    )
    .option('--tenant <name>', 'only this tenant')
  return addRemoteOptions(status).action(run)
}
