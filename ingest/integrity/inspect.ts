import { isDeepStrictEqual } from 'node:util'
import { hasCode, NearsideError } from '../../shared/base/errors.ts'
import type { Generation } from '../../shared/wire/descriptor.ts'
import type { Finding } from '../../shared/wire/integrity.ts'
import type { ShardAddress } from '../../shared/wire/subjects.ts'
import type { Core } from '../stores/core.ts'
import { liveGenerations, type TenantRecord } from '../stores/tenants.ts'
import { Comparison, type WrongHead } from './comparison.ts'
import { readSettings } from './descriptors.ts'
import { readTails, type Tail } from './tails.ts'

const ATTEMPTS_MAX = 5

export const LOST_TEXT = 'Its text is lost or damaged. Write it again, import a backup, or delete it.'
const LOST_CORE = 'It belongs to a core that was lost. Import a backup, or delete the tenant.'
const LOST_HEADS =
  'Heads and logs were damaged together, so some changes may be lost without a trace. ' +
  'Import a backup or ingest the documents again, then run `nearside verify --accept-loss`.'

/** What must be done to repair a tenant. */
export interface Damage {
  headsAreCut: boolean
  wrongHeads: WrongHead[]
  /** Subjects. */
  unreadableHeads: string[]
  /** Ids of the generations that have a damaged log. */
  generations: string[]
  /** Whether heads are damaged and so is a log that could have replaced them. */
  isBeyondRepair: boolean
  tails: Tail[]
}

export interface Inspection {
  documents: number
  findings: Finding[]
  /** Null if the tenant has no generation. */
  damage: Damage | null
}

/** What is wrong with the log, or the ids in which it differs from the heads. */
async function faultOf(
  comparison: Comparison,
  tail: Tail,
  generation: Generation,
  isActive: boolean,
): Promise<string | string[]> {
  if (tail.fault !== null) return `${tail.fault}.`
  try {
    return await comparison.compareLog(tail.address, generation, isActive)
  } catch (error) {
    if (hasCode(error, 'corrupt_data')) return `is damaged. ${error.message}`
    throw error
  }
}

async function inspectStores(
  core: Core,
  record: TenantRecord,
  active: Generation,
  signal: AbortSignal,
): Promise<Inspection> {
  const { tenant, deletedThrough = 0 } = record
  const check = await core.checks.get(tenant)
  const { tails, ...ends } = await readTails(core, record, check.condemned)
  const headsAreCut = ends.headsAreCut || check.headsAreCut
  const isProven = (await core.heads.leader()) === check.headsLeader
  const state = headsAreCut ? 'cut' : isProven ? 'sound' : 'unproven'
  const comparison = new Comparison(core, { tenant, fingerprint: active.model.fingerprint }, state)
  await comparison.readHeads(deletedThrough, signal)

  const faults = new Map<ShardAddress, string | string[]>()
  for (const generation of liveGenerations(record)) {
    for (const tail of tails.filter(({ address }) => address.generation === generation.id)) {
      signal.throwIfAborted()
      faults.set(tail.address, await faultOf(comparison, tail, generation, generation.id === active.id))
    }
  }
  const findings: Finding[] = []
  const generations = new Set<string>()
  for (const [{ generation, shard, region }, fault] of faults) {
    // Another log may have shown that it is the head which is wrong.
    const wrong = typeof fault === 'string' ? fault : fault.filter((id) => !comparison.wrongHeads.has(id))
    if (wrong.length === 0) continue
    generations.add(generation)
    const how =
      typeof wrong === 'string' ? wrong : `differs from the heads in ${wrong.length} of its documents.`
    findings.push({
      tenant,
      kind: 'log',
      detail: `The log of shard ${shard} in ${region} ${how}`,
      repairable: true,
    })
  }

  const wrongHeads = [...comparison.wrongHeads.values()].map((wrong) => ({
    ...wrong,
    regions: [...wrong.regions, ...comparison.confirmedIn(wrong.id)].sort(),
  }))
  const unreadableHeads = await core.heads.unreadable(tenant, comparison.ids)
  const count = Math.max(wrongHeads.length, unreadableHeads.length)
  const headsAreDamaged = headsAreCut || count > 0
  if (headsAreDamaged) {
    const detail =
      count > 0
        ? `The heads of ${count} of its documents are lost or have gone back.`
        : 'Its newest heads are lost.'
    findings.push({ tenant, kind: 'heads', detail, repairable: true })
  }
  const isBeyondRepair = headsAreDamaged && generations.has(active.id)
  if (isBeyondRepair || (check.lossAt ?? 0) > deletedThrough)
    findings.push({ tenant, kind: 'heads', detail: LOST_HEADS, repairable: false })
  for (const id of comparison.lostTexts.sort()) {
    if (!comparison.wrongHeads.has(id))
      findings.push({ tenant, kind: 'text', id, detail: LOST_TEXT, repairable: false })
  }
  const damage = {
    headsAreCut,
    wrongHeads,
    unreadableHeads,
    generations: [...generations],
    isBeyondRepair,
    tails,
  }
  return { documents: comparison.documents, findings, damage }
}

/** Checks a tenant's settings, heads, bodies, logs and snapshots against each other, while writes go on. */
export async function inspect(core: Core, tenant: string, signal: AbortSignal): Promise<Inspection> {
  for (let attempt = 0; attempt < ATTEMPTS_MAX; attempt += 1) {
    const { row, forgotten } = await readSettings(core, tenant)
    if (forgotten !== null) {
      const repairable = forgotten.coreId === core.id
      const detail = repairable ? 'Its settings are lost or have gone back.' : LOST_CORE
      return { documents: 0, findings: [{ tenant, kind: 'settings', detail, repairable }], damage: null }
    }
    if (!row?.value.generation) return { documents: 0, findings: [], damage: null }
    const inspection = await inspectStores(core, row.value, row.value.generation, signal)
    if (inspection.findings.length === 0) return inspection
    // What a generation leaves behind is purged, and would look lost.
    const now = await core.tenants.get(tenant)
    if (now !== null && isDeepStrictEqual(liveGenerations(now.value), liveGenerations(row.value)))
      return inspection
  }
  throw new NearsideError(
    'unavailable',
    `Tenant "${tenant}" changes generation faster than it can be checked.`,
  )
}
