import { setTimeout as sleep } from 'node:timers/promises'
import { seededRandom } from '../vectors.ts'
import { audit } from './audit.ts'
import { FAULTS, type FaultName } from './faults.ts'
import type { Rig } from './rig.ts'
import { Traffic } from './traffic.ts'
import { planChanges, TENANTS } from './workload.ts'

// The share of faults that are still in force when the next one strikes.
const OVERLAP_SHARE = 0.3

export interface TrialPlan {
  seed: number
  changeCount: number
  faults: FaultName[]
  onFault?(name: FaultName, traffic: Traffic): void
}

/**
 * Each fault strikes in the middle of its share of the changes. The seed fixes the changes, the
 * faults and their targets; how they interleave is up to the machine.
 */
export async function runTrial(rig: Rig, { seed, changeCount, faults, onFault }: TrialPlan) {
  const random = seededRandom(seed)
  const fork = () => seededRandom(Math.floor(random() * 2 ** 31))
  const steps = planChanges(fork(), changeCount)
  const traffic = new Traffic(rig, fork())
  const order = faults.map((name) => ({ name, rank: random() })).sort((a, b) => a.rank - b.rank)
  await traffic.callIngest(TENANTS[1], `/v1/tenants/${encodeURIComponent(TENANTS[1])}`, { shards: 2 }, 'PUT')

  const finished = new AbortController()
  const readers = rig.edges.map((edge) => traffic.read(edge, finished.signal))
  const underWay: Promise<unknown>[] = []
  try {
    for (const [at, { name }] of order.entries()) {
      const share = steps.splice(0, Math.ceil(steps.length / (order.length - at)))
      await traffic.write(share.splice(0, share.length / 4))
      const writing = traffic.write(share)
      await sleep(random() * 100)
      onFault?.(name, traffic)
      const round = Promise.all([writing, FAULTS[name]({ rig, traffic, random: fork() })])
      round.catch(() => {})
      underWay.push(round)
      await (random() < OVERLAP_SHARE ? writing : Promise.all(underWay))
    }
    await Promise.all(underWay)
  } finally {
    finished.abort()
    await Promise.all(readers)
  }
  const atEnd = await audit(traffic)
  return { traffic, violations: [...traffic.violations.filter((each) => !traffic.excuses(each)), ...atEnd] }
}
