import type { Metadata } from '../../shared/wire/filter.ts'
import { type Block, collapseSpace } from '../chunking/block.ts'
import { htmlFragmentBlocks, htmlPageBlocks } from '../chunking/html-blocks.ts'
import type { HtmlListener } from '../chunking/html-events.ts'
import { draftMark } from './drafts.ts'
import { type ColumnNames, type Extracted, unreadable } from './extracted.ts'
import { withFrontMatter } from './front-matter.ts'
import { withoutLiquidComments } from './markdown-templates.ts'
import { takeRegions } from './regions.ts'

const META_NAMES = new Set(['description', 'author', 'keywords'])
/** Tags that say who may see the page. */
const RULE_NAMES = new Set(['regions', 'robots', 'googlebot'])

function escaped(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('"', '&quot;')
}

function blockHtml(block: Block): string {
  switch (block.kind) {
    case 'heading': {
      const id = block.anchor ? ` id="${escaped(block.anchor)}"` : ''
      return `<h${block.level}${id}>${escaped(block.text)}</h${block.level}>`
    }
    case 'paragraph':
      return `<p>${escaped(block.text)}</p>`
    case 'item': {
      const [marker, indent = '', number] = /^( *)(?:-|(-?\d+)\.) /.exec(block.text) ?? ['']
      const item = `<li>${escaped(block.text.slice(marker.length))}</li>`
      const list = number ? `<ol start="${number}">${item}</ol>` : `<ul>${item}</ul>`
      return '<ul>'.repeat(indent.length / 2) + list + '</ul>'.repeat(indent.length / 2)
    }
    case 'code':
      return `<pre>${escaped(block.text)}</pre>`
    case 'table': {
      const rows = block.rows.map(
        (row) => `<tr>${row.map((cell) => `<td>${escaped(cell)}</td>`).join('')}</tr>`,
      )
      return `<table>\n${rows.join('\n')}\n</table>`
    }
  }
}

/**
 * Only the content is stored and sent. So a change to a site's menu changes no document, and inlined images and
 * scripts do not count against the size limit.
 */
function contentOf(blocks: Block[]): Extracted {
  const shown = blocks.filter((block) => block.kind === 'table' || block.text.trim() !== '')
  const first = shown.find((block) => block.kind === 'heading')
  return {
    text: shown.map(blockHtml).join('\n'),
    format: 'html',
    title: first?.level === 1 ? first.text : undefined,
  }
}

function headReader(): HtmlListener & { head(columns: ColumnNames): Omit<Extracted, 'text'> } {
  const rules = new Map<string, string[]>()
  const metadata: Metadata = {}
  let url: string | undefined
  let title: string | undefined
  let inTitle = false
  let svgDepth = 0
  return {
    open(tag, { name = '', content, rel, href = '', lang }) {
      if (tag === 'svg') svgDepth += 1
      inTitle = tag === 'title' && title === undefined && svgDepth === 0
      if (tag === 'html' && lang) metadata.lang = lang
      if (tag === 'meta' && content && META_NAMES.has(name.toLowerCase()))
        metadata[name.toLowerCase()] = content
      if (tag === 'meta' && content && RULE_NAMES.has(name.toLowerCase()))
        rules.set(name, [...(rules.get(name) ?? []), content])
      if (tag === 'link' && rel === 'canonical' && /^https?:\/\//i.test(href)) url = href
    },
    text(text) {
      if (inTitle) title = (title ?? '') + text
    },
    close(tag) {
      if (tag === 'svg') svgDepth -= 1
      inTitle = false
    },
    head(columns) {
      const audience = { regions: takeRegions(rules, columns), draftMark: draftMark(rules, 'page') }
      return { title: collapseSpace(title ?? ''), url, metadata, ...audience }
    },
  }
}

function readPage(html: string, columns: ColumnNames): Extracted {
  const reader = headReader()
  const content = contentOf(htmlPageBlocks(html, undefined, reader))
  if (content.text === '' && /<script/i.test(html)) {
    throw unreadable('it has no text until its scripts run; ingest its source, or a pre-rendered copy')
  }
  const head = reader.head(columns)
  return { ...content, ...head, title: head.title || content.title }
}

/** The sources of Jekyll's and Hugo's HTML pages have front matter too, and then their template's comments. */
export function extractHtmlPage(source: string, columns: ColumnNames): Extracted {
  return withFrontMatter(source, { columns }, (html) =>
    readPage(html === source ? html : withoutLiquidComments(html), columns),
  )
}

export function extractHtmlFragment(html: string): Extracted {
  return contentOf(htmlFragmentBlocks(html))
}
