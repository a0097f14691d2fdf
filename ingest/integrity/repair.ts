import { hasCode, NearsideError } from '../../shared/base/errors.ts'
import type { Generation } from '../../shared/wire/descriptor.ts'
import type { IngestContext } from '../context.ts'
import type { Core } from '../stores/core.ts'
import type { Lease } from '../stores/leases.ts'
import { liveGenerations, type TenantRecord } from '../stores/tenants.ts'
import { readSettings, recordOf } from './descriptors.ts'
import { type Damage, inspect } from './inspect.ts'
import { rebuiltHead } from './rebuilt-head.ts'
import { readTails } from './tails.ts'

async function repairSettings(
  { core, log, metrics }: IngestContext,
  tenant: string,
): Promise<TenantRecord | undefined> {
  const { row, forgotten } = await readSettings(core, tenant)
  if (forgotten?.coreId !== core.id) return row?.value
  const { value } = await core.tenants.put(recordOf(forgotten), row?.revision ?? 0)
  metrics.repairs.add({ kind: 'settings' })
  log.warn({ tenant, regions: value.regions }, "rebuilt lost settings from a region's copy")
  return value
}

/** Returns the generations that must be replaced as well. */
async function repairHeads(
  core: Core,
  record: TenantRecord,
  active: Generation,
  damage: Damage,
  lease: Lease,
): Promise<string[]> {
  const { tenant } = record
  const { headsAreCut, wrongHeads, unreadableHeads, isBeyondRepair, tails } = damage
  const watermarksOf = (id: string): number[] =>
    tails.flatMap(({ address, log, fault }) =>
      address.generation === id && log && fault === null ? log.watermark : [],
    )
  const position = Math.max(record.since, ...watermarksOf(active.id))
  await core.checks.update(tenant, {
    repair: true,
    headsAreCut,
    ...(isBeyondRepair && { lossAt: position + 1 }),
  })

  const namespace = { tenant, fingerprint: active.model.fingerprint }
  for (const wrong of wrongHeads) {
    const head = await rebuiltHead(core.bodies, namespace, wrong, position)
    await lease.verify()
    await core.heads.restore(tenant, head, wrong.stored?.revision ?? 0)
  }
  if (unreadableHeads.length > 0) {
    const { writtenOff = [] } = await core.checks.get(tenant)
    await core.checks.update(tenant, {
      writtenOff: [...writtenOff, ...(await core.heads.unreadable(tenant, []))],
    })
  }

  // A wave that had reached only some logs will not be published again, since its heads are now newer.
  const isMidWave = (id: string): boolean =>
    new Set(watermarksOf(id)).size > 1 || watermarksOf(id)[0] < position
  const uneven = liveGenerations(record)
    .map(({ id }) => id)
    .filter(isMidWave)
  const revision = await core.heads.lastRevision(tenant)
  for (const { address, log } of tails) {
    if (![...uneven, ...damage.generations].includes(address.generation)) await log?.append([], 0, revision)
  }
  return uneven
}

async function repairIfDamaged(
  context: IngestContext,
  tenant: string,
  headsLeader: string | undefined,
  lease: Lease,
  signal: AbortSignal,
): Promise<void> {
  const { core, log, metrics } = context
  const [check, record] = await Promise.all([core.checks.get(tenant), repairSettings(context, tenant)])
  const isDue = check.repair || check.headsLeader !== headsLeader
  if (!record?.generation)
    return isDue ? core.checks.update(tenant, { repair: false, headsLeader }) : undefined
  if (!isDue) {
    const { tails, headsAreCut } = await readTails(core, record, check.condemned)
    const isNews = tails.some(
      ({ address, fault }) => fault !== null && !check.condemned.includes(address.generation),
    )
    if (!headsAreCut && !isNews) return
  }

  const { findings, damage } = await inspect(core, tenant, signal)
  const repairable = findings.filter((finding) => finding.repairable)
  const stillCondemned = liveGenerations(record).flatMap(({ id }) => (check.condemned.includes(id) ? id : []))
  const condemned = [...new Set([...stillCondemned, ...(damage?.generations ?? [])])]
  await lease.verify()
  if (damage !== null && repairable.some(({ kind }) => kind === 'heads'))
    condemned.push(...(await repairHeads(core, record, record.generation, damage, lease)))
  await lease.verify()
  // The verifier then looks again, and records what is left.
  await core.checks.update(tenant, {
    repair: false,
    headsAreCut: false,
    headsLeader,
    condemned,
    checkedAtMs: 0,
  })
  for (const { kind, detail } of repairable) {
    metrics.repairs.add({ kind })
    log.warn({ tenant, damage: detail }, 'repairing damage')
  }
}

/**
 * Runs a tenant's worker on sound stores. A write to damaged ones would hide the damage: a cut log would
 * go on without its deletes. So they are repaired first, and the worker's lease fails as soon as they are in doubt.
 */
export async function withSoundStores(
  context: IngestContext,
  tenant: string,
  { lease, signal }: { lease: Lease; signal: AbortSignal },
  work: (lease: Lease) => Promise<void>,
): Promise<void> {
  const { core } = context
  const { serverId } = core
  const headsLeader = await core.heads.leader()
  const verifyLeader = async (): Promise<void> => {
    await lease.verify()
    if (headsLeader !== undefined && (await core.heads.leader()) !== headsLeader)
      throw new NearsideError('unavailable', 'NATS has a new leader.')
  }
  await repairIfDamaged(context, tenant, headsLeader, { ...lease, verify: verifyLeader }, signal)
  const verify = async (): Promise<void> => {
    const [check] = await Promise.all([core.checks.get(tenant), verifyLeader()])
    if (check.repair) throw new NearsideError('unavailable', 'The tenant must be repaired first.')
    if (core.serverId !== serverId) throw new NearsideError('unavailable', 'NATS has restarted.')
  }
  try {
    await work({ ...lease, verify })
  } catch (error) {
    if (hasCode(error, 'corrupt_data')) await core.checks.update(tenant, { repair: true })
    throw error
  }
}
