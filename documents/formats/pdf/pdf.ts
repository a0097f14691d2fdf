import { getDocumentProxy } from 'unpdf'
import { messageOf, NearsideError } from '../../../shared/base/errors.ts'
import { type Extracted, unreadable } from '../extracted.ts'
import { openingHeading } from '../markdown.ts'
import { toLines } from './lines.ts'
import { type Page, pagesToMarkdown } from './pages.ts'
import { pageRuns } from './runs.ts'
import { taggedParagraphs } from './tags.ts'

const PAGES_MAX = 5000

/** A book has some blank pages. More than this share, and they are likely pictures of text. */
const BLANK_SHARE_MAX = 0.2

/** What programs put in the title when the author gave none. */
const PLACEHOLDER_TITLE =
  /^[([]?(?:untitled|microsoft \w+ - |about:|(?:anonymous|unknown|unspecified|none|null|no title|title|(?:powerpoint[ -]|word )?(?:do[ck]ument|pr[eéä]sentation)|slide|book|sheet)\W*\d*$|$)|\.[a-z]{3,4}$/iu

/** A page's drawing is read for its lines alone, so no picture is decoded and no font is built. */
const OPTIONS = { verbosity: 0, maxImageSize: 0, disableFontFace: true }

// Node 20 lacks this. Without it, pdf.js silently ends a page's drawing at the first font.
ArrayBuffer.prototype.transferToFixedLength ??= function (this: ArrayBuffer, length = this.byteLength) {
  const copy = new Uint8Array(length)
  copy.set(new Uint8Array(this).subarray(0, length))
  return copy.buffer
}

type Pdf = Awaited<ReturnType<typeof getDocumentProxy>>

async function readPage(pdf: Pdf, pageNumber: number): Promise<Page> {
  const page = await pdf.getPage(pageNumber)
  const runs = await pageRuns(page)
  const tagged = taggedParagraphs(await page.getStructTree(), runs)
  page.cleanup()
  return { lines: toLines(runs), tagged }
}

function blankPagesWarnings(markdown: string): string[] {
  const pages = markdown.split('\f').slice(0, -1)
  const blankCount = pages.filter((page) => !/\p{L}/u.test(page)).length
  if (blankCount <= pages.length * BLANK_SHARE_MAX) return []
  return [
    `there is no text on ${blankCount} of its ${pages.length} pages; if they are scanned, run OCR on it`,
  ]
}

async function readPdf(pdf: Pdf): Promise<Extracted> {
  if (pdf.numPages > PAGES_MAX) throw unreadable(`it has more than ${PAGES_MAX} pages; split it`)
  const pages: Page[] = []
  for (let pageNumber = 1; pageNumber <= pdf.numPages; pageNumber++)
    pages.push(await readPage(pdf, pageNumber))
  const text = pagesToMarkdown(pages)
  if (!/\p{L}/u.test(text))
    throw unreadable('it holds no readable text; if it is scanned, run OCR on it first')

  const stated = String(Object((await pdf.getMetadata()).info).Title ?? '').trim()
  const title =
    stated !== '' && !PLACEHOLDER_TITLE.test(stated) ? stated : openingHeading(text.split('\f')[0])
  return { text, format: 'markdown', title, warnings: blankPagesWarnings(text) }
}

export async function extractPdf(bytes: Uint8Array): Promise<Extracted> {
  let pdf: Pdf | undefined
  try {
    pdf = await getDocumentProxy(new Uint8Array(bytes), OPTIONS)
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
