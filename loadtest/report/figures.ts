import type { Sample } from '../k6/run.ts'

/** The nearest-rank percentile. NaN for no values, which meets no target. */
export function percentile(values: readonly number[], rank: number): number {
  const sorted = values.toSorted((a, b) => a - b)
  return sorted[Math.max(0, Math.ceil((rank / 100) * sorted.length) - 1)] ?? Number.NaN
}

export function latencyMs(samples: readonly Sample[], rank: number): number {
  return percentile(
    samples.map(({ ms }) => ms),
    rank,
  )
}

export function shareOf(samples: readonly Sample[], test: (sample: Sample) => boolean): number {
  return samples.filter(test).length / samples.length
}

export const isServed = ({ status }: Sample): boolean => status === 200
export const isWhole = (sample: Sample): boolean => isServed(sample) && sample.degraded === undefined
export const isRefused = ({ status }: Sample): boolean => status === 429 || status === 503

export function ofStream(samples: readonly Sample[], name: string): Sample[] {
  return samples.filter(({ stream }) => stream === name)
}

export function between(samples: readonly Sample[], fromSeconds: number, toSeconds: number): Sample[] {
  return samples.filter(({ atMs }) => atMs >= fromSeconds * 1000 && atMs < toSeconds * 1000)
}

/** Each step down the ladder and how many responses took it, commonest first. */
export function stepCounts(samples: readonly Sample[]): Array<[step: string, count: number]> {
  const counts = new Map<string, number>()
  for (const step of samples.flatMap(({ degraded }) => degraded?.split(', ') ?? [])) {
    counts.set(step, (counts.get(step) ?? 0) + 1)
  }
  return [...counts].sort((a, b) => b[1] - a[1])
}

export function fallbacksIn(samples: readonly Sample[]): string {
  return (
    stepCounts(samples)
      .map(([step, count]) => `${count} \`${step}\``)
      .join(', ') || 'none'
  )
}

/** How long each response says that it spent in a stage. */
export function stageMs(samples: readonly Sample[], stage: string): number[] {
  const pattern = new RegExp(`\\b${stage};dur=([\\d.]+)`)
  return samples.flatMap(({ timing }) => timing?.match(pattern)?.[1] ?? []).map(Number)
}

/** The median of times that a clock cut to whole milliseconds, interpolated within its step. */
export function medianOfTicks(ticks: readonly number[]): number {
  const middle = percentile(ticks, 50)
  const below = ticks.filter((tick) => tick < middle).length
  return middle - 0.5 + (ticks.length / 2 - below) / ticks.filter((tick) => tick === middle).length
}

/** The first moment, from `fromMs`, at which a full second of requests begins that were all good. */
export function firstGoodSecondMs(
  samples: readonly Sample[],
  fromMs: number,
  isGood: (sample: Sample) => boolean,
): number {
  let startMs = fromMs
  for (const sample of samples.filter(({ atMs }) => atMs >= fromMs)) {
    if (sample.atMs >= startMs + 1000) return startMs
    if (!isGood(sample)) startMs = sample.atMs
  }
  return Number.POSITIVE_INFINITY
}
