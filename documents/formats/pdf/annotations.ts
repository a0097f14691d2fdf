import type { Rule } from './drawing.ts'
import type { TextRun } from './text-run.ts'

const FIELD_FONT_SIZE = 10

export interface Annotation {
  subtype: string
  rect: number[]
  quadPoints?: Float32Array
  hidden?: boolean
  password?: boolean
  fieldValue?: string | string[] | null
  checkBox?: boolean
  radioButton?: boolean
  exportValue?: string
  buttonValue?: string
  options?: { exportValue: string; displayValue: string }[]
  textContent?: string[]
}

export function strikesOf({ subtype, quadPoints = new Float32Array() }: Annotation): Rule[] {
  if (subtype !== 'StrikeOut') return []
  return Array.from({ length: quadPoints.length / 8 }, (_, at) => {
    const [left, top, right, , , bottom] = quadPoints.subarray(8 * at)
    return { left, right, y: bottom + (top - bottom) / 2, tolerance: (top - bottom) / 4 }
  })
}

function fieldText(field: Annotation): string {
  const { subtype, fieldValue, options = [] } = field
  if (subtype === 'FreeText') return field.textContent?.join(' ') ?? ''
  if (subtype !== 'Widget' || field.hidden || field.password) return ''
  if (field.checkBox || field.radioButton)
    return fieldValue === (field.exportValue ?? field.buttonValue) ? '☒' : '☐'
  const shown = [fieldValue ?? []]
    .flat()
    .map((value) => options.find((each) => each.exportValue === value)?.displayValue ?? value)
  return shown.join(', ')
}

/** Puts each filled field beside the text on its line, or after the text above it. */
export function withFields(drawn: TextRun[], annotations: Annotation[]): TextRun[] {
  const runs = [...drawn]
  for (const field of annotations) {
    const text = fieldText(field).trim()
    if (text === '') continue
    const [left, bottom, right, top] = field.rect
    const onLine = runs.filter(({ y, fontSize }) => y + fontSize / 3 > bottom && y + fontSize / 3 < top)
    const before = onLine.filter(({ x }) => x < left).sort((a, b) => b.x - a.x)[0]
    const [after] = onLine.toSorted((a, b) => a.x - b.x)
    const [above] = runs
      .filter(({ x, y, width }) => y >= top && x < right && x + width > left)
      .sort((a, b) => a.y - b.y)
    const beside = before ?? after
    const { font = '', fontSize = FIELD_FONT_SIZE, tag } = beside ?? above ?? {}
    // Close to its label, so that the two read as one phrase.
    const x = before ? before.x + before.width : (after?.x ?? left) - 1
    const width = before ? Math.max(right - x, 1) : 1
    const run = { text: ` ${text} `, x, y: beside?.y ?? top - fontSize, width, font, fontSize, tag }
    runs.splice(before || !after ? runs.indexOf(before ?? above) + 1 : runs.indexOf(after), 0, run)
  }
  return runs
}
