import { TIERS, type Usage } from '../../test/harness/processes.ts'
import { runK6, type Sample } from '../k6/run.ts'
import { isServed, latencyMs, ofStream, percentile, shareOf } from '../report/figures.ts'
import { number, table } from '../report/report.ts'
import type { Scenario } from './scenario.ts'

const WINDOWS = 12
const WINDOW_SECONDS = 300
/** The first window is left out of the comparison: heaps and buffers are still growing to their working size. */
const EARLY = [1, 5]
const LATE = [WINDOWS - 4, WINDOWS]

interface Window {
  searches: Sample[]
  usage: Usage
}

/** The median of the late windows over that of the early ones. */
function drift(windows: readonly Window[], figure: (window: Window) => number): number {
  const [early, late] = [EARLY, LATE].map((range) => percentile(windows.slice(...range).map(figure), 50))
  return late / early
}

export const soak: Scenario = {
  title: 'Search during a soak with churn',
  async run(rig, traffic, report) {
    const seconds = traffic.seconds(WINDOW_SECONDS)
    const searching = { perSecond: (await traffic.measureCapacity('search')) / 2, seconds }
    const answering = { perSecond: (await traffic.measureCapacity('answer')) / 20, seconds }
    const windows: Window[] = []
    const rows: string[][] = []
    const all: Sample[] = []
    for (let window = 1; window <= WINDOWS; window++) {
      const streams = [traffic.open('search', [searching]), traffic.open('answer', [answering])]
      const samples = await runK6([...streams, traffic.writes(seconds)])
      const searches = ofStream(samples, 'search')
      const usage = await rig.usage()
      const label = `To minute ${number((window * seconds) / 60)}`
      const bytes = [...TIERS.map((tier) => usage[tier].residentBytes), await rig.metric('memory_bytes')]
      for (const sample of samples) all.push(sample)
      windows.push({ searches, usage })
      rows.push([label, ...bytes.map((count) => number(count / 2 ** 20))])
      report.run(label, searches, seconds)
      console.error(
        `${label}: p99 ${number(latencyMs(searches, 99))} ms; MiB ${rows.at(-1)?.slice(1).join(', ')}`,
      )
    }
    report.atMost(
      'Search p99, late over early',
      drift(windows, ({ searches }) => latencyMs(searches, 99)),
      1.25,
      'ratio',
    )
    for (const tier of TIERS) {
      report.atMost(
        `Memory, late over early: ${tier}`,
        drift(windows, ({ usage }) => usage[tier].residentBytes),
        1.1,
        'ratio',
      )
    }
    report.atLeast('Searches, answers and writes served', shareOf(all, isServed), 0.99, 'share')
    report.note(table(['LoadedShard MiB', ...TIERS, 'Of the edge: model, shards and caches'], rows))
  },
}
