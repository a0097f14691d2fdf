import type { Degradation, Metrics } from '../../shared/wire/search.ts'
import { Deadline } from '../runtime/deadline.ts'
import type { Lifetime } from '../runtime/single-flight.ts'
import type { Exchange } from './context.ts'
import type { Plan } from './plan.ts'

/** What an execution reports. Requests that share it each add their own id. */
export type Progress = Omit<Metrics, 'requestId' | 'edgeNodeId' | 'region'>

/** One execution of a plan: its deadline, and the record of what it did and left out. */
export class Run implements Lifetime {
  readonly exchange: Exchange
  readonly plan: Plan
  /** Aborts when every client that wanted this execution has left. */
  readonly signal: AbortSignal
  readonly deadline: Deadline
  readonly progress: Progress = {
    retrievalLatencyMs: null,
    path: 'edge',
    degraded: [],
    stagesMs: {},
    cold: false,
    stalenessMs: null,
  }

  constructor(exchange: Exchange, plan: Plan, signal: AbortSignal) {
    this.exchange = exchange
    this.plan = plan
    this.signal = signal
    this.deadline = new Deadline(exchange.edge.clock, exchange.arrivedAtMs, plan.budget)
  }

  waitUntil(work: Promise<unknown>): void {
    this.exchange.waitUntil(work)
  }

  /** A cache key within this tenant and region, or undefined if the request may not use caches. */
  key(...parts: unknown[]): string | undefined {
    return this.plan.reusable
      ? JSON.stringify([this.plan.tenant, this.exchange.region.name, ...parts])
      : undefined
  }

  degrade(...steps: Degradation[]): void {
    const { degraded } = this.progress
    for (const step of steps) {
      if (degraded.some(({ stage, reason }) => stage === step.stage && reason === step.reason)) continue
      degraded.push(step)
      this.exchange.edge.instruments.degraded.add({ stage: step.stage, reason: step.reason })
    }
  }

  /** Records a time that another tier measured. */
  note(stage: string, ms: number | null): void {
    const { stagesMs } = this.progress
    stagesMs[stage] = ms === null ? null : Math.round(((stagesMs[stage] ?? 0) + ms) * 10) / 10
    if (ms !== null) this.exchange.edge.instruments.stages.observe({ stage }, ms / 1000)
  }

  /** A frozen clock books computation to whichever I/O comes next, so none of its spans can be trusted. */
  measured(ms: number): number | null {
    return this.exchange.edge.clock.runsDuringCompute ? ms : null
  }

  async timed<T>(stage: string, work: () => Promise<T>): Promise<T> {
    const { clock } = this.exchange.edge
    const startedAtMs = clock.now()
    try {
      return await work()
    } finally {
      this.note(stage, this.measured(clock.now() - startedAtMs))
    }
  }
}

/** Requests share an execution only if nothing that could change the reply differs. */
export function flightKey({ region, request: http }: Exchange, plan: Plan): string | undefined {
  const { tenant, filter, priority, maxTokens, request } = plan
  // What an earlier request retrieved may have grown too stale by the time that this one joins it.
  if (!plan.reusable || request.maxStalenessMs !== undefined) return undefined
  return JSON.stringify([
    tenant,
    region.name,
    filter,
    priority,
    maxTokens,
    request,
    http.headers.get(HOP_HEADER),
  ])
}

/** Marks a request that another edge passed on, and names that edge's region. */
export const HOP_HEADER = 'nearside-hop'

/** The `metrics` of one client's response. It is also kept for the headers and the log. */
export function report(exchange: Exchange, progress: Progress, shared: boolean): Metrics {
  const { edge, trace, nodeId, region, arrivedAtMs } = exchange
  const totalMs = edge.clock.runsDuringCompute ? edge.clock.now() - arrivedAtMs : null
  if (shared && exchange.metrics === undefined) edge.instruments.shared.add()
  exchange.metrics = {
    requestId: trace.requestId,
    edgeNodeId: nodeId,
    region: region.name,
    ...progress,
    stagesMs: { ...progress.stagesMs, total: totalMs },
    ...(shared && { reused: 'in-flight' as const }),
  }
  return exchange.metrics
}
