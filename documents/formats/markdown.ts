import { markdownBlocks } from '../chunking/markdown-blocks.ts'
import { textOf } from '../sites/generator.ts'
import { GENERATORS } from '../sites/generators.ts'
import { plainMarkdown } from '../sites/markup/page.ts'
import type { Extracted, ExtractOptions } from './extracted.ts'
import { withFrontMatter } from './front-matter.ts'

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
  options: ExtractOptions,
): Extracted {
  return withFrontMatter(source, options, (body, fields) => {
    const markdown = plainMarkdown(body, {
      isMdx: dialect === 'mdx',
      generator: options.site && GENERATORS[options.site],
      fieldText: (name) => textOf(fields.get(name)),
    })
    const text = markdown.replace(/^\s*\n/, '').trimEnd()
    return { text, format: 'markdown', title: openingHeading(text) }
  })
}
