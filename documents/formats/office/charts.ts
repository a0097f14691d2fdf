import { format } from 'numfmt'
import { collapseSpace } from '../../chunking/block.ts'
import { tableMarkdown } from '../markdown-text.ts'
import { attribute, child, descendants, type Element, textIn } from '../xml.ts'

const POINTS_MAX = 4096

function pointsIn(holder: Element | undefined): (string | undefined)[] {
  const pattern = textIn(descendants(holder, 'formatCode')[0])
  const values: (string | undefined)[] = []
  for (const point of descendants(holder, 'pt')) {
    const text = collapseSpace(textIn(point))
    const isFormatted = pattern !== '' && Number.isFinite(Number(text || Number.NaN))
    values[Number(attribute(point, 'idx')) % POINTS_MAX] ??= isFormatted
      ? format(pattern, Number(text), { throws: false, nbsp: false, invalid: text }).trim()
      : text
  }
  return Array.from(values)
}

/** Under several levels, as quarters are under years, each has its groups' names first. */
function categoriesIn(holder: Element | undefined): string[] {
  const levels = descendants(holder, 'lvl')
  const [own, ...groups] = (levels.length > 0 ? levels : [holder]).map(pointsIn)
  return own.map((name, at) =>
    [...groups.map((names) => names.slice(0, at + 1).findLast(Boolean)).reverse(), name].join(' '),
  )
}

/** A chart keeps a copy of its figures: a row for each series, and one table for the series that share categories. */
export function chartTables(chart: Element | undefined): string[] {
  const tables = new Map<string, string[][]>()
  for (const series of descendants(chart, 'ser')) {
    const values = pointsIn(child(series, 'val') ?? child(series, 'yVal'))
    if (values.length === 0) continue
    const header = ['', ...categoriesIn(child(series, 'cat') ?? child(series, 'xVal'))]
    const rows = tables.get(header.join()) ?? [header]
    rows.push([pointsIn(child(series, 'tx')).join(' '), ...values.map((value) => value ?? '')])
    tables.set(header.join(), rows)
  }
  return [...tables.values()].map((rows) => tableMarkdown(rows))
}
