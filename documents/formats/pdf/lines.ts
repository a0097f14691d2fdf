import { collapseSpace } from '../../chunking/block.ts'
import { SCRIPT_END, SCRIPT_MARKS, spellScripts } from '../../chunking/math.ts'
import { plainLetters } from './runs.ts'
import type { TextRun } from './text-run.ts'

/** Text on a line, set apart from the rest by more than a space. */
export interface Cell {
  text: string
  left: number
  right: number
}

export interface Line extends Cell {
  y: number
  /** Absent where fonts are mixed. */
  font: string | undefined
  fontSize: number
  /** From left to right. */
  cells: Cell[]
}

// A PDF has no words or lines, only glyphs at positions. These are in units of the font's size.
const SAME_LINE_DRIFT_MAX = 0.7
const SCRIPT_SHIFT_MIN = 0.1
const SPACE_MIN = 0.15
const CELL_GAP_MIN = 1

const DOT_LEADER = /(?:\. ?){6,}/g
const RIGHT_TO_LEFT = /(?=\p{L})[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}]/gu
const LETTER_OR_DIGIT = /[\p{L}\p{N}]/u

/** The value with the greatest total weight. */
export function commonest<Value>(weighted: [value: Value, weight: number][]): Value {
  const totals = new Map<Value, number>()
  for (const [value, weight] of weighted) totals.set(value, (totals.get(value) ?? 0) + weight)
  return [...totals].sort((a, b) => b[1] - a[1])[0]?.[0]
}

export function isRightToLeft(text: string): boolean {
  const count = text.match(RIGHT_TO_LEFT)?.length ?? 0
  return count > 0 && count * 2 >= (text.match(/\p{L}/gu)?.length ?? 0)
}

/** Pieces that stand from left to right, in the order that they are read. Within a piece, pdf.js has done that. */
function logicalOrder(pieces: string[]): string[] {
  if (pieces.join('').search(RIGHT_TO_LEFT) < 0) return pieces
  const isBackwards = isRightToLeft(pieces.join(''))
  const ordered = isBackwards ? pieces.toReversed() : [...pieces]
  // Stretches in the other direction, such as a number in Arabic, are turned once more.
  const kinds = ordered.map((piece) => {
    if (!LETTER_OR_DIGIT.test(piece)) return ' '
    return isRightToLeft(piece) === isBackwards ? '=' : '!'
  })
  for (const { 0: stretch, index } of kinds.join('').matchAll(/!(?: *!)+/g))
    ordered.splice(index, stretch.length, ...ordered.slice(index, index + stretch.length).reverse())
  return ordered
}

/** Some programs store a bracket in right-to-left text by its shape, and others by its meaning. */
function withBracketsOpening(text: string): string {
  if (!/^[^()]*\)[^()]+\(/.test(text) || text.search(RIGHT_TO_LEFT) < 0) return text
  return text.replace(/[()]/g, (bracket) => (bracket === '(' ? ')' : '('))
}

function textOf(runs: TextRun[], { y, fontSize }: Pick<Line, 'y' | 'fontSize'>): string {
  let end: number | undefined
  let hasSpace = false
  const pieces = runs.flatMap((run) => {
    hasSpace ||= run.text.trim() === ''
    if (run.text.trim() === '') return []
    const gap = (run.x - (end ?? run.x)) / fontSize
    const isScript = run.fontSize < 0.9 * fontSize && Math.abs(run.y - y) > SCRIPT_SHIFT_MIN * fontSize
    // An italic letter leaves a gap before its exponent.
    const space = (isScript ? gap > 1.5 * SPACE_MIN : hasSpace || gap > SPACE_MIN) ? [' '] : []
    ;[end, hasSpace] = [run.x + run.width, false]
    return [...space, isScript ? SCRIPT_MARKS[run.y > y ? 'sup' : 'sub'] + run.text + SCRIPT_END : run.text]
  })
  // One exponent may come in several runs.
  const text = logicalOrder(pieces)
    .join('')
    .replace(/([\ufdd0\ufdd1])[^\ufdd0-\ufdd2]*(?:\ufdd2\1[^\ufdd0-\ufdd2]*)+/g, (script, mark: string) =>
      script.replaceAll(SCRIPT_END + mark, ''),
    )
  return collapseSpace(withBracketsOpening(plainLetters(spellScripts(text))).replace(DOT_LEADER, ' … '))
}

/** A line of the given cells, which stand from left to right. */
export function withCells(line: Omit<Line, keyof Cell | 'cells'>, cells: Cell[]): Line {
  const text = logicalOrder(cells.flatMap((cell) => [cell.text, ' ']))
    .join('')
    .trim()
  return { ...line, cells, text, left: cells[0].left, right: cells[cells.length - 1].right }
}

function toLine(drawn: TextRun[]): Line[] {
  const inked = drawn.filter((run) => run.text.trim() !== '')
  if (inked.length === 0) return []
  const fontSize = commonest(inked.map((run) => [Math.round(run.fontSize * 2) / 2, run.text.length]))
  const largest = Math.max(...inked.map((run) => run.fontSize))
  // In "e^(iπ+2k)" the exponent has the most characters.
  const base =
    fontSize < 0.9 * largest && inked[0].fontSize === largest && inked.some((run) => run.y !== inked[0].y)
      ? inked[0]
      : undefined
  const measures = {
    y: base?.y ?? commonest(inked.map((run) => [run.y, run.text.length])),
    fontSize: base?.fontSize ?? fontSize,
  }
  const isMixed = drawn.some((run) => run.text.search(RIGHT_TO_LEFT) >= 0)
  const groups: { runs: TextRun[]; left: number; right: number }[] = []
  for (const run of isMixed ? drawn.toSorted((a, b) => a.x - b.x) : drawn) {
    const open = groups.at(-1)
    const right = run.x + run.width
    if (run.text.trim() === '') {
      open?.runs.push(run)
    } else if (open && run.x - open.right < CELL_GAP_MIN * run.fontSize && right > open.left) {
      open.runs.push(run)
      open.right = Math.max(open.right, right)
    } else {
      groups.push({ runs: [run], left: run.x, right })
    }
  }
  const cells = groups.map(({ runs, left, right }) => ({ text: textOf(runs, measures), left, right }))
  const font = inked.every((run) => run.font === inked[0].font) ? inked[0].font : undefined
  return [
    withCells(
      { ...measures, font },
      cells.sort((a, b) => a.left - b.left),
    ),
  ]
}

/** In the order that they are drawn. */
export function toLines(runs: TextRun[]): Line[] {
  const groups: TextRun[][] = []
  let previous: TextRun | undefined
  for (const run of runs) {
    const driftMax = SAME_LINE_DRIFT_MAX * Math.max(run.fontSize, previous?.fontSize ?? 0)
    if (!previous || Math.abs(run.y - previous.y) > driftMax) groups.push([])
    groups.at(-1)?.push(run)
    previous = run
  }
  return groups.flatMap(toLine)
}
