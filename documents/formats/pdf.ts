import { getDocumentProxy } from 'unpdf'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { type Extracted, unreadable } from './extracted.ts'
import { openingHeading } from './markdown.ts'
import { pagesToMarkdown, type TextRun } from './pdf-layout.ts'

const PAGES_MAX = 5000

/** A book has some blank pages. More than this share, and they are likely pictures of text. */
const BLANK_SHARE_MAX = 0.2

/** What programs put in the title when the author gave none. */
const PLACEHOLDER_TITLE = /^(?:untitled|document\d*$|microsoft \w+ - )|\.[a-z]{3,4}$/i

type Pdf = Awaited<ReturnType<typeof getDocumentProxy>>

async function pageRuns(pdf: Pdf, pageNumber: number): Promise<TextRun[]> {
  const page = await pdf.getPage(pageNumber)
  const { items } = await page.getTextContent()
  page.cleanup()
  return items
    .filter((item) => 'str' in item)
    .map(({ str, hasEOL, fontName, width, transform: [, , upX, upY, pageX, pageY] }) => {
      const fontSize = Math.hypot(upX, upY) || 1
      // Measured along the text's own axes, so that a rotated page reads like any other.
      const x = (pageX * upY - pageY * upX) / fontSize
      const y = (pageX * upX + pageY * upY) / fontSize
      return { text: str, x, y, width, font: fontName, fontSize, endsLine: hasEOL }
    })
}

function blankPagesWarning(markdown: string): string | undefined {
  const pages = markdown.split('\f').slice(0, -1)
  const blankCount = pages.filter((page) => !/\p{L}/u.test(page)).length
  if (blankCount <= pages.length * BLANK_SHARE_MAX) return undefined
  return `there is no text on ${blankCount} of its ${pages.length} pages; if they are scanned, run OCR on it`
}

async function readPdf(pdf: Pdf): Promise<Extracted> {
  if (pdf.numPages > PAGES_MAX) throw unreadable(`it has more than ${PAGES_MAX} pages; split it`)
  const pages: TextRun[][] = []
  for (let pageNumber = 1; pageNumber <= pdf.numPages; pageNumber++)
    pages.push(await pageRuns(pdf, pageNumber))
  const text = pagesToMarkdown(pages)
  if (!/\p{L}/u.test(text))
    throw unreadable('it holds no readable text; if it is scanned, run OCR on it first')

  const stated = String(Object((await pdf.getMetadata()).info).Title ?? '').trim()
  const title =
    stated !== '' && !PLACEHOLDER_TITLE.test(stated) ? stated : openingHeading(text.split('\f')[0])
  return { text, format: 'markdown', title, warning: blankPagesWarning(text) }
}

export async function extractPdf(bytes: Uint8Array): Promise<Extracted> {
  let pdf: Pdf | undefined
  try {
    pdf = await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0 })
    return await readPdf(pdf)
  } catch (error) {
    if (error instanceof NearsideError) throw error
    const isLocked = Object(error).name === 'PasswordException'
    if (isLocked) throw unreadable('it is encrypted; save a copy without the password', error)
    throw unreadable(`it is damaged, or not a PDF: ${messageOf(error)}`, error)
  } finally {
    await pdf?.loadingTask.destroy()
  }
}
