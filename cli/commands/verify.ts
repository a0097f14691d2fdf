import { Command } from 'commander'
import { printable } from '../../node/system/printable.ts'
import { counted } from '../../ops/sync/ingest-report.ts'
import type { Finding, VerifyRequest } from '../../shared/wire/integrity.ts'
import { AdminClient } from '../admin/admin-client.ts'
import { damageLines } from '../output/damage-lines.ts'
import { addRemoteOptions, type TargetOptions } from '../target.ts'

interface Report {
  tenants: number
  documents: number
  findings: Finding[]
  findingsTotal: number
  repaired: Finding[]
}

function reportLines({ tenants, documents, findings, findingsTotal, repaired }: Report): string[] {
  const section = (heading: string, listed: Finding[]): string[] =>
    listed.length > 0 ? [heading, ...damageLines(listed)] : []
  const unlisted = findingsTotal - findings.length
  return [
    ...section('Repaired:', repaired),
    ...section(
      'Damaged, but ingest can repair it (--repair does so now):',
      findings.filter(({ repairable }) => repairable),
    ),
    ...section(
      'Lost:',
      findings.filter(({ repairable }) => !repairable),
    ),
    ...(unlisted > 0 ? [`  And ${unlisted} more. \`nearside export\` names them all.`] : []),
    `Checked ${counted(documents, 'document')} of ${counted(tenants, 'tenant')}: ${findingsTotal === 0 ? 'all is sound' : counted(findingsTotal, 'problem')}.`,
  ]
}

async function run(flags: TargetOptions & VerifyRequest): Promise<void> {
  const { tenant, repair, acceptLoss } = flags
  const admin = await AdminClient.open(flags)
  const report: Report = { tenants: 0, documents: 0, findings: [], findingsTotal: 0, repaired: [] }
  for await (const verification of admin.verify({ tenant, repair, acceptLoss })) {
    report.tenants += 1
    report.documents += verification.documents
    report.findingsTotal += verification.findingsTotal
    report.findings.push(...verification.findings)
    report.repaired.push(...verification.repaired)
  }
  console.log(flags.json ? JSON.stringify(report) : printable(reportLines(report).join('\n')))
  if (report.findingsTotal > 0) process.exitCode = 1
}

export function command(): Command {
  const verify = new Command('verify')
    .description('check settings, heads, bodies, logs and snapshots against each other')
    .option('--tenant <name>', 'only this tenant')
    .option('--repair', 'rebuild what can be rebuilt now, and wait for it')
    .option('--accept-loss', 'stop reporting changes that were lost without a trace')
  return addRemoteOptions(verify).action(run)
}
