import { strToU8, zipSync } from 'fflate'
import mammoth from 'mammoth'
import { messageOf } from '../../../shared/base/errors.ts'
import { type Extracted, unreadable } from '../extracted.ts'
import { escaped, extractHtmlFragment } from '../html-content.ts'
import { asDrawnIn } from '../symbol-font.ts'
import { attribute, child, children, descendants, type Element, localName, parseXml, textIn } from '../xml.ts'
import { Archive } from './archive.ts'
import { WordNumbering } from './docx-numbering.ts'
import { WordStyles } from './docx-styles.ts'
import { equationText } from './equations.ts'

const NO_NUMBER = '<w:numPr><w:ilvl w:val="0"/><w:numId w:val="0"/></w:numPr>'

const runOf = (text: string, look = ''): string =>
  `<w:r>${look}<w:t xml:space="preserve">${escaped(text)}</w:t></w:r>`

/** What an old form's drop-down shows. */
function chosenEntry(list: Element): string {
  const at = Number(attribute(child(list, 'result') ?? child(list, 'default'), 'val') ?? 0)
  return attribute(children(list, 'listEntry')[at], 'val') ?? ''
}

/**
 * A part's XML with what mammoth would get wrong spelt out: struck and hidden runs are gone, and equations, symbols,
 * drop-downs and paragraph numbers are text.
 */
function asShown(xml: string, styles: WordStyles, numbering: WordNumbering): string {
  const root = children(parseXml(xml))[0]
  const prefix = root?.name.slice(0, -localName(root.name).length) ?? ''
  const pieces: string[] = []
  let copiedTo = 0
  const splice = (from: number, to: number, text: string): void => {
    pieces.push(xml.slice(copiedTo, from), text.replace(/(?<=<\/?)w:|(?<= )w:(?=val=")/g, prefix))
    copiedTo = to
  }
  const endOf = (element: Element): number => (element.endIndex ?? 0) + 1
  const replace = (element: Element, text: string): void =>
    splice(element.startIndex ?? 0, endOf(element), text)

  const textOf = (run: Element): string =>
    asDrawnIn(styles.fontOf(run), children(run, 't').map(textIn).join(''))

  function number(paragraph: Element, properties: Element, paragraphStyles: Element[]): void {
    if (child(properties, 'rPr', 'del') || child(properties, 'rPr', 'moveFrom')) return
    const label = numbering.labelOf(paragraph, paragraphStyles)
    if (label === undefined) return
    const runs = descendants(paragraph, 'r').filter((run) => textIn(run).trim() !== '')
    const isRead = runs.some((run) => !styles.isUnread(run, paragraphStyles))
    const kept = children(properties).filter((each) => localName(each.name) !== 'numPr')
    const others = kept.map((each) => xml.slice(each.startIndex ?? 0, endOf(each))).join('')
    replace(properties, `<w:pPr>${others}${NO_NUMBER}</w:pPr>${isRead ? runOf(`${label} `) : ''}`)
  }

  function visit(element: Element, outerStyles: Element[]): void {
    const name = localName(element.name)
    const properties = name === 'p' ? child(element, 'pPr') : undefined
    const paragraphStyles = name === 'p' ? styles.lineage(child(properties, 'pStyle')) : outerStyles
    if (properties) number(element, properties, paragraphStyles)
    if (name === 'oMathPara')
      replace(element, runOf(` ${children(element, 'oMath').map(equationText).join('; ')} `))
    else if (name === 'oMath') replace(element, runOf(equationText(element)))
    else if (name === 'moveFrom' || (name === 'r' && styles.isUnread(element, paragraphStyles))) {
      // mammoth pairs up the marks around a field, wherever they stand.
      const marks = children(element, 'fldChar').map((mark) => xml.slice(mark.startIndex ?? 0, endOf(mark)))
      replace(element, `<w:r>${marks.join('')}</w:r>`)
    } else if (name === 'r' && child(element, 'fldChar', 'ffData', 'ddList')) {
      const start = element.startIndex ?? 0
      splice(start, start, runOf(chosenEntry(descendants(element, 'ddList')[0])))
    } else if (name === 'r' && child(element, 't') && styles.scriptOf(element)) {
      const look = `<w:rPr><w:vertAlign w:val="${styles.scriptOf(element) === 'sup' ? 'superscript' : 'subscript'}"/></w:rPr>`
      replace(element, runOf(textOf(element), look))
    } else if (name === 'r' && styles.fontOf(element) === 'Symbol' && child(element, 't')) {
      replace(element, runOf(textOf(element)))
    } else if (!name.endsWith('Pr')) {
      // A text box comes twice, and its numbers must count once.
      const inner = name === 'AlternateContent' ? children(element, 'Fallback') : children(element)
      for (const each of inner) visit(each, paragraphStyles)
    }
  }

  if (root) visit(root, [])
  return pieces.join('') + xml.slice(copiedTo)
}

async function toHtml(archive: Archive): Promise<string> {
  const main = archive.related('', 'officeDocument') ?? 'word/document.xml'
  const partFor = (type: string): string => archive.related(main, type) ?? `word/${type}.xml`
  const styles = new WordStyles(archive, partFor('styles'))
  const numbering = new WordNumbering(archive, partFor('numbering'))
  const parts = { ...archive.parts }
  for (const name of [main, partFor('footnotes'), partFor('endnotes')])
    if (name in parts) parts[name] = strToU8(asShown(archive.text(name), styles, numbering))
  const { value } = await mammoth.convertToHtml(
    { buffer: Buffer.from(zipSync(parts, { level: 0 })) },
    {
      convertImage: mammoth.images.imgElement(async () => ({ src: '' })),
      styleMap: ["p[style-name='Title'] => h1:fresh"],
      includeEmbeddedStyleMap: false,
    },
  )
  return value
}

export async function extractDocx(bytes: Uint8Array): Promise<Extracted> {
  const archive = new Archive(bytes, 'a Word document')
  const html = await toHtml(archive).catch((error: unknown) =>
    Promise.reject(archive.broken(messageOf(error), error)),
  )
  const document = extractHtmlFragment(html)
  if (document.text === '') throw unreadable('it holds no text; if it is scanned, run OCR on it first')
  return document
}
