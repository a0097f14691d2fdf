export const LATENCY_HEADS = ['Samples', 'p50, ms', 'p99, ms', 'Slowest, ms']

export function latencyCells(samplesMs: readonly number[]): number[] {
  const sorted = samplesMs.toSorted((a, b) => a - b)
  return [sorted.length, ...[0.5, 0.99, 1].map((share) => sorted[Math.ceil(share * sorted.length) - 1])]
}
