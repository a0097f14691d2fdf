import { getResolvedPDFJS } from 'unpdf'
import type { PDFPageProxy } from 'unpdf/pdfjs'
import { asDrawnIn } from '../symbol-font.ts'
import { type Annotation, strikesOf, withFields } from './annotations.ts'
import { readDrawing } from './drawing.ts'
import { withFractions, withoutStruck } from './rules.ts'
import { ARTIFACT, type TextRun } from './text-run.ts'
import { unseenText } from './unseen-text.ts'

const PRESENTATION_FORMS = /[\ufb00-\ufdff\ufe70-\ufefc]+/g

/** Joined Arabic letters and ligatures become plain letters. */
export function plainLetters(text: string): string {
  return text.replace(PRESENTATION_FORMS, (forms) => forms.normalize('NFKC'))
}

async function drawnRuns(page: PDFPageProxy): Promise<TextRun[]> {
  // pdf.js would spell out an Arabic ligature before it reverses the line, and so swap its letters.
  const { items } = await page.getTextContent({ includeMarkedContent: true, disableNormalization: true })
  const tags: (string | undefined)[] = []
  return items.flatMap((item) => {
    if (!('str' in item)) {
      if (item.type === 'endMarkedContent') tags.pop()
      else tags.push(item.id ?? (Object(item).tag === ARTIFACT ? ARTIFACT : tags.at(-1)))
      return []
    }
    if (item.str === '') return []
    const [, , upX, upY, pageX, pageY] = item.transform
    const fontSize = Math.hypot(upX, upY) || 1
    // Measured along the text's own axes, so that a rotated page reads like any other.
    const x = (pageX * upY - pageY * upX) / fontSize
    const y = (pageX * upX + pageY * upY) / fontSize
    return { text: item.str, x, y, width: item.width, font: item.fontName, fontSize, tag: tags.at(-1) }
  })
}

/** A page's text in the order that it is drawn, with what was filled in and without what is struck out or cannot be seen. */
export async function pageRuns(page: PDFPageProxy): Promise<TextRun[]> {
  const { OPS, AnnotationMode } = await getResolvedPDFJS()
  const runs = await drawnRuns(page)
  const annotations: Annotation[] = await page.getAnnotations()
  if (runs.length === 0) return withFields(runs, annotations)
  const operators = await page.getOperatorList({ annotationMode: AnnotationMode.DISABLE })
  const { rules, widthOf, spellings } = readDrawing(operators, OPS)
  for (const run of spellings.size > 0 ? runs : [])
    run.text = run.text.replace(/\p{sc=Arabic}+/gu, (word) => spellings.get(word) ?? word)
  for (const run of runs)
    if (page.commonObjs.has(run.font)) run.text = asDrawnIn(page.commonObjs.get(run.font)?.name, run.text)
  const spelt = withFractions(runs, rules)
  const read = withoutStruck(
    spelt.runs,
    [...spelt.unused, ...annotations.flatMap(strikesOf), ...unseenText(operators, OPS)],
    widthOf,
  )
  return withFields(read, annotations)
}
