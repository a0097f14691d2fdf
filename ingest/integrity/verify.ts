import { setTimeout as sleep } from 'node:timers/promises'
import type { Verification, VerifyRequest } from '../../shared/wire/integrity.ts'
import { submit } from '../changes/submit.ts'
import type { IngestContext } from '../context.ts'
import type { Core } from '../stores/core.ts'
import { liveGenerations } from '../stores/tenants.ts'
import { type Inspection, inspect } from './inspect.ts'

// An id and its detail take under 4 KiB as JSON, and a message holds 1 MiB.
const FINDINGS_STORED_MAX = 100
const FINDINGS_RETURNED_MAX = 1000
// Under the five minutes after which Node's `fetch` gives up on a silent reply.
const REPAIR_WAIT_MS = 120_000
const REPAIR_POLL_MS = 100

/** Inspects a tenant, and stores the result for `status`. With `repair`, its worker is told of what it can mend. */
export async function checkTenant(
  context: IngestContext,
  tenant: string,
  repair: boolean,
  signal: AbortSignal,
): Promise<Inspection> {
  const { core } = context
  const checkedAtMs = Date.now()
  const inspection = await inspect(core, tenant, signal)
  const findings = inspection.findings.slice(0, FINDINGS_STORED_MAX)
  const mends = repair && findings.some(({ repairable }) => repairable)
  await core.checks.update(tenant, { checkedAtMs, findings, ...(mends && { repair: true }) })
  if (findings.length > 0) context.metrics.damagedTenants.add(tenant)
  else context.metrics.damagedTenants.delete(tenant)
  // Any request makes the worker see that it is wanted, and this one also clears up after it.
  if (mends) await submit(core, tenant, { tidy: true }, 0)
  return inspection
}

export async function isUnderRepair(core: Core, tenant: string): Promise<boolean> {
  const { repair, condemned } = await core.checks.get(tenant)
  const row = await core.tenants.get(tenant)
  return repair || (row !== null && liveGenerations(row.value).some(({ id }) => condemned.includes(id)))
}

export async function verifyTenant(
  context: IngestContext,
  tenant: string,
  { repair = false, acceptLoss }: VerifyRequest,
  signal: AbortSignal,
): Promise<Verification> {
  const { core } = context
  if (acceptLoss) await core.checks.update(tenant, { lossAt: null })
  const before = await checkTenant(context, tenant, repair, signal)
  const repairable = repair ? before.findings.filter((finding) => finding.repairable) : []
  let after = before
  if (repairable.length > 0) {
    const giveUpAtMs = Date.now() + REPAIR_WAIT_MS
    while (Date.now() < giveUpAtMs && (await isUnderRepair(core, tenant)))
      await sleep(REPAIR_POLL_MS, null, { signal })
    after = await checkTenant(context, tenant, false, signal)
  }
  const { documents, findings } = after
  const repaired = repairable.filter(
    ({ kind }) => !findings.some((left) => left.repairable && left.kind === kind),
  )
  return {
    tenant,
    documents,
    findings: findings.slice(0, FINDINGS_RETURNED_MAX),
    findingsTotal: findings.length,
    repaired,
  }
}
