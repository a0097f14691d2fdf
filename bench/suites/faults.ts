// The long fault trial. NEARSIDE_SEED chooses another seed, NEARSIDE_NATS_NODES the size of the cluster,
// and NEARSIDE_FAULTS only the kinds that match it.
import { FAULTS, type FaultName } from '../../test/harness/faults/faults.ts'
import { startRig } from '../../test/harness/faults/rig.ts'
import { runTrial } from '../../test/harness/faults/trial.ts'
import type { BenchOptions } from '../main.ts'

const VIOLATIONS_SHOWN_MAX = 20

export async function run({ quick }: BenchOptions): Promise<void> {
  const seed = Number(process.env.NEARSIDE_SEED ?? 1)
  const kinds = Object.keys(FAULTS).filter((name) =>
    name.match(process.env.NEARSIDE_FAULTS ?? ''),
  ) as FaultName[]
  const [changeCount, faultCount] = quick ? [1000, Object.keys(FAULTS).length] : [10_000, 100]
  const faults = Array.from({ length: faultCount }, (_, at) => kinds[at % kinds.length])
  const rig = await startRig({ nodeCount: Number(process.env.NEARSIDE_NATS_NODES ?? 3), edgeProcesses: 2 })
  const startedAtMs = Date.now()
  let passed = false
  try {
    const { traffic, violations } = await runTrial(rig, {
      seed,
      changeCount,
      faults,
      onFault: (name, { acknowledged, violations, damaged }) =>
        console.error(
          `${new Date().toISOString()} ${acknowledged.length} acknowledged, ${violations.length} violations${violations.length > 0 ? ` (${violations.at(-1)})` : ''}, last damage "${damaged.at(-1) ?? 'none'}": ${name}`,
        ),
    })
    const { counts } = traffic
    const rows = {
      Seed: seed,
      'Changes acknowledged': new Set(traffic.acknowledged).size,
      Faults: faults.length,
      'Writes that had to be sent again': counts.writesRetried,
      'Old changes redelivered': counts.redelivered,
      'Promotions and rollbacks that changed the model': counts.switches,
      'Backups checked': counts.exports,
      'Times that files were damaged': traffic.damaged.length,
      'Texts reported lost, and written again': traffic.losses.length,
      'Searches checked on the way': counts.searches,
      'Of those, with a `writeToken`': counts.searchesWithToken,
      'Searches refused or cut off': counts.searchesRefused,
      Violations: violations.length,
      Minutes: ((Date.now() - startedAtMs) / 60_000).toFixed(1),
    }
    console.log('| Measure | Result |\n|---|---|')
    for (const [name, value] of Object.entries(rows))
      console.log(`| ${name} | ${value.toLocaleString('en')} |`)
    for (const violation of violations.slice(0, VIOLATIONS_SHOWN_MAX)) console.error(violation)
    passed = violations.length === 0
  } finally {
    await rig.close({ keepFiles: !passed })
    if (!passed) console.error(`The fleet's logs and stores are in ${rig.fleet.folder}.`)
    if (!passed) process.exitCode = 1
  }
}
