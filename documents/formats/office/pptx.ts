import { collapseSpace } from '../../chunking/block.ts'
import { ListCounter, type ListLevel } from '../../chunking/list-numbers.ts'
import { SCRIPT_END, SCRIPT_MARKS, spellScripts } from '../../chunking/math.ts'
import { type Extracted, unreadable } from '../extracted.ts'
import { escapeMarkdown, pagedMarkdown, tableMarkdown } from '../markdown-text.ts'
import {
  attribute,
  child,
  children,
  descendants,
  type Element,
  isTrue,
  localName,
  relationId,
  textIn,
} from '../xml.ts'
import { Archive } from './archive.ts'
import { chartTables } from './charts.ts'
import { equationText } from './equations.ts'

const LEVELS = 9
/** Placeholders that repeat on every slide. */
const MARGIN = /^(?:sldNum|dt|ftr|hdr|sldImg)$/
const NUMBER_FORMATS: Record<string, string> = {
  alphaLc: 'lowerLetter',
  alphaUc: 'upperLetter',
  romanLc: 'lowerRoman',
  romanUc: 'upperRoman',
}

function inlineText(element: Element): string {
  const name = localName(element.name)
  if (name === 'br') return ' '
  if (name === 'oMath') return ` ${equationText(element)} `
  if (name === 'AlternateContent') return children(element).slice(0, 1).map(inlineText).join('')
  if (name !== 'r' && name !== 'fld') return children(element).map(inlineText).join('')
  const look = child(element, 'rPr')
  if (/^(?:sng|dbl)Strike$/.test(attribute(look, 'strike') ?? '')) return ''
  const raised = Number.parseInt(attribute(look, 'baseline') ?? '0', 10)
  const text = textIn(child(element, 't'))
  return raised ? SCRIPT_MARKS[raised > 0 ? 'sup' : 'sub'] + text + SCRIPT_END : text
}

/** A scheme is named as in `alphaLcParenBoth`. */
function levelOf(scheme: Element, depth: number): ListLevel {
  const type = attribute(scheme, 'type') ?? ''
  const number = `%${depth + 1}`
  const closed = type.endsWith('ParenR') ? `${number})` : `${number}.`
  return {
    start: Number(attribute(scheme, 'startAt') ?? 1),
    format: NUMBER_FORMATS[type.slice(0, 7)] ?? 'decimal',
    pattern: type.endsWith('ParenBoth') ? `(${number})` : closed,
  }
}

function paragraphsOf(holder: Element | undefined): string[] {
  let counter = new ListCounter()
  const levels: ListLevel[] = []
  return descendants(holder, 'p').flatMap((paragraph) => {
    const text = collapseSpace(spellScripts(inlineText(paragraph)))
    if (text === '') return []
    const depth = Math.min(Number(attribute(child(paragraph, 'pPr'), 'lvl')) || 0, LEVELS - 1)
    const scheme = child(paragraph, 'pPr', 'buAutoNum')
    if (scheme === undefined) {
      if (depth === 0) counter = new ListCounter()
      return text
    }
    levels[depth] = levelOf(scheme, depth)
    return `${counter.next(levels, depth)} ${text}`
  })
}

function chartBlocks(chart: Element | undefined): string[] {
  return [...paragraphsOf(child(chart, 'chart', 'title')).map(escapeMarkdown), ...chartTables(chart)]
}

/** Authors park notes and spare shapes there. */
function isOffSlide(shape: Element, slideSize: Element | undefined): boolean {
  const [place] = descendants(shape, 'xfrm')
  return ['x', 'y'].some((axis) => {
    const start = Number(attribute(child(place, 'off'), axis))
    const length = Number(attribute(child(place, 'ext'), `c${axis}`))
    return start + length < 0 || start > Number(attribute(slideSize, `c${axis}`))
  })
}

/** Shapes are read in the order that a screen reader is given them. */
function readSlide(
  archive: Archive,
  part: string,
  size?: Element,
): { title: string; blocks: string[]; isHidden: boolean } {
  const relations = archive.relations(part)
  const linked = (id: string | undefined): Element | undefined =>
    children(archive.xml(relations.get(id ?? '')?.part))[0]
  let title = ''
  function blocksOf(shape: Element): string[] {
    const name = localName(shape.name)
    if (name === 'AlternateContent') return children(children(shape)[0]).flatMap(blocksOf)
    const [about] = children(shape)
    if (isTrue(attribute(child(about, 'cNvPr'), 'hidden'))) return []
    if (name === 'grpSp') return children(shape).flatMap(blocksOf)
    const role = attribute(child(about, 'nvPr', 'ph'), 'type') ?? ''
    if (MARGIN.test(role)) return []
    if (title === '' && /^(?:title|ctrTitle)$/.test(role)) {
      title = paragraphsOf(shape).join(' ')
      return []
    }
    const data = children(child(shape, 'graphic', 'graphicData'))[0]
    const kind = data && localName(data.name)
    if (kind === 'chart') return chartBlocks(linked(relationId(data)))
    if (kind !== 'tbl')
      return paragraphsOf(kind === 'relIds' ? linked(attribute(data, 'dm')) : shape).map(escapeMarkdown)
    const rows: string[][] = []
    for (const row of children(data, 'tr')) {
      const textOf = (cell: Element, column: number): string =>
        isTrue(attribute(cell, 'vMerge')) ? (rows.at(-1)?.[column] ?? '') : paragraphsOf(cell).join(' ')
      rows.push(children(row, 'tc').map(textOf))
    }
    return [tableMarkdown(rows)]
  }
  const [slide] = children(archive.xml(part))
  const blocks = children(child(slide, 'cSld', 'spTree'))
    .filter((shape) => !isOffSlide(shape, size))
    .flatMap(blocksOf)
  return { title, blocks, isHidden: !isTrue(attribute(slide, 'show') ?? '1') }
}

/** A slide is a page, with its notes. A hidden one stays empty, so that the others keep their numbers. */
export function extractPptx(bytes: Uint8Array): Extracted {
  const archive = new Archive(bytes, 'a presentation')
  const main = archive.related('', 'officeDocument') ?? 'ppt/presentation.xml'
  const relations = archive.relations(main)
  const parts = descendants(descendants(archive.xml(main), 'sldIdLst')[0], 'sldId').map(
    (slide) => relations.get(relationId(slide))?.part ?? '',
  )
  if (parts.length === 0 || parts.some((part) => !(part in archive.parts)))
    throw archive.broken('its slides are missing')
  const [size] = descendants(archive.xml(main), 'sldSz')
  let firstTitle: string | undefined
  const pages = parts.map((part, at) => {
    const { title, blocks, isHidden } = readSlide(archive, part, size)
    if (isHidden) return []
    firstTitle ??= title
    const notesPart = archive.related(part, 'notesSlide')
    const notes = notesPart ? readSlide(archive, notesPart).blocks : []
    const body = [...blocks, ...notes.map((note, index) => (index === 0 ? `Notes: ${note}` : note))]
    // Without a heading of its own, a slide would go under the one before.
    return title === '' && body.length === 0
      ? []
      : [`# ${escapeMarkdown(title || `Slide ${at + 1}`)}`, ...body]
  })
  if (pages.flat().length === 0)
    throw unreadable('it holds no text; if its slides are pictures, run OCR on them first')
  return { text: pagedMarkdown(pages), format: 'markdown', title: firstTitle }
}
