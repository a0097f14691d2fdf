import { eventually } from '../fleet.ts'
import { runCli } from '../stack.ts'
import type { Scene } from './scene.ts'
import { pick, TENANTS } from './workload.ts'

/** The backup must end, and hold every write that was applied before it began. One that a kill breaks off is repeated. */
export async function exportUnderWrites({ rig, traffic, random }: Scene) {
  const marks = await Promise.all(TENANTS.map((tenant) => traffic.applied(tenant)))
  const { code, lines } = await eventually('an export ends', async () => {
    const { url } = pick(random, rig.ingests).service.about
    const { code, stdout, stderr } = await runCli(['export', '--url', url, '--data', rig.fleet.data.root])
    const lines = stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
    if (lines.at(-1)?.type === 'end') return { code, lines }
    if (code === 0) traffic.violations.push('error: an export broke off, and exited with 0')
    throw new Error(stderr)
  })
  const missing = lines.filter(({ type }) => type === 'missing')
  if ((code === 0) !== (missing.length === 0))
    traffic.violations.push(`error: an export lacked ${missing.length} things, and exited with ${code}`)
  for (const { tenant, id } of missing) traffic.noteLoss(tenant, id)

  const changes = Object.fromEntries(TENANTS.map((tenant) => [tenant, []]))
  let owner: string
  for (const line of lines) {
    if (line.type === 'tenant') owner = line.tenant
    if (line.type === 'change') changes[owner].push(line.change)
  }
  for (const [at, tenant] of TENANTS.entries())
    traffic.violations.push(...traffic.model.faultsInBackup(tenant, marks[at].floor, changes[tenant]))
  traffic.counts.exports += 1
}
