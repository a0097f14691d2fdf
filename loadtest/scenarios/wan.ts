import { runK6, type Sample } from '../k6/run.ts'
import { isServed, latencyMs } from '../report/figures.ts'
import { number, type Report, table } from '../report/report.ts'
import type { Rig } from '../rig/rig.ts'
import { openWanLink } from '../rig/wan-link.ts'
import type { Route, Traffic } from '../traffic.ts'
import type { Scenario } from './scenario.ts'

/** Round trips to a core in Virginia. They are assumed, not measured. */
const CITIES = { Tokyo: 150, Frankfurt: 90, 'São Paulo': 120, Virginia: 2 }
const USUAL_SECONDS: Record<Route, number> = { search: 6, answer: 16 }
const QUERIES_PER_SECOND = 2000
const QUERIES_PER_MONTH = 10_000_000 * 30

type Placement = 'edge' | 'central'

interface Leg {
  samples: Sample[]
  seconds: number
  clientBytes: number
  wanBytes: number
  edgeCpuMs: number
  aggregatorCpuMs: number
}

/** The same stack either way. What moves is the WAN: between the client and it, or between it and the LLM. */
async function measure(
  rig: Rig,
  traffic: Traffic,
  route: Route,
  placement: Placement,
  roundTripMs: number,
): Promise<Leg> {
  const half = {
    perSecond: (await traffic.capacity(route)) / 2,
    seconds: traffic.seconds(USUAL_SECONDS[route]),
  }
  const clientLink = await openWanLink(rig.edgeUrl)
  const wan = placement === 'central' ? clientLink : rig.llmLink
  Object.assign(wan, { roundTripMs, bytes: 0 })
  try {
    const before = await rig.usage()
    const samples = await runK6([traffic.open(route, [half], { edgeUrl: clientLink.url })])
    const after = await rig.usage()
    return {
      samples,
      seconds: half.seconds,
      clientBytes: clientLink.bytes,
      wanBytes: wan.bytes,
      edgeCpuMs: after.edge.cpuMs - before.edge.cpuMs,
      aggregatorCpuMs: route === 'answer' ? after.aggregator.cpuMs - before.aggregator.cpuMs : 0,
    }
  } finally {
    wan.roundTripMs = 0
    clientLink.close()
  }
}

function perQuery(legs: readonly Leg[], amount: Exclude<keyof Leg, 'samples'>): number {
  const served = legs.flatMap(({ samples }) => samples.filter(isServed)).length
  return legs.reduce((total, leg) => total + leg[amount], 0) / served
}

async function costsOf(route: Route, rig: Rig, traffic: Traffic, report: Report) {
  const legs: Record<Placement, Leg[]> = { edge: [], central: [] }
  const name = route === 'search' ? 'Search' : 'First token'
  const savedMs: number[] = []
  for (const [city, roundTripMs] of Object.entries(CITIES)) {
    const edge = await measure(rig, traffic, route, 'edge', roundTripMs)
    const central = await measure(rig, traffic, route, 'central', roundTripMs)
    legs.edge.push(edge)
    legs.central.push(central)
    report.run(`${name}, ${city}, edge`, edge.samples, edge.seconds)
    report.run(`${name}, ${city}, central`, central.samples, central.seconds)
    savedMs.push(latencyMs(central.samples, 50) - latencyMs(edge.samples, 50))
  }
  const all = [...legs.edge, ...legs.central]
  const cpuMs = [perQuery(all, 'edgeCpuMs'), perQuery(all, 'aggregatorCpuMs')]
  const bytes = [
    perQuery(all, 'clientBytes'),
    perQuery(legs.edge, 'wanBytes'),
    perQuery(legs.central, 'wanBytes'),
  ]
  return [
    ...savedMs,
    ...cpuMs,
    ...cpuMs.map((ms) => Math.ceil((2 * ms * QUERIES_PER_SECOND) / 1000)),
    ...bytes,
    ...bytes.map((each) => (each * QUERIES_PER_MONTH) / 1e9),
  ]
}

const TIERS = ['edge', 'aggregator']
const LINKS = ['to and from the client', 'over the WAN, edge', 'over the WAN, central']

/** In the order that `costsOf` gives them. */
const COSTS = [
  ...Object.entries(CITIES).map(
    ([city, ms]) => `Milliseconds that the edge saves at p50, ${city} (${ms} ms away)`,
  ),
  ...TIERS.map((tier) => `Processor milliseconds a query, ${tier}`),
  ...TIERS.map((tier) => `Half-busy cores for ${number(QUERIES_PER_SECOND)} a second, ${tier}`),
  ...LINKS.map((link) => `Bytes a query ${link}`),
  ...LINKS.map((link) => `GB a month at 10 million a day ${link}`),
]

export const wan: Scenario = {
  title: 'Edge against central, with a simulated WAN',
  async run(rig, traffic, report) {
    const search = await costsOf('search', rig, traffic, report)
    const answer = await costsOf('answer', rig, traffic, report)
    const rows = COSTS.map((label, at) => [label, number(search[at]), number(answer[at])])
    report.note(table(['Figure', 'Search', 'Answer'], rows))
  },
}
