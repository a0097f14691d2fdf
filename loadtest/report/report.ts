import type { Sample } from '../k6/run.ts'
import { isRefused, isServed, isWhole, latencyMs, shareOf } from './figures.ts'

export const PERCENTILES = [50, 95, 99]

export interface LatencyRow {
  label: string
  /** One for each of `PERCENTILES`. */
  ms: number[]
}

export function number(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'none' : 'never'
  return value.toLocaleString('en', { maximumFractionDigits: Math.abs(value) >= 100 ? 0 : 1 })
}

export const UNITS = {
  ms: (value: number) => `${number(value)} ms`,
  ratio: (value: number) => `${value.toFixed(2)}×`,
  share: (value: number) => (Number.isNaN(value) ? 'none' : `${Math.floor(value * 1000) / 10}%`),
  count: number,
}

type Unit = keyof typeof UNITS

export function table(header: readonly string[], rows: readonly string[][]): string {
  return [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n')
}

/** What one scenario measured, as the Markdown that the manual holds. */
export class Report {
  readonly latencies: LatencyRow[] = []
  missed = 0
  readonly #runs: string[][] = []
  readonly #targets: string[][] = []
  readonly #notes: string[] = []

  /** The percentiles are those of the requests that were served. */
  run(label: string, samples: readonly Sample[], seconds: number): void {
    const ms = PERCENTILES.map((rank) => latencyMs(samples.filter(isServed), rank))
    const isDegraded = (sample: Sample) => isServed(sample) && !isWhole(sample)
    const isFailed = (sample: Sample) => !isServed(sample) && !isRefused(sample)
    const shares = [isWhole, isDegraded, isRefused].map((test) => UNITS.share(shareOf(samples, test)))
    const counts = [samples.length, samples.length / seconds, ...ms].map(number)
    this.latencies.push({ label, ms })
    this.#runs.push([label, ...counts, ...shares, number(samples.filter(isFailed).length)])
  }

  atMost(what: string, value: number, limit: number, unit: Unit): void {
    this.#target(what, `≤ ${UNITS[unit](limit)}`, UNITS[unit](value), value <= limit)
  }

  atLeast(what: string, value: number, limit: number, unit: Unit): void {
    this.#target(what, `≥ ${UNITS[unit](limit)}`, UNITS[unit](value), value >= limit)
  }

  note(markdown: string): void {
    this.#notes.push(markdown)
  }

  toMarkdown(): string {
    const percentiles = PERCENTILES.map((rank) => `p${rank} ms`)
    const header = ['Run', 'Requests', 'Per second', ...percentiles, 'Whole', 'Degraded', 'Refused', 'Failed']
    const targets =
      this.#targets.length > 0 ? [table(['Figure', 'Target', 'Measured', 'Met'], this.#targets)] : []
    return [table(header, this.#runs), ...targets, ...this.#notes].join('\n\n')
  }

  #target(what: string, target: string, measured: string, met: boolean): void {
    if (!met) this.missed += 1
    this.#targets.push([what, target, measured, met ? 'yes' : '**no**'])
  }
}
