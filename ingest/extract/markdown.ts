import { markdownBlocks } from '../chunking/markdown-blocks.ts'
import type { Extracted } from './extracted.ts'
import { splitFrontMatter } from './front-matter.ts'
import { mdxToMarkdown, withoutLiquidWrappers } from './markdown-templates.ts'

/** A title stands near the top, perhaps under some badges. */
const TITLE_SEARCH_CHARS = 8192

export function openingHeading(markdown: string): string | undefined {
  for (const block of markdownBlocks(markdown.slice(0, TITLE_SEARCH_CHARS))) {
    if (block.kind === 'heading') return block.level === 1 ? block.text : undefined
  }
  return undefined
}

export function extractMarkdown(source: string, dialect: 'markdown' | 'mdx'): Extracted {
  const { metadata, body } = splitFrontMatter(source)
  const markdown = dialect === 'mdx' ? mdxToMarkdown(body) : withoutLiquidWrappers(body)
  const text = markdown.replace(/^\s*\n/, '').trimEnd()
  const field = (name: string): string | undefined => {
    const value = Object.entries(metadata).find(([key]) => key.toLowerCase() === name)?.[1]
    return typeof value === 'string' || typeof value === 'number' ? String(value) : undefined
  }
  const url = field('url')
  return {
    text,
    format: 'markdown',
    title: field('title') || openingHeading(text),
    url: url && /^https?:\/\//i.test(url) ? url : undefined,
    metadata,
  }
}
