import { runK6, type Sample } from '../k6/run.ts'
import {
  fallbacksIn,
  isServed,
  isWhole,
  latencyMs,
  medianOfTicks,
  ofStream,
  shareOf,
  stageMs,
} from '../report/figures.ts'
import { number, type Report } from '../report/report.ts'
import type { Rig } from '../rig/rig.ts'
import { BUDGET_MS, type Traffic } from '../traffic.ts'
import type { Scenario } from './scenario.ts'

/** A rerank that was cut short still ordered the sources. One that was skipped did not. */
function isRerankedLlmAnswer({ generator, degraded = '' }: Sample): boolean {
  return generator === 'llm' && !/rerank:(?!shallow|truncated)/.test(degraded)
}

const ROUNDS = 4
/** Longer than the pause between ingest's rounds of upkeep, so that a snapshot falls beside the writes. */
const RUN_SECONDS = 22
const ALONE_SECONDS = 4

/** The runs that are compared take turns, so that all of them see the same machine. */
async function searchRounds(rig: Rig, traffic: Traffic) {
  const rounds = []
  for (let round = 0; round < ROUNDS; round++) {
    const capacity = await traffic.measureCapacity('search')
    const alone = await traffic.runClosed('search', 1, traffic.seconds(ALONE_SECONDS))
    const half = { perSecond: capacity / 2, seconds: traffic.seconds(RUN_SECONDS) }
    const plain = await runK6([traffic.open('search', [half])])
    const mixed = await runK6([traffic.open('search', [half]), traffic.writes(half.seconds)])
    rounds.push({ capacity, alone, plain, mixed })
    await rig.untilIdle()
  }
  return rounds
}

async function searches(rig: Rig, traffic: Traffic, report: Report): Promise<void> {
  const rounds = await searchRounds(rig, traffic)
  const [alone, plain, mixed] = (['alone', 'plain', 'mixed'] as const).map((run) =>
    rounds.flatMap((round) => round[run]),
  )
  const churned = ofStream(mixed, 'search')
  const embedMs = medianOfTicks(stageMs(alone, 'embed'))
  const seconds = ROUNDS * traffic.seconds(RUN_SECONDS)

  report.run('Search, one at a time', alone, ROUNDS * traffic.seconds(ALONE_SECONDS))
  report.run('Search at half capacity', plain, seconds)
  report.run('The same, beside writes', churned, seconds)
  report.run('Those writes, to ingest', ofStream(mixed, 'write'), seconds)
  const [p50, p99] = [50, 99].map((rank) => latencyMs(plain, rank))
  report.atMost('One search alone over its embedding', latencyMs(alone, 50) / embedMs, 1.25, 'ratio')
  report.atMost('Search p50 over the bare embedding time', p50 / embedMs, 2, 'ratio')
  report.atMost('Search p99 over p50', p99 / p50, 5, 'ratio')
  report.atMost('Search p99 with writes, over without', latencyMs(churned, 99) / p99, 1.5, 'ratio')
  report.atLeast(
    'Searches served whole, in both runs',
    shareOf([...plain, ...churned], isWhole),
    0.99,
    'share',
  )
  const capacities = rounds.map(({ capacity }) => number(capacity)).join(', ')
  report.note(`Capacity was ${capacities} searches a second. A bare embedding takes ${number(embedMs)} ms.`)
}

async function answers(traffic: Traffic, report: Report): Promise<void> {
  const capacity = await traffic.measureCapacity('answer')
  const half = { perSecond: capacity / 2, seconds: traffic.seconds(70) }
  const samples = await runK6([traffic.open('answer', [half])])
  report.run('First token at half capacity', samples, half.seconds)
  report.atMost('First token p99', latencyMs(samples.filter(isServed), 99), BUDGET_MS.answer, 'ms')
  report.atLeast('Answers reranked and from the LLM', shareOf(samples, isRerankedLlmAnswer), 0.95, 'share')
  report.note(`Capacity was ${number(capacity)} answers a second. Degraded: ${fallbacksIn(samples)}.`)
}

export const steady: Scenario = {
  title: 'Steady load on 50,000 chunks',
  async run(rig, traffic, report) {
    await searches(rig, traffic, report)
    await answers(traffic, report)
  },
}
