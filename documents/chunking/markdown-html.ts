import type { Token } from 'markdown-it'

/** Elements that hold blocks, and whose end tag may not be left out. */
const CONTAINER_TAG = /<(\/?)(?:table|ul|ol|dl|div|section|aside|blockquote|figure|details|math)[\s>]/gi
const STRUCTURE_FIRST = /^\s*<\/?(?:t(?:able|head|body|foot|r|d|h)|[uod]l|li|d[td])[\s>]/i
/** After these, authors write Markdown, and indented text is code. */
const OPENS_MARKDOWN = /<(?:\/summary|details[^<>]*|div[^<>]*markdown[^<>]*)>\s*$/i
const JOINED_CHARS_MAX = 128 * 1024

/**
 * CommonMark ends a block of HTML at a blank line, and takes the indented lines after it for code. Most site
 * generators read on to the end tag, so the parts of an open element are joined into one block.
 */
export function* withWholeHtml(tokens: Iterable<Token>): Generator<Token> {
  let depth = 0
  let open: Token | undefined
  for (const token of tokens) {
    const isIndentedHtml =
      token.type === 'code_block' &&
      depth > 0 &&
      (open ? !OPENS_MARKDOWN.test(open.content.slice(-200)) : STRUCTURE_FIRST.test(token.content))
    if (token.type !== 'html_block' && !isIndentedHtml) {
      if (open) yield open
      open = undefined
      if (token.type === 'heading_open') depth = 0
      yield token
      continue
    }
    for (const [, closes] of token.content.matchAll(CONTAINER_TAG))
      depth = Math.max(0, depth + (closes ? -1 : 1))
    if (open) open.content += `\n${token.content}`
    else open = Object.assign(token, { type: 'html_block' })
    if (depth > 0 && open.content.length < JOINED_CHARS_MAX) continue
    yield open
    open = undefined
  }
  if (open) yield open
}
