// Freezes ingest before every request of each scenario. `--quick` takes every fifth.
import { SCENARIOS, startSweep } from '../../test/harness/faults/stall-sweep.ts'
import type { BenchOptions } from '../main.ts'

export async function run({ quick }: BenchOptions): Promise<void> {
  const sweep = await startSweep()
  console.log('| Scenario | Points tried | Points with a violation |\n|---|---|---|')
  try {
    for (const scenario of Object.keys(SCENARIOS) as Array<keyof typeof SCENARIOS>) {
      let [tried, failed] = [0, 0]
      for (let count = 1; ; count += quick ? 5 : 1) {
        const faults = await sweep.stallAt(scenario, count)
        if (faults === null) break
        tried += 1
        if (faults.length > 0) failed += 1
        for (const fault of faults) console.error(fault)
      }
      console.log(`| ${scenario} | ${tried} | ${failed} |`)
      if (failed > 0) process.exitCode = 1
    }
  } finally {
    await sweep.close()
  }
}
