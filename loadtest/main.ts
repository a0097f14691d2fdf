// `npm run loadtest [-- SCENARIO… --scale 0.2 --charts DIR]`. docs/benchmarks/load.md has the method.
import { writeFileSync } from 'node:fs'
import { cpus } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { messageOf } from '../shared/base/errors.ts'
import { requireK6 } from './k6/run.ts'
import { latencyChart } from './report/chart.ts'
import { Report } from './report/report.ts'
import { startRig } from './rig/rig.ts'
import { brownout } from './scenarios/brownout.ts'
import { overload } from './scenarios/overload.ts'
import type { Scenario } from './scenarios/scenario.ts'
import { soak } from './scenarios/soak.ts'
import { steady } from './scenarios/steady.ts'
import { wan } from './scenarios/wan.ts'
import { Traffic } from './traffic.ts'

const SCENARIOS: Record<string, Scenario> = { steady, overload, brownout, wan, soak }
const USUAL = ['steady', 'overload', 'brownout', 'wan']
const SCALE_MAX = 10

/** Says whether every target was met. */
async function main(): Promise<boolean> {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      collections: { type: 'string', default: '../shared/data' },
      scale: { type: 'string', default: '1' },
      fresh: { type: 'boolean', default: false },
      inspect: { type: 'boolean', default: false },
      charts: { type: 'string' },
    },
  })
  const unknown = positionals.find((name) => !Object.hasOwn(SCENARIOS, name))
  if (unknown !== undefined) {
    throw new Error(`There is no scenario "${unknown}". Choose from: ${Object.keys(SCENARIOS).join(', ')}.`)
  }
  const scale = Number(values.scale)
  if (!(scale > 0 && scale <= SCALE_MAX)) throw new Error(`--scale must be above 0 and at most ${SCALE_MAX}.`)
  requireK6()

  const rig = await startRig(values)
  if (values.inspect) console.error(`The edge's inspector is at ${rig.inspectorUrl}`)
  let missed = 0
  try {
    const traffic = new Traffic(rig, scale)
    await traffic.warmUp()
    for (const name of positionals.length > 0 ? positionals : USUAL) {
      const { title, run } = SCENARIOS[name]
      const report = new Report()
      await rig.untilIdle()
      const startedAtMs = Date.now()
      console.log(`\n## ${title}\n`)
      await run(rig, traffic, report)
      const seconds = Math.round((Date.now() - startedAtMs) / 1000)
      const command = `npm run loadtest -- ${name}${scale === 1 ? '' : ` --scale ${scale}`}`
      report.note(`\`${command}\`: ${seconds} s on ${cpus().length} cores of an ${cpus()[0].model.trim()}.`)
      console.log(report.toMarkdown())
      if (values.charts)
        writeFileSync(join(values.charts, `load-${name}.svg`), latencyChart(title, report.latencies))
      missed += report.missed
    }
  } finally {
    await rig.close()
  }
  console.log(missed === 0 ? '\nEvery target was met.' : `\nTargets missed: ${missed}.`)
  return missed === 0
}

const succeeded = await main().catch((error) => console.error(messageOf(error)))
process.exit(succeeded ? 0 : 1)
