import { collapseSpace } from '../chunking/block.ts'
import { alignRows, areRows, type Cell } from './pdf-tables.ts'

/** A run of glyphs in one font, in the order that the page draws them. */
export interface TextRun {
  text: string
  x: number
  /** From the bottom of the page. */
  y: number
  width: number
  font: string
  fontSize: number
  endsLine: boolean
}

interface Line {
  text: string
  y: number
  /** Absent where fonts are mixed. */
  font: string | undefined
  fontSize: number
  cells: Cell[]
}

interface Paragraph extends Line {
  /** Set where its lines are a table's. */
  rows?: Cell[][]
}

// A PDF has no paragraphs or headings, only glyphs at positions. These are in units of the font's size.
const SAME_LINE_DRIFT_MAX = 0.7
const LINE_PITCH_TOLERANCE = 0.25
const HEADING_SIZE_MIN = 1.15
const CELL_GAP_MIN = 1
const ROW_PITCH_MAX = 3

const HEADING_CHARS_MAX = 160
const HEADING_WORDS = /^(?:[\d.]+ )?\p{Lu}\p{L}{2}.*[^.,;:]$/u
const DOT_LEADER = /(?:\. ?){6,}/g
const BULLET = /^[•◦▪‣●■\uf0b7\uf0a7]\s*/

/** The value with the greatest total weight. */
function commonest<Value>(weighted: [value: Value, weight: number][]): Value {
  const totals = new Map<Value, number>()
  for (const [value, weight] of weighted) totals.set(value, (totals.get(value) ?? 0) + weight)
  return [...totals].sort((a, b) => b[1] - a[1])[0]?.[0]
}

/** An exponent or a footnote's mark must not run into the number before it. */
function lineText(runs: TextRun[]): string {
  const texts = runs.map(({ text, y, fontSize }, index) => {
    const previous = runs[index - 1]
    const isRaised = previous && y > previous.y && fontSize < previous.fontSize
    return isRaised && /\d/.test(previous.text.slice(-1)) && /^\d/.test(text) ? `^${text}` : text
  })
  return collapseSpace(texts.join('').replace(DOT_LEADER, ' … '))
}

function cellsOf(runs: TextRun[]): Cell[] {
  const cells: { runs: TextRun[]; left: number; right: number }[] = []
  for (const run of runs) {
    const open = cells.at(-1)
    const right = run.x + run.width
    if (run.text.trim() === '') {
      open?.runs.push(run)
    } else if (open && run.x - open.right < CELL_GAP_MIN * run.fontSize) {
      open.runs.push(run)
      open.right = Math.max(open.right, right)
    } else {
      cells.push({ runs: [run], left: run.x, right })
    }
  }
  return cells.map(({ runs: cellRuns, left, right }) => ({ text: lineText(cellRuns), left, right }))
}

function soleFont(runs: TextRun[]): string | undefined {
  const fonts = new Set(runs.filter((run) => run.text.trim() !== '').map((run) => run.font))
  return fonts.size === 1 ? [...fonts][0] : undefined
}

function toLines(runs: TextRun[]): Line[] {
  const groups: TextRun[][] = []
  let previous: TextRun | undefined
  for (const run of runs) {
    const driftMax = SAME_LINE_DRIFT_MAX * Math.max(run.fontSize, previous?.fontSize ?? 0)
    if (!previous || previous.endsLine || Math.abs(run.y - previous.y) > driftMax) groups.push([])
    groups.at(-1)?.push(run)
    previous = run
  }
  const lines = groups.map((group) => ({
    text: lineText(group),
    font: soleFont(group),
    cells: cellsOf(group),
    y: commonest(group.map((run) => [run.y, run.text.trim().length])),
    fontSize: commonest(group.map((run) => [Math.round(run.fontSize * 2) / 2, run.text.trim().length])),
  }))
  return lines.filter((line) => line.text !== '')
}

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
function withoutRunningLines(pages: Line[][]): Line[][] {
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

function joinWrapped(text: string, next: string): string {
  const end = text.slice(-2)
  if (/\p{Ll}[-\u00ad]/u.test(end) && /^\p{Ll}/u.test(next)) return text.slice(0, -1) + next
  return /\S-$|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}。、，]$/u.test(end) ? text + next : `${text} ${next}`
}

function isNextRow(above: Line | undefined, below: Line | undefined): boolean {
  if (above === undefined || below === undefined) return false
  const pitch = (above.y - below.y) / below.fontSize
  return pitch > 0 && pitch <= ROW_PITCH_MAX && areRows(above.cells, below.cells)
}

function toParagraphs(lines: Line[], linePitch: number): Paragraph[] {
  const paragraphs: Paragraph[] = []
  for (const [index, line] of lines.entries()) {
    const open = paragraphs.at(-1)
    const pitch = ((open?.y ?? 0) - line.y) / line.fontSize
    // A jump up the page is the next column, which may go on in mid-sentence.
    const isNextLine = pitch < -1 ? /^\p{Ll}/u.test(line.text) : pitch <= linePitch + LINE_PITCH_TOLERANCE
    if (open?.rows && isNextRow(lines[index - 1], line)) {
      open.rows.push(line.cells)
    } else if (isNextRow(line, lines[index + 1])) {
      paragraphs.push({ ...line, rows: [line.cells] })
    } else if (open?.fontSize === line.fontSize && isNextLine && !open.rows && !BULLET.test(line.text)) {
      open.text = joinWrapped(open.text, line.text)
      open.y = line.y
      if (open.font !== line.font) open.font = undefined
    } else {
      paragraphs.push({ ...line })
    }
  }
  return paragraphs
}

function escapeMarkdown(text: string): string {
  return text
    .replace(/[\\`*_[<~|{]|&(?=[\w#]+;)/g, '\\$&')
    .replace(/^[#>+=-]/, '\\$&')
    .replace(/^(\d+)([.)])(?= |$)/, '$1\\$2')
}

function tableMarkdown(rows: Cell[][]): string {
  const [header, ...body] = alignRows(rows).map((row) => row.map(escapeMarkdown))
  return [header, header.map(() => '-'), ...body].map((row) => `| ${row.join(' | ')} |`).join('\n')
}

/** Markdown with headings where the type is larger or bolder, and a form feed after each page. */
export function pagesToMarkdown(pageRuns: TextRun[][]): string {
  const pages = withoutRunningLines(pageRuns.map(toLines))
  const bodySize = commonest(pages.flat().map((line) => [line.fontSize, line.text.length]))
  const pitches = pages.flatMap((lines) =>
    lines.slice(1).map((line, index) => (lines[index].y - line.y) / bodySize),
  )
  const linePitch = commonest(
    pitches.filter((pitch) => pitch > 0.8).map((pitch) => [Number(pitch.toFixed(1)), 1]),
  )
  const paragraphs = pages.map((lines) => toParagraphs(lines, linePitch ?? 1))

  const bodyFont = commonest(pageRuns.flat().map((run) => [run.font, run.text.length]))
  const isHeading = ({ text, font, fontSize, rows }: Paragraph): boolean => {
    if (rows || text.length > HEADING_CHARS_MAX) return false
    if (fontSize >= bodySize * HEADING_SIZE_MIN) return /\p{L}{2}/u.test(text)
    // A few words on their own, in a font of their own: bold.
    return fontSize >= bodySize && font !== undefined && font !== bodyFont && HEADING_WORDS.test(text)
  }
  const headings = paragraphs.flat().filter(isHeading)
  const headingSizes = [...new Set(headings.map((heading) => heading.fontSize))].sort((a, b) => b - a)
  const toMarkdown = (paragraph: Paragraph): string => {
    if (paragraph.rows) return tableMarkdown(paragraph.rows)
    const text = escapeMarkdown(paragraph.text).replace(BULLET, '- ')
    const level = Math.min(headingSizes.indexOf(paragraph.fontSize) + 1, 6)
    return isHeading(paragraph) ? `${'#'.repeat(level)} ${text}` : text
  }
  return paragraphs.map((page) => `${page.map(toMarkdown).join('\n\n')}\n\f`).join('')
}
