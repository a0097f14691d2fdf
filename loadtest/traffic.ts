/** Turns rates and durations into the streams that k6 sends. */

import { QUIET_TENANT, TENANT } from '../test/harness/corpus/corpus.ts'
import { seededRandom } from '../test/harness/vectors.ts'
import { runK6, type Sample, type Stream } from './k6/run.ts'
import { isWhole } from './report/figures.ts'
import type { Rig } from './rig/rig.ts'

export type Route = 'search' | 'answer'

/** The edge's defaults, which the requests leave as they are. */
export const BUDGET_MS: Record<Route, number> = { search: 200, answer: 1000 }

export interface Phase {
  perSecond: number
  seconds: number
}

export interface StreamOptions {
  name?: string
  quiet?: boolean
  edgeUrl?: string
  connections?: number
  budgetMs?: number
}

/** How long a connection is taken to be busy at worst. Beyond that, arrivals wait and are timed as late. */
const BUSY_SECONDS: Record<Route, number> = { search: 1, answer: 4 }
const CONNECTIONS_MIN = 16
const WRITES_PER_SECOND = 20
/** Enough to keep the processor busy; an answer spends most of its time waiting for the LLM. */
const SATURATING_CONNECTIONS: Record<Route, number> = { search: 4, answer: 24 }
const PATIENT = { budgetMs: 60_000 }
/** More than a closed loop on one core gets through. */
const CLOSED_REQUESTS_PER_SECOND = 1000

export class Traffic {
  readonly #rig: Rig
  readonly #scale: number
  readonly #random = seededRandom(1)
  readonly #capacities = new Map<Route, number>()

  constructor(rig: Rig, scale: number) {
    this.#rig = rig
    this.#scale = scale
  }

  /** A run's length, after `--scale`. */
  seconds(usual: number): number {
    return Math.max(3, Math.round(usual * this.#scale))
  }

  /** Lets V8 compile the hot paths, and the tiers learn each other's speed. */
  async warmUp(): Promise<void> {
    await this.runClosed('search', 2, this.seconds(10), PATIENT)
    await this.runClosed('answer', 1, 3, PATIENT)
  }

  /** The latest measure of it. */
  async capacity(route: Route): Promise<number> {
    return this.#capacities.get(route) ?? this.measureCapacity(route)
  }

  /**
   * Whole responses a second while the edge is kept busy, with a budget too large to degrade anything.
   * A shared machine's speed drifts by a third within minutes, so measure just before the run that uses it.
   */
  async measureCapacity(route: Route): Promise<number> {
    const seconds = this.seconds(route === 'search' ? 8 : 15)
    const samples = await this.runClosed(route, SATURATING_CONNECTIONS[route], seconds, PATIENT)
    // Counted from one response to another, once the pipeline is full.
    const [first, ...rest] = samples.sort((a, b) => a.endMs - b.endMs).slice(Math.floor(samples.length / 10))
    const capacity = (1000 * rest.filter(isWhole).length) / ((rest.at(-1) ?? first).endMs - first.endMs)
    if (!(capacity > 0)) throw new Error(`No ${route} was served whole, so there is no capacity to load.`)
    this.#capacities.set(route, capacity)
    return capacity
  }

  /** Open Poisson arrivals, phase after phase. */
  open(route: Route, phases: readonly Phase[], options: StreamOptions = {}): Stream {
    const peak = Math.max(...phases.map(({ perSecond }) => perSecond))
    return {
      ...this.#target(route, options),
      connections: options.connections ?? Math.max(CONNECTIONS_MIN, Math.ceil(peak * BUSY_SECONDS[route])),
      seconds: phases.reduce((total, { seconds }) => total + seconds, 0),
      requests: this.#arrivals(phases).map((atMs) => ({ atMs, body: this.body(route, options.budgetMs) })),
    }
  }

  /** Each connection asks again as soon as it may. */
  async runClosed(
    route: Route,
    connections: number,
    seconds: number,
    { budgetMs, eager }: { budgetMs?: number; eager?: boolean } = {},
  ): Promise<Sample[]> {
    const length = Math.ceil(seconds * CLOSED_REQUESTS_PER_SECOND)
    const requests = Array.from({ length }, () => ({ body: this.body(route, budgetMs) }))
    const samples = await runK6([
      { ...this.#target(route, {}), connections, seconds, closed: true, eager, requests },
    ])
    this.#rig.workload.takeBack(Math.max(0, length - samples.length))
    return samples
  }

  writes(seconds: number): Stream {
    const { ingestUrl, tokens } = this.#rig
    const requests = this.#arrivals([{ perSecond: WRITES_PER_SECOND, seconds }]).map((atMs) => ({
      atMs,
      body: JSON.stringify({ changes: [this.#rig.workload.nextChange()] }),
    }))
    const url = `${ingestUrl}/v1/changes`
    return { name: 'write', url, token: tokens[TENANT], connections: WRITES_PER_SECOND, seconds, requests }
  }

  body(route: Route, budgetMs?: number): string {
    const stream = route === 'answer' || undefined
    return JSON.stringify({ query: this.#rig.workload.nextQuestion(), cache: false, stream, budgetMs })
  }

  #target(route: Route, options: StreamOptions): Pick<Stream, 'name' | 'url' | 'token'> {
    const { name = route, quiet = false, edgeUrl = this.#rig.edgeUrl } = options
    return { name, url: `${edgeUrl}/v1/${route}`, token: this.#rig.tokens[quiet ? QUIET_TENANT : TENANT] }
  }

  #arrivals(phases: readonly Phase[]): number[] {
    const timesMs: number[] = []
    let startMs = 0
    for (const { perSecond, seconds } of phases) {
      const gapMs = () => (-Math.log(1 - this.#random()) * 1000) / perSecond
      const endMs = startMs + seconds * 1000
      for (let atMs = startMs + gapMs(); atMs < endMs; atMs += gapMs()) timesMs.push(Math.round(atMs))
      startMs = endMs
    }
    return timesMs
  }
}
