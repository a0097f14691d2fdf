import { markdownBlocks } from '../chunking/markdown-blocks.ts'
import type { ColumnNames, Extracted } from './extracted.ts'
import { withFrontMatter } from './front-matter.ts'
import { mdxToMarkdown, withoutLiquidWrappers } from './markdown-templates.ts'

/** A title stands near the top, perhaps under some badges. */
const TITLE_SEARCH_CHARS = 8192

export function openingHeading(markdown: string): string | undefined {
  for (const block of markdownBlocks(markdown.slice(0, TITLE_SEARCH_CHARS))) {
    if (block.kind === 'heading') return block.level === 1 ? block.text : undefined
  }
  return undefined
}

export function extractMarkdown(
  source: string,
  dialect: 'markdown' | 'mdx',
  columns?: ColumnNames,
): Extracted {
  return withFrontMatter(source, { columns }, (body) => {
    const markdown = dialect === 'mdx' ? mdxToMarkdown(body) : withoutLiquidWrappers(body)
    const text = markdown.replace(/^\s*\n/, '').trimEnd()
    return { text, format: 'markdown', title: openingHeading(text) }
  })
}
