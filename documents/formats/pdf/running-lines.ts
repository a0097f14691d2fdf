import type { Line } from './lines.ts'

/** Lines at one height whose first or last word counts up with the pages: "19 Knots", "20 Knots", "21 Paths". */
function pageNumberKeys({ text, y }: Line, pageIndex: number): string[] {
  const numbers = [/^\d{1,4}(?= |$)/, /(?<= )\d{1,4}$/].flatMap((pattern) => pattern.exec(text)?.[0] ?? [])
  return [...new Set(numbers)].map((number) => `${Math.round(y)} ${Number(number) - pageIndex}`)
}

/** The groups of `edges` under one key that come on most pages. */
function recurring(edges: Line[][], keysOf: (line: Line, pageIndex: number) => string[]): Line[][] {
  const groups = new Map<string, Line[]>()
  for (const [pageIndex, lines] of edges.entries()) {
    for (const line of lines) {
      for (const key of keysOf(line, pageIndex)) groups.set(key, [...(groups.get(key) ?? []), line])
    }
  }
  return [...groups.values()].filter((lines) => lines.length >= Math.max(3, edges.length / 2))
}

/** Drops page numbers, and the repeats of a line that stands at the top or bottom of most pages. */
export function withoutRunningLines(pages: Line[][]): Line[][] {
  const edges = pages.map((lines) => {
    const byHeight = lines.toSorted((a, b) => a.y - b.y)
    return lines.length < 2 ? [] : [byHeight[0], byHeight[lines.length - 1]]
  })
  const repeated = recurring(edges, ({ text, y }, pageIndex) => [
    `${Math.round(y)} ${text.replace(new RegExp(`\\b${pageIndex + 1}\\b`), '#')}`,
  ])
  // Numbered headings also count up, but their words do not repeat.
  const wordsOf = ({ text }: Line): string => text.replace(/\d/g, '')
  const numbered = recurring(edges, pageNumberKeys).filter(
    (lines) => new Set(lines.map(wordsOf)).size <= lines.length / 2,
  )
  const dropped = new Set([...repeated.flatMap((lines) => lines.slice(1)), ...numbered.flat()])
  return pages.map((lines) => lines.filter((line) => !dropped.has(line)))
}
