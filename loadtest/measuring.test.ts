import { expect, it } from 'vitest'
import { startScriptedLlm } from '../test/harness/scripted-llm.ts'
import { latencyChart } from './report/chart.ts'
import { firstGoodSecondMs, isWhole, medianOfTicks, percentile, stepCounts } from './report/figures.ts'
import { Report } from './report/report.ts'
import { openWanLink } from './rig/wan-link.ts'
import { Traffic } from './traffic.ts'

it('takes percentiles by nearest rank, and medians within a clock tick', () => {
  const values = Array.from({ length: 200 }, (_, at) => 200 - at)
  expect([50, 99, 100].map((rank) => percentile(values, rank))).toEqual([100, 198, 200])
  expect(medianOfTicks([8, 9, 9, 10])).toBe(9)
  expect(medianOfTicks([9, 9, 10, 10])).toBe(9.5)
})

it('dates a recovery from the last bad request before a good second', () => {
  const samples = (isBad) =>
    Array.from({ length: 50 }, (_, at) => ({ atMs: at * 100, status: isBad(at) ? 503 : 200 }))
  expect(
    firstGoodSecondMs(
      samples((at) => at < 12 || at === 17),
      1000,
      isWhole,
    ),
  ).toBe(1700)
  expect(
    firstGoodSecondMs(
      samples((at) => at % 5 === 0),
      1000,
      isWhole,
    ),
  ).toBe(Number.POSITIVE_INFINITY)
})

it('counts each step of degradation apart', () => {
  const samples = [{ degraded: 'llm:deadline, rerank:shallow' }, {}, { degraded: 'rerank:shallow' }]
  expect(stepCounts(samples)).toEqual([
    ['rerank:shallow', 2],
    ['llm:deadline', 1],
  ])
})

it('misses a target that nothing was measured for, and never rounds a share up to one', () => {
  const report = new Report()
  report.atMost('Latency', percentile([], 99), 200, 'ms')
  report.atLeast('Share', 0.9899, 0.99, 'share')
  report.atLeast('Other share', 0.99, 0.99, 'share')
  expect(report.missed).toBe(2)
  expect(report.toMarkdown()).toContain('| Share | ≥ 99% | 98.9% | **no** |')
})

it('plans Poisson arrivals at the rate that was asked for', () => {
  const rig = { edgeUrl: '', tokens: {}, workload: { nextQuestion: () => 'why' } }
  const { requests } = new Traffic(rig, 1).open('search', [{ perSecond: 50, seconds: 100 }])
  const gapsMs = requests.slice(1).map(({ atMs }, at) => atMs - requests[at].atMs)
  expect(requests.length / 5000).toBeCloseTo(1, 1)
  expect(gapsMs.filter((ms) => ms > 20).length / gapsMs.length).toBeCloseTo(1 / Math.E, 1)
})

it('delays and counts what crosses the simulated WAN', async () => {
  const llm = await startScriptedLlm()
  const link = await openWanLink(llm.url, 100)
  const startedAtMs = performance.now()
  const body = await (await fetch(`${link.url}/models`)).text()
  expect(performance.now() - startedAtMs).toBeGreaterThan(95)
  expect([JSON.parse(body).data[0].id, link.bytes > body.length]).toEqual(['scripted', true])
  link.close()
  await llm.close()
})

it('charts the runs that served something', () => {
  const svg = latencyChart('A & B', [
    { label: 'fast', ms: [10, 20, 40] },
    { label: 'dead', ms: [Number.NaN] },
  ])
  expect(svg).toContain('10 / 20 / 40')
  expect(svg).not.toMatch(/NaN|dead|A & B/)
})
