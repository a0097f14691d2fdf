import type { Metadata } from '../../shared/wire/filter.ts'
import { collapseSpace } from '../chunking/block.ts'
import { htmlPage } from '../chunking/html-blocks.ts'
import type { HtmlListener } from '../chunking/html-events.ts'
import { withoutLiquidComments } from '../sites/markup/liquid.ts'
import { draftMark } from './drafts.ts'
import { type ColumnNames, type Extracted, type ExtractOptions, unreadable } from './extracted.ts'
import { withFrontMatter } from './front-matter.ts'
import { withArticleMarked } from './html-article.ts'
import { contentOf } from './html-content.ts'
import { takeRegions } from './regions.ts'

const META_NAMES = new Set(['description', 'author', 'keywords'])
/** Tags that say who may see the page. */
const RULE_NAMES = new Set(['regions', 'robots', 'googlebot'])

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
  const page = htmlPage(html, undefined, reader)
  const marked = page.isMarked ? undefined : withArticleMarked(html)
  const content = contentOf((marked === undefined ? page : htmlPage(marked)).blocks)
  if (content.text === '' && /<script/i.test(html)) {
    throw unreadable('it has no text until its scripts run; ingest its source, or a pre-rendered copy')
  }
  const head = reader.head(columns)
  return { ...content, ...head, title: head.title || content.title }
}

/** The sources of Jekyll's and Hugo's HTML pages have front matter too, and then their template's comments. */
export function extractHtmlPage(source: string, options: ExtractOptions): Extracted {
  const { columns = {} } = options
  return withFrontMatter(source, options, (html) =>
    readPage(html === source ? html : withoutLiquidComments(html), columns),
  )
}
