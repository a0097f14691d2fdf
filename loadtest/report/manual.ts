import { readFileSync, writeFileSync } from 'node:fs'
import { latencyChart } from './chart.ts'
import type { Report } from './report.ts'

const FOLDER = new URL('../../docs/benchmarks/', import.meta.url)

/** Replaces a scenario's figures, between its two comments in `load.md`, and its chart. */
export function writeToManual(name: string, title: string, report: Report): void {
  const page = new URL('load.md', FOLDER)
  const [opening, closing] = [`<!-- ${name} -->`, `<!-- /${name} -->`]
  const [before, rest] = readFileSync(page, 'utf8').split(opening)
  const after = rest?.split(closing)[1]
  if (after === undefined) throw new Error(`docs/benchmarks/load.md lacks ${opening} … ${closing}.`)
  const chart = `load-${name}.svg`
  writeFileSync(new URL(chart, FOLDER), latencyChart(title, report.latencies))
  writeFileSync(
    page,
    `${before}${opening}\n![${title}](${chart})\n\n${report.toMarkdown()}\n${closing}${after}`,
  )
}
