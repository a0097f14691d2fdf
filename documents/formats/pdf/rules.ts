/** A PDF has no struck text and no fractions, only lines that are drawn through text or between it. */

import { fraction } from '../../chunking/math.ts'
import type { Rule } from './drawing.ts'
import type { TextRun } from './text-run.ts'

// Above the baseline, in units of the font's size. Underlines are lower, and the bars of roots higher.
const STRIKE_HEIGHT = { min: 0.15, max: 0.45 }

function unstruck(run: TextRun, rules: Rule[], widthOf: (character: string) => number): TextRun {
  const through = rules.filter(({ left, right, y, tolerance = 0 }) => {
    const isAcross = left < run.x + run.width && right > run.x
    const [lowest, highest] = [STRIKE_HEIGHT.min, STRIKE_HEIGHT.max].map(
      (share) => run.y + share * run.fontSize,
    )
    return isAcross && y + tolerance >= lowest && y - tolerance <= highest
  })
  if (through.length === 0) return run
  const characters = [...run.text]
  const scale = run.width / characters.reduce((sum, character) => sum + widthOf(character), 0)
  const isBackwards = /[\p{sc=Arabic}\p{sc=Hebrew}]/u.test(run.text)
  let offset = 0
  const kept = characters.filter((character) => {
    const width = widthOf(character) * scale
    offset += width
    const middle = run.x + (isBackwards ? run.width - offset + width / 2 : offset - width / 2)
    return !through.some(({ left, right }) => left < middle && middle < right)
  })
  return { ...run, text: kept.join('') || ' ' }
}

/** A grid or a figure's line may cross a label too, but it does not start and end where the text does. */
function fitsText({ left, right, y, tolerance }: Rule, runs: TextRun[]): boolean {
  const isOn = (x: number): boolean =>
    runs.some(
      (run) =>
        y > run.y &&
        y < run.y + run.fontSize &&
        x > run.x - run.fontSize / 3 &&
        x < run.x + run.width + run.fontSize / 3,
    )
  return tolerance !== undefined || (isOn(left) && isOn(right))
}

export function withoutStruck(
  runs: TextRun[],
  rules: Rule[],
  widthOf: (character: string) => number,
): TextRun[] {
  const strikes = rules.filter((rule) => fitsText(rule, runs))
  return runs.map((run) => unstruck(run, strikes, widthOf))
}

/** The runs on one side of a rule, if they are centred on it. `side` is 1 for above. Distances are in font sizes. */
function termAt(rule: Rule, runs: TextRun[], side: 1 | -1): { term: TextRun[]; spare: number } | undefined {
  const near = runs.filter(({ x, y, width, fontSize, text }) => {
    const height = (y - rule.y) / fontSize
    const isClose = side === 1 ? height > 0.03 && height < 0.9 : height < -0.4 && height > -1.4
    return isClose && x < rule.right && x + width > rule.left && text.trim() !== ''
  })
  if (near.length === 0) return undefined
  const { fontSize } = near[0]
  const before = (Math.min(...near.map(({ x }) => x)) - rule.left) / fontSize
  const after = (rule.right - Math.max(...near.map(({ x, width }) => x + width))) / fontSize
  return before > -0.1 && Math.abs(before - after) < 0.25 ? { term: near, spare: before } : undefined
}

/** A fraction's bar is as long as its longer term. A table's border is longer. */
export function withFractions(drawn: TextRun[], rules: Rule[]): { runs: TextRun[]; unused: Rule[] } {
  let runs = drawn
  const unused = new Set(rules)
  // The shortest first, for a fraction inside another.
  for (const rule of rules.toSorted((a, b) => a.right - a.left - (b.right - b.left))) {
    const above = termAt(rule, runs, 1)
    const below = above && termAt(rule, runs, -1)
    if (!above || !below || Math.min(above.spare, below.spare) > 0.2) continue
    const [first] = above.term
    // An underline is as close, but has a whole line's distance to the text below.
    if (first.y - rule.y < 0.18 * first.fontSize && first.y - below.term[0].y > first.fontSize) continue
    unused.delete(rule)
    const spell = (term: TextRun[]): string =>
      term
        .map(({ text, y, fontSize }) => (fontSize < term[0].fontSize && y > term[0].y ? `^${text}` : text))
        .join('')
    const before = runs.slice(0, runs.indexOf(first)).findLast(({ text }) => text.trim() !== '')
    const line =
      before && Math.abs(before.y - rule.y) < before.fontSize / 2
        ? before
        : { ...first, y: rule.y - first.fontSize / 4 }
    const text = fraction(spell(above.term), spell(below.term))
    const whole = {
      ...first,
      text,
      x: rule.left,
      width: rule.right - rule.left,
      y: line.y,
      fontSize: line.fontSize,
    }
    const parts = new Set([...above.term, ...below.term])
    runs = runs.flatMap((run) => (run === first ? whole : parts.has(run) ? [] : run))
  }
  return { runs, unused: [...unused] }
}
