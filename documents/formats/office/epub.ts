import { htmlPage } from '../../chunking/html-blocks.ts'
import { type Extracted, unreadable } from '../extracted.ts'
import { contentOf } from '../html-content.ts'
import { attribute, descendants, textIn } from '../xml.ts'
import { Archive } from './archive.ts'

/** In XHTML any element may close itself, and an HTML parser would take `<title/>` to hold the rest. */
const SELF_CLOSED = /<(?!br\b)([a-z][\w:]*)((?:\s[^<>]*)?)\/>/g

export function extractEpub(bytes: Uint8Array): Extracted {
  const archive = new Archive(bytes, 'an EPUB')
  const main = attribute(descendants(archive.xml('META-INF/container.xml'), 'rootfile')[0], 'full-path')
  if (main === undefined) throw archive.broken('it has no META-INF/container.xml')
  const book = archive.xml(main)
  const files = new Map(descendants(book, 'item').map((item) => [attribute(item, 'id'), item]))
  const chapters = descendants(book, 'itemref')
    .map((reference) => files.get(attribute(reference, 'idref')))
    .filter((item) => attribute(item, 'media-type')?.includes('html'))
    .map((item) => archive.resolve(main, attribute(item, 'href') ?? ''))
  // Fonts are listed there too, in books that anyone may read.
  const locked = descendants(archive.xml('META-INF/encryption.xml'), 'CipherReference')
  if (locked.some((each) => chapters.includes(archive.resolve('', attribute(each, 'URI') ?? ''))))
    throw unreadable('it is encrypted; use a copy without DRM')
  const blocks = chapters.flatMap(
    (part) => htmlPage(archive.text(part).replace(SELF_CLOSED, '<$1$2></$1>')).blocks,
  )
  const document = contentOf(blocks.map((block) => ({ ...block, anchor: undefined })))
  if (document.text === '') throw unreadable('it holds no text; if it is scanned, run OCR on it first')
  return { ...document, title: textIn(descendants(book, 'title')[0]) || document.title }
}
