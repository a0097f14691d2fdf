/** Finds text that is in a page but cannot be seen: blacked out, or white on bare paper. In doubt, text is seen. */

import type { OPS } from 'unpdf/pdfjs'
import type { Operators, Rule } from './drawing.ts'
import { type Box, boxOf, IDENTITY, intersection, type Matrix, moved, multiply } from './geometry.ts'

const EVERYWHERE: Box = { left: -Infinity, right: Infinity, bottom: -Infinity, top: Infinity }
const BLACK = /^#(?:[0-2].){3}$/
const WHITE = /^#(?:f[a-f]){3}$/
/** Four corners, each with its kind of step, and the step that closes them. */
const RECTANGLE_NUMBERS_MAX = 13
/** In font sizes. A taller black area is a background. */
const COVER_HEIGHT_MAX = 2.5
/** Half-way up a small letter, in font sizes. */
const LETTER_MIDDLE = 0.3
/** A page with more is a drawing. */
const PAINTS_MAX = 2000

interface State {
  matrix: Matrix
  /** Empty for a pattern. */
  colour: string
  /** Whether paint is opaque, and lands wherever its box does. */
  isPlain: boolean
  clip: Box | undefined
  fontSize: number
  leading: number
  spacing: number
}

/** Text has a `fontSize`, and its box is a line through its letters. */
interface Paint extends Box {
  colour: string
  fontSize?: number
}

type Glyph = { width: number } | number | null

function advanceOf(glyphs: Glyph[], { fontSize, spacing }: State): number {
  const step = (glyph: Glyph): number =>
    typeof glyph === 'number' ? (-glyph * fontSize) / 1000 : ((glyph?.width ?? 0) * fontSize) / 1000 + spacing
  return glyphs.reduce((sum: number, glyph) => sum + step(glyph), 0)
}

/** In the order that they are laid down. */
function paintsOf({ fnArray, argsArray }: Operators, codes: typeof OPS): Paint[] {
  const paints: Paint[] = []
  const saved: State[] = []
  let state: State = {
    ...{ matrix: IDENTITY, colour: '#000000', isPlain: true, clip: EVERYWHERE },
    ...{ fontSize: 0, leading: 0, spacing: 0 },
  }
  let [line, pen, clips] = [IDENTITY, 0, false]
  const startLine = (matrix: Matrix): void => {
    line = matrix
    pen = 0
  }
  const paint = (box: Box, colour = '', fontSize?: number): void => {
    const shown = state.clip && intersection(box, state.clip)
    if (shown) paints.push({ ...shown, colour: state.isPlain ? colour : '', fontSize })
  }
  const save = (): number => saved.push({ ...state })
  const restore = (): State => (state = saved.pop() ?? state)
  const paintImage = (): void => paint(boxOf([0, 0, 1, 1], state.matrix))

  const steps: Partial<Record<keyof typeof OPS, (operands: Operators['argsArray'][number]) => unknown>> = {
    ...{ save, restore, paintFormXObjectEnd: restore },
    ...{
      paintImageXObject: paintImage,
      paintInlineImageXObject: paintImage,
      paintImageMaskXObject: paintImage,
    },
    paintFormXObjectBegin([matrix]) {
      save()
      state.matrix = multiply(state.matrix, matrix ?? IDENTITY)
    },
    transform: (matrix) => (state.matrix = multiply(state.matrix, matrix)),
    shadingFill: () => paint(EVERYWHERE),
    setFillRGBColor: ([colour]) => (state.colour = colour),
    setFillColorN: () => (state.colour = ''),
    setGState: ([entries]: [[string, unknown][]]) =>
      (state.isPlain &&= entries.every(
        ([name, value]) =>
          !/^(?:ca|BM|SMask)$/.test(name) || [1, 'source-over', false].includes(value as never),
      )),
    // Outlined letters show whatever their fill, and the text over a scan is never drawn.
    setTextRenderingMode: ([mode]) => (state.isPlain &&= mode === 0),
    clip: () => (clips = true),
    eoClip: () => (clips = true),
    constructPath([operation, [path], corners]) {
      const box = boxOf(corners ?? [0, 0, 0, 0], state.matrix)
      const isRectangle = path?.length <= RECTANGLE_NUMBERS_MAX
      const isFilled = [codes.fill, codes.eoFill, codes.fillStroke, codes.eoFillStroke].includes(operation)
      if (operation !== codes.endPath)
        paint(box, isFilled && (isRectangle || WHITE.test(state.colour)) ? state.colour : '')
      if (clips) Object.assign(state, { clip: state.clip && intersection(state.clip, box) })
      if (clips && !isRectangle) state.isPlain = false
      clips = false
    },
    beginText: () => startLine(IDENTITY),
    setTextMatrix: ([matrix]) => startLine(matrix),
    moveText: ([x, y]) => startLine(moved(line, x, y)),
    setLeadingMoveText([x, y]) {
      state.leading = -y
      startLine(moved(line, x, y))
    },
    nextLine: () => startLine(moved(line, 0, -state.leading)),
    setLeading: ([leading]) => (state.leading = leading),
    setCharSpacing: ([spacing]) => (state.spacing = spacing),
    setFont: ([, size]) => (state.fontSize = size),
    showText([glyphs]) {
      const matrix = multiply(state.matrix, line)
      const [from, middle] = [pen, state.fontSize * LETTER_MIDDLE]
      pen += advanceOf(glyphs, state)
      paint(boxOf([from, middle, pen, middle], matrix), state.colour, Math.abs(state.fontSize * matrix[3]))
    },
  }
  const stepOf = new Map(Object.entries(steps).map(([name, step]) => [codes[name as keyof typeof OPS], step]))
  for (const [at, code] of fnArray.entries()) stepOf.get(code)?.(argsArray[at])
  return paints
}

/** As lines through the text, which is then treated as if it were struck out. */
export function unseenText(operators: Operators, codes: typeof OPS): Rule[] {
  const paints = paintsOf(operators, codes).map((paint, order) => ({ ...paint, order }))
  const areas = paints.filter(({ fontSize, colour }) => fontSize === undefined && !WHITE.test(colour))
  if (areas.length > PAINTS_MAX) return []
  const covers = areas.filter(({ colour }) => BLACK.test(colour))
  const texts = paints.filter(({ fontSize, top, bottom }) => fontSize && top - bottom < 1)
  // White text may be a halo under the same words in another colour.
  const isOverwritten = ({ left, right, top }: Box): boolean => {
    const inner = { left: left + 1, right: right - 1, bottom: top - 1, top: top + 1 }
    return texts.some((text) => !WHITE.test(text.colour) && intersection(text, inner))
  }
  const white = texts
    .filter(({ colour }) => WHITE.test(colour))
    .slice(0, PAINTS_MAX)
    .filter((text) => !areas.some((area) => intersection(area, text)) && !isOverwritten(text))
  const covered = texts.flatMap((text) =>
    covers.flatMap((cover) => {
      const height = (cover.top - cover.bottom) / (text.fontSize ?? 0)
      const fits = height > 2 * LETTER_MIDDLE && height < COVER_HEIGHT_MAX
      const isOver = cover.order > text.order || BLACK.test(text.colour)
      return (fits && isOver && intersection(cover, text)) || []
    }),
  )
  return [...white, ...covered].map(({ left, right, top }) => ({ left, right, y: top, tolerance: 0 }))
}
