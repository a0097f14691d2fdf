import type { Metrics } from '../../shared/wire/search.ts'

/** A remainder shorter than this is rounding. */
const REST_MS_MIN = 2

export interface Bar {
  stage: string
  startMs: number
  /** Null where the runtime's clock cannot measure it. */
  ms: number | null
  /** Whether it ran at the aggregator, within that bar's time. */
  nested: boolean
}

/** An edge reports durations, in the order in which the stages ran, so the bars are laid end to end. */
export function layOutStages(
  { stagesMs, path }: Pick<Metrics, 'stagesMs' | 'path'>,
  restName: string,
): Bar[] {
  const { total = null, ...stages } = stagesMs
  const bars: Bar[] = []
  let endMs = 0
  let nestedEndMs: number | undefined
  for (const [stage, ms] of Object.entries(stages)) {
    bars.push({ stage, ms, startMs: nestedEndMs ?? endMs, nested: nestedEndMs !== undefined })
    if (nestedEndMs !== undefined) {
      nestedEndMs += ms ?? 0
      continue
    }
    // If no aggregator answered, what follows the attempt ran at the edge.
    if (stage === 'aggregator' && path.includes('aggregator')) nestedEndMs = endMs
    endMs += ms ?? 0
  }
  const restMs = (total ?? 0) - endMs
  if (restMs >= REST_MS_MIN) bars.push({ stage: restName, ms: restMs, startMs: endMs, nested: false })
  return bars
}
