/** Takes out of Markdown what its HTML hides or strikes out. A hidden element or a comment may span any number of blocks. */
import type { Token } from 'markdown-it'
import { parseHtml } from './html-events.ts'
import { isHidden, isStruck } from './html-visibility.ts'

const COMMENT = '<!--'
const MARKUP = /<!--|-->|<(\/?)([a-z][\w-]{0,63})(?:\s(?:"[^"<]*"|[^<>"])*)?>/gi
/** In prose, a tag in backticks or after a backslash is shown as it is. */
const PROSE_MARKUP = new RegExp(`\\\\.|\`\`[^\\n]{1,500}?\`\`|\`[^\`]{1,500}\`|${MARKUP.source}`, 'gi')
const VOID_TAG = /^(?:area|br|col|embed|hr|img|input|link|meta|source|track|wbr)$/
const OPTIONAL_END_TAG = /^(?:p|li|d[td]|t[rdh]|option)$/

function hides(openingTag: string): boolean {
  if (!/hidden|none|through|^<(?:s|del|strike)\b/i.test(openingTag)) return false
  let hidden = false
  // MDX writes a style as an object.
  const html = openingTag.replace(/=\{\{([^{}]*)\}\}/g, (_, style) => `="${style.replace(/["']/g, '')}"`)
  parseHtml(html, {
    open(tag, attributes) {
      hidden ||= isHidden(tag, attributes) || isStruck(tag, attributes)
    },
    text() {},
    close() {},
  })
  return hidden
}

class HiddenHtml {
  /** The element or comment that is hiding the text, and how many of its name are open. */
  open: { name: string; depth: number } | undefined

  shownPart(source: string, isProse: boolean): string {
    const wasOpen = this.open
    const hasStrikeEnd = /<\/s>/i.test(source)
    let shown = ''
    let from = 0
    for (const { 0: mark, 1: closes, 2: tag, index } of source.matchAll(isProse ? PROSE_MARKUP : MARKUP)) {
      const name = tag?.toLowerCase() ?? mark
      if (this.open) {
        if (this.open.name === COMMENT) this.open.depth = mark.endsWith('-->') ? 0 : 1
        else if (name === this.open.name) this.open.depth += closes ? -1 : 1
        if (this.open.depth === 0) this.open = undefined
      } else if (tag ? !closes && hides(mark) : mark === COMMENT && !isProse) {
        // With no end, it is the token that starts a language model's input.
        if (name === 's' && !hasStrikeEnd) continue
        // Only the HTML parser can tell where such an element ends, unless it opens on the Markdown that follows.
        const endsSource = index + mark.length >= source.trimEnd().length
        if (!isProse && OPTIONAL_END_TAG.test(name) && !endsSource) continue
        shown += source.slice(from, index)
        if (!VOID_TAG.test(name) && !mark.endsWith('/>')) this.open = { name, depth: 1 }
      } else continue
      from = index + mark.length
    }
    if (!this.open) return shown + source.slice(from)
    // A paragraph's end closes what was opened in it, unless that can hold paragraphs.
    if (isProse && this.open !== wasOpen && this.open.name !== 'div') this.open = undefined
    return shown
  }
}

export function* withoutHiddenHtml(tokens: Iterable<Token>): Generator<Token> {
  const html = new HiddenHtml()
  for (const token of tokens) {
    const isProse = token.type === 'inline' || token.type === 'table'
    if (isProse || token.type === 'html_block') {
      const wasHidden = html.open !== undefined
      if (wasHidden || token.content.includes('<')) token.content = html.shownPart(token.content, isProse)
      if (!wasHidden || token.content !== '') yield token
    } else if (!html.open) yield token
  }
}
