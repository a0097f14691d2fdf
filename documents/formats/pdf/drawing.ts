import type { OPS, PDFPageProxy } from 'unpdf/pdfjs'
import { boxOf, IDENTITY, type Matrix, multiply } from './geometry.ts'

/** A horizontal line on the page. */
export interface Rule {
  left: number
  right: number
  y: number
  /** Set where `y` is known only roughly. */
  tolerance?: number
}

const RULE_THICKNESS_MAX = 2
const RULE_LENGTH_MIN = 3
/** A page with more is a drawing. */
const RULES_MAX = 2000
/** In thousandths of the font's size. */
const USUAL_GLYPH_WIDTH = 500
const SPACE_WIDTH = 270

const ARABIC_WORD = /^\p{sc=Arabic}+$/u

export type Operators = Awaited<ReturnType<PDFPageProxy['getOperatorList']>>

function ruleOf(corners: ArrayLike<number>, matrix: Matrix): Rule | undefined {
  const { left, right, bottom, top } = boxOf(corners, matrix)
  const isRule = top - bottom <= RULE_THICKNESS_MAX && right - left >= RULE_LENGTH_MIN
  return isRule ? { left, right, y: (top + bottom) / 2 } : undefined
}

/** pdf.js reverses right-to-left text by character, which swaps the two letters of a glyph such as لا. */
function swappedWords(glyphs: string[]): [string, string][] {
  if (!glyphs.some((glyph) => glyph.length > 1 && ARABIC_WORD.test(glyph))) return []
  const words = glyphs
    .map((glyph) => (ARABIC_WORD.test(glyph) ? `${glyph}|` : ' '))
    .join('')
    .split(' ')
  return words.map((word) => [
    [...word.replaceAll('|', '')].reverse().join(''),
    word.split('|').reverse().join(''),
  ])
}

/** What a page's drawing tells that its text does not. */
export interface Drawing {
  rules: Rule[]
  /** Tells which characters a rule crosses. */
  widthOf(character: string): number
  /** Words as pdf.js gives them, and as they are spelt. */
  spellings: Map<string, string>
}

export function readDrawing({ fnArray, argsArray }: Operators, codes: typeof OPS): Drawing {
  const rules: Rule[] = []
  const widths = new Map([[' ', SPACE_WIDTH]])
  const glyphs: string[] = []
  const saved: Matrix[] = []
  let matrix = IDENTITY
  for (const [at, code] of fnArray.entries()) {
    const operands = argsArray[at]
    if (code === codes.save || code === codes.paintFormXObjectBegin) saved.push(matrix)
    if (code === codes.restore || code === codes.paintFormXObjectEnd) matrix = saved.pop() ?? matrix
    else if (code === codes.transform) matrix = multiply(matrix, operands)
    else if (code === codes.paintFormXObjectBegin && operands[0]) matrix = multiply(matrix, operands[0])
    else if (code === codes.showText) {
      for (const glyph of operands[0].filter((each: unknown) => typeof each === 'object' && each !== null)) {
        if (glyph.width > 0) widths.set(glyph.unicode, glyph.width)
        glyphs.push(glyph.unicode)
      }
    } else if (code === codes.endText) {
      glyphs.push(' ')
    } else if (code === codes.constructPath && operands[0] !== codes.endPath && operands[2]) {
      const rule = ruleOf(operands[2], matrix)
      if (rule) rules.push(rule)
    }
  }
  return {
    spellings: new Map(swappedWords(glyphs)),
    rules: rules.length > RULES_MAX ? [] : rules,
    widthOf: (character) => widths.get(character) ?? USUAL_GLYPH_WIDTH,
  }
}
