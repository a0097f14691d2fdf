/** Prometheus metrics for every tier. The usual client libraries need Node, which a Worker lacks. */

/** Label values must come from a small fixed set: never a tenant, an id or any user's text. */
export type Labels = Readonly<Record<string, string>>

export const METRICS_CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8'

const SECONDS_BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.5, 1, 2.5, 5, 15, 60]

export interface Counter {
  add(labels?: Labels, amount?: number): void
}

export interface Histogram {
  observe(labels: Labels, seconds: number): void
}

function labelText(labels: Labels): string {
  return Object.entries(labels)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(',')
}

function sample(name: string, labels: string, value: number): string {
  return `${name}${labels ? `{${labels}}` : ''} ${value}`
}

export class MetricsRegistry {
  readonly #families: Array<() => string[]> = []

  counter(name: string, help: string): Counter {
    const totals = new Map<string, number>()
    this.#register(name, help, 'counter', () => [...totals].map(([key, total]) => sample(name, key, total)))
    return {
      add(labels = {}, amount = 1) {
        const key = labelText(labels)
        totals.set(key, (totals.get(key) ?? 0) + amount)
      },
    }
  }

  gauge(name: string, help: string, read: () => number): void {
    this.#register(name, help, 'gauge', () => [sample(name, '', read())])
  }

  histogram(name: string, help: string): Histogram {
    const series = new Map<string, { buckets: number[]; sum: number; count: number }>()
    this.#register(name, help, 'histogram', () =>
      [...series].flatMap(([key, { buckets, sum, count }]) => [
        ...[...buckets, count].map((total, at) =>
          sample(`${name}_bucket`, `${key ? `${key},` : ''}le="${SECONDS_BUCKETS[at] ?? '+Inf'}"`, total),
        ),
        sample(`${name}_sum`, key, sum),
        sample(`${name}_count`, key, count),
      ]),
    )
    return {
      observe(labels, seconds) {
        const key = labelText(labels)
        const entry = series.get(key) ?? { buckets: SECONDS_BUCKETS.map(() => 0), sum: 0, count: 0 }
        series.set(key, entry)
        entry.sum += seconds
        entry.count += 1
        for (const [at, bound] of SECONDS_BUCKETS.entries()) if (seconds <= bound) entry.buckets[at] += 1
      },
    }
  }

  render(): string {
    return `${this.#families.flatMap((lines) => lines()).join('\n')}\n`
  }

  #register(name: string, help: string, type: string, samples: () => string[]): void {
    this.#families.push(() => [`# HELP ${name} ${help}`, `# TYPE ${name} ${type}`, ...samples()])
  }
}
