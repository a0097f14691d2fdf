import { escapeMarkdown, pagedMarkdown, tableMarkdown } from '../markdown-text.ts'
import { type Cell, commonest, type Line } from './lines.ts'
import { BULLET, inferParagraphs, linePitchOf, type Paragraph } from './paragraphs.ts'
import { withoutRunningLines } from './running-lines.ts'
import { alignRows } from './tables.ts'
import { lineJoiner } from './wrapping.ts'

export interface Page {
  /** In the order that they are drawn. */
  lines: Line[]
  tagged: Paragraph[] | undefined
}

/** In units of the body's size. */
const HEADING_SIZE_MIN = 1.15
const HEADING_CHARS_MAX = 160
const HEADING_WORDS = /^(?:[\d.]+ )?\p{Lu}\p{L}{2}.*[^.,;:]$/u

/** Markdown, with a form feed after each page. Where tags name no headings, those are the larger or bolder lines. */
export function pagesToMarkdown(pages: Page[]): string {
  const pageLines = withoutRunningLines(pages.map(({ lines }) => lines))
  const allLines = pageLines.flat()
  const bodySize = commonest(allLines.map((line) => [line.fontSize, line.text.length]))
  const bodyFont = commonest(allLines.filter(({ font }) => font).map((line) => [line.font, line.text.length]))
  const linePitch = linePitchOf(pageLines, bodySize)
  const paragraphs = pages.map(({ tagged }, at) => tagged ?? inferParagraphs(pageLines[at], linePitch))
  const prose = paragraphs.flat().filter((paragraph) => 'lines' in paragraph)
  const join = lineJoiner(allLines.map(({ text }) => text))
  const textOf = (lines: Line[]): string => join(lines.map(({ text }) => text))

  const looksLikeHeading = ({ lines }: { lines: Line[] }): boolean => {
    const [{ font, fontSize }] = lines
    const text = lines.length <= 4 ? textOf(lines) : ''
    if (text.length > HEADING_CHARS_MAX || lines[0].cells.length > 2) return false
    if (fontSize >= bodySize * HEADING_SIZE_MIN) return /\p{L}{2}/u.test(text)
    // A few words on their own, in a font of their own: bold.
    const isOwnFont = font !== undefined && font !== bodyFont && lines.every((line) => line.font === font)
    return fontSize >= bodySize && isOwnFont && HEADING_WORDS.test(text)
  }
  // A title is often tagged as a plain paragraph.
  const taggedSizeMax = prose.reduce(
    (most, { level, lines }) => Math.max(most, level ? lines[0].fontSize : 0),
    0,
  )
  const headings = prose.filter((each) => each.lines[0].fontSize > taggedSizeMax && looksLikeHeading(each))
  const sizes = [...new Set(headings.map(({ lines }) => lines[0].fontSize))].sort((a, b) => b - a)
  for (const heading of headings) heading.level = sizes.indexOf(heading.lines[0].fontSize) + 1

  const cellOf = (lines: Line[]): Cell => ({
    text: textOf(lines),
    left: Math.min(...lines.map(({ left }) => left)),
    right: Math.max(...lines.map(({ right }) => right)),
  })
  const toMarkdown = (paragraph: Paragraph): string => {
    if ('rows' in paragraph)
      return tableMarkdown(
        alignRows(paragraph.rows.map((row) => row.map(cellOf).sort((a, b) => a.left - b.left))),
      )
    const text = escapeMarkdown(textOf(paragraph.lines)).replace(BULLET, '- ')
    return paragraph.level ? `${'#'.repeat(Math.min(paragraph.level, 6))} ${text}` : text
  }
  return pagedMarkdown(paragraphs.map((page) => page.map(toMarkdown)))
}
