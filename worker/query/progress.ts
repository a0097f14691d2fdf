import type { Degradation, Metrics } from '../../shared/wire/search.ts'
import type { Clock } from '../runtime/clock.ts'
import type { Instruments } from '../runtime/instruments.ts'

/** What the work on a request did and left out. Its public fields go into the reply's `metrics`. */
export class Progress {
  /** The request that does the work. */
  readonly requestId: string
  retrievalLatencyMs: number | null = null
  path: Metrics['path'] = 'edge'
  readonly degraded: Degradation[] = []
  readonly stagesMs: Metrics['stagesMs'] = {}
  cold = false
  stalenessMs: number | null = null
  reused: Metrics['reused']
  readonly #clock: Clock
  readonly #instruments: Instruments

  constructor(requestId: string, clock: Clock, instruments: Instruments) {
    this.requestId = requestId
    this.#clock = clock
    this.#instruments = instruments
  }

  degrade(...steps: Degradation[]): void {
    for (const step of steps) {
      if (this.degraded.some(({ stage, reason }) => stage === step.stage && reason === step.reason)) continue
      this.degraded.push(step)
      this.#instruments.degraded.add({ stage: step.stage, reason: step.reason })
    }
  }

  /** Records a time that another tier measured. */
  note(stage: string, ms: number | null): void {
    this.stagesMs[stage] = ms === null ? null : Math.round(((this.stagesMs[stage] ?? 0) + ms) * 10) / 10
    if (ms !== null) this.#instruments.stages.observe({ stage }, ms / 1000)
  }

  /** A frozen clock books computation to whichever I/O comes next, so none of its spans can be trusted. */
  measured(ms: number): number | null {
    return this.#clock.runsDuringCompute ? ms : null
  }

  async timed<T>(stage: string, work: () => Promise<T>): Promise<T> {
    const startedAtMs = this.#clock.now()
    try {
      return await work()
    } finally {
      this.note(stage, this.measured(this.#clock.now() - startedAtMs))
    }
  }
}
