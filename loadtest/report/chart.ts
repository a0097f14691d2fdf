import { type LatencyRow, number, PERCENTILES } from './report.ts'

const WIDTH = 820
const PLOT = { left: 290, right: 690, top: 58 }
const ROW_HEIGHT = 26
/** Darker for the tail, and told apart by size as well as by colour. */
const MARKS = [
  { colour: '#7fb3e0', radius: 6 },
  { colour: '#2f6fb0', radius: 4.5 },
  { colour: '#c2410c', radius: 3.5 },
]

const escaped = (text: string): string => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;')

function text(x: number, y: number, content: string, anchor = 'start'): string {
  return `<text x="${x}" y="${y + 4}" text-anchor="${anchor}">${escaped(content)}</text>`
}

function dot(x: number, y: number, mark: number): string {
  return `<circle cx="${x}" cy="${y}" r="${MARKS[mark].radius}" fill="${MARKS[mark].colour}"/>`
}

/** The 1-2-5 steps that enclose the values. */
function ticksAround(values: readonly number[]): number[] {
  const steps = [0.1, 1, 10, 100, 1000, 10_000].flatMap((decade) => [decade, 2 * decade, 5 * decade])
  const first = steps.findLastIndex((step) => step < Math.min(...values))
  const last = steps.findIndex((step) => step > Math.max(...values))
  return steps.slice(Math.max(0, first), last < 0 ? undefined : last + 1)
}

/** Each run's percentiles on one logarithmic axis, as an SVG. */
export function latencyChart(title: string, runs: readonly LatencyRow[]): string {
  const rows = runs.filter(({ ms }) => ms.every(Number.isFinite))
  const ticks = ticksAround(rows.flatMap(({ ms }) => ms))
  const span = Math.log(ticks[ticks.length - 1] / ticks[0])
  const xOf = (ms: number) =>
    Math.round(PLOT.left + ((PLOT.right - PLOT.left) * Math.log(ms / ticks[0])) / span)
  const bottom = PLOT.top + rows.length * ROW_HEIGHT
  const height = bottom + 32

  const legend = PERCENTILES.flatMap((rank, at) => {
    const x = PLOT.right - 150 + at * 55
    return [dot(x, 24, at), text(x + 10, 24, `p${rank}`)]
  })
  const axis = ticks.flatMap((tick) => [
    `<path d="M${xOf(tick)} ${PLOT.top - 6}V${bottom}" stroke="#e2e5e9"/>`,
    text(xOf(tick), bottom + 12, number(tick), 'middle'),
  ])
  const marks = rows.flatMap(({ label, ms }, row) => {
    const y = PLOT.top + (row + 0.5) * ROW_HEIGHT
    return [
      text(PLOT.left - 14, y, label, 'end'),
      `<path d="M${xOf(ms[0])} ${y}H${xOf(ms[ms.length - 1])}" stroke="#9aa3ad" stroke-width="2"/>`,
      ...ms.map((value, at) => dot(xOf(value), y, at)),
      text(WIDTH - 12, y, ms.map((value) => number(Math.round(value))).join(' / '), 'end'),
    ]
  })
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="sans-serif" font-size="12" fill="#1f2328">`,
    `<title>${escaped(title)}</title>`,
    `<rect width="${WIDTH}" height="${height}" rx="6" fill="#fff"/>`,
    `<g font-size="14" font-weight="bold">${text(16, 24, title)}</g>`,
    ...legend,
    ...axis,
    text(WIDTH - 12, bottom + 12, 'milliseconds', 'end'),
    ...marks,
    '</svg>\n',
  ].join('\n')
}
