import { POSITIONS_PER_BATCH, type Position } from '../../shared/wire/position.ts'
import type { ShardAddress } from '../../shared/wire/subjects.ts'
import { shardAddresses } from '../logs/generation-logs.ts'
import { ShardLog } from '../logs/shard-log.ts'
import type { Core } from '../stores/core.ts'
import { liveGenerations, type TenantRecord } from '../stores/tenants.ts'

export interface Tail {
  address: ShardAddress
  log: ShardLog | null
  /** Why the log cannot be written to, if it cannot. */
  fault: string | null
}

export interface Tails {
  tails: Tail[]
  /** Whether some log covers a head that the core no longer has. */
  headsAreCut: boolean
}

function openLog(core: Core, address: ShardAddress): Promise<ShardLog | null> {
  return ShardLog.open(core.region(address.region), address)
}

/** The earliest committed change that the log has yet to get, or Infinity. */
async function firstUnpublished(core: Core, tenant: string, log: ShardLog): Promise<Position> {
  // The first release's entries name no revision, so for them the newest head must do.
  const covered = log.headRevision ?? Math.max(0, (await core.heads.lastRevision(tenant)) - 1)
  let first = Number.POSITIVE_INFINITY
  if (!(await core.heads.reaches(tenant, covered + 1))) return first
  for await (const { value } of core.heads.scan(tenant, covered)) {
    if (value.position > log.watermark) first = Math.min(first, value.position)
  }
  return first
}

/** A change leaves the intake only when every log has it. A log that then lacks it has lost its end. */
async function lacksFinished(core: Core, address: ShardAddress, position: Position): Promise<boolean> {
  if (await core.intake.holds(Math.floor(position / POSITIONS_PER_BATCH))) return false
  // Read again, since the change may have been published and acknowledged just now.
  return ((await openLog(core, address))?.watermark ?? 0) < position
}

async function tailsOf(core: Core, tenant: string, addresses: ShardAddress[]): Promise<Tail[]> {
  const logs = await Promise.all(addresses.map((address) => openLog(core, address)))
  const highest = Math.max(0, ...logs.map((log) => log?.watermark ?? 0))
  // Nearly always, all of a generation's logs end at the same place.
  const firstByEnd = new Map<string, Position>()
  const tails: Tail[] = []
  for (const [at, address] of addresses.entries()) {
    const log = logs[at]
    if (log === null) {
      tails.push({ address, log, fault: 'is lost, or its last entry is damaged' })
      continue
    }
    const end = `${log.headRevision} ${log.watermark}`
    const first = firstByEnd.get(end) ?? (await firstUnpublished(core, tenant, log))
    firstByEnd.set(end, first)
    const due = highest > log.watermark ? Math.min(first, highest) : first
    const isCut = Number.isFinite(due) && (await lacksFinished(core, address, due))
    tails.push({ address, log, fault: isCut ? 'has lost its last entries' : null })
  }
  return tails
}

/**
 * Compares the ends of a tenant's logs and heads, in a few requests whatever its size. NATS drops a
 * damaged file's end without a word, and brings back the messages that the dropped ones had replaced.
 */
export async function readTails(
  core: Core,
  record: TenantRecord,
  condemned: readonly string[],
): Promise<Tails> {
  const { tenant } = record
  const tails: Tail[] = []
  for (const generation of liveGenerations(record))
    tails.push(...(await tailsOf(core, tenant, shardAddresses(core, tenant, generation))))
  const kept = tails.filter(({ address }) => !condemned.includes(address.generation))
  const covered = Math.max(0, ...kept.map(({ log }) => log?.headRevision ?? 0))
  const streamIsNew = kept.length > 0 && record.coreId !== core.id
  return { tails, headsAreCut: streamIsNew || (covered > 0 && !(await core.heads.reaches(tenant, covered))) }
}
