import { setTimeout as sleep } from 'node:timers/promises'
import { runK6, type Sample } from '../k6/run.ts'
import { between, isServed, shareOf } from '../report/figures.ts'
import { table } from '../report/report.ts'
import { LLM_SCRIPT, type Rig } from '../rig/rig.ts'
import { BUDGET_MS } from '../traffic.ts'
import type { Scenario } from './scenario.ts'

/** Long enough for answers to be under way, on kept-alive connections, when the fault comes. */
const HEALTHY_SECONDS = 3
/** Longer than a circuit stays open. */
const MEND_MS = 2500

interface Fault {
  label: string
  begin(rig: Rig): unknown
  end(rig: Rig): unknown
}

const FAULTS: Fault[] = [
  { label: 'Aggregator killed', begin: (rig) => rig.killAggregator(), end: (rig) => rig.startAggregator() },
  {
    label: 'LLM stalled',
    begin: ({ llm }) => llm.script({ fault: 'stall' }),
    end: ({ llm }) => llm.script(LLM_SCRIPT),
  },
]

/** With a budget and without one. */
const RUNS = [BUDGET_MS.answer, undefined].flatMap((budgetMs) =>
  FAULTS.map((fault) => ({
    ...fault,
    budgetMs,
    label: `${fault.label}, ${budgetMs ? `budget of ${budgetMs} ms` : 'no budget'}`,
  })),
)
/** Without a budget, those who ask before the circuit opens wait for the LLM's timeout, and a probe for 2.5 s. */
const PROBE_MS_MAX = 4000
const CONNECTIONS = 40

function isTimelyAndMarked(sample: Sample, budgetMs = Number.POSITIVE_INFINITY): boolean {
  return isServed(sample) && sample.ms <= budgetMs && sample.degraded !== undefined
}

export const brownout: Scenario = {
  title: 'Time to the first token in a brownout',
  async run(rig, traffic, report) {
    const perSecond = (await traffic.capacity('answer')) / 2
    const seconds = traffic.seconds(35)
    const rows: string[][] = []
    for (const { label, begin, end, budgetMs } of RUNS) {
      const stream = traffic.open('answer', [{ perSecond, seconds: HEALTHY_SECONDS + seconds }], {
        budgetMs,
        connections: CONNECTIONS,
      })
      let faultAtMs = 0
      const samples = await runK6([stream], async (startAtMs) => {
        await sleep(startAtMs + HEALTHY_SECONDS * 1000 - Date.now())
        await begin(rig)
        faultAtMs = Date.now() - startAtMs
      })
      await end(rig)
      await sleep(MEND_MS)
      await traffic.runClosed('answer', 1, 4)

      const during = between(samples, faultAtMs / 1000, Number.POSITIVE_INFINITY)
      const caught = samples.filter(({ atMs, endMs }) => atMs < faultAtMs && endMs >= HEALTHY_SECONDS * 1000)
      const writtenBy = (kind: string) => during.filter(({ generator }) => generator === kind).length
      report.run(label, during, seconds)
      report.atLeast(
        `${label}: answered${budgetMs ? ' in time' : ''}, marked degraded`,
        shareOf(during, (sample) => isTimelyAndMarked(sample, budgetMs)),
        0.99,
        'share',
      )
      rows.push([
        label,
        ...[
          writtenBy('llm'),
          writtenBy('extractive'),
          during.filter(({ ms }) => ms > PROBE_MS_MAX).length,
          caught.length,
          caught.filter(isServed).length,
        ].map(String),
      ])
    }
    report.note(
      table(
        [
          'Fault',
          'From the LLM',
          'Extractive',
          `Took over ${PROBE_MS_MAX / 1000} s`,
          'Under way when it began',
          'Of those, finished',
        ],
        rows,
      ),
    )
  },
}
