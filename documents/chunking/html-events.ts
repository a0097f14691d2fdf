import { Parser } from 'htmlparser2'

export type Attributes = Record<string, string | undefined>

export interface HtmlListener {
  open(tag: string, attributes: Attributes): void
  text(text: string): void
  /** Called once for every `open`, innermost first, whatever the markup left unclosed. */
  close(tag: string): void
}

/** The parser's cost per tag grows with the number of open elements. Browsers flatten deep nesting too. */
const DEPTH_MAX = 256
const SLICE_CHARS = 512

export function parseHtml(html: string, ...listeners: HtmlListener[]): void {
  let depth = 0
  const parser = new Parser({
    onopentag(tag, attributes) {
      depth += 1
      for (const listener of listeners) listener.open(tag, attributes)
    },
    ontext(text) {
      for (const listener of listeners) listener.text(text)
    },
    onclosetag(tag) {
      // A tag that the input's end cut short is closed without having been opened.
      if (depth === 0) return
      depth -= 1
      for (const listener of listeners) listener.close(tag)
    },
  })
  for (let from = 0; from < html.length; ) {
    const tagAt = html.indexOf('<', from + SLICE_CHARS)
    const to = tagAt < 0 ? html.length : tagAt
    parser.write(html.slice(from, to))
    if (depth > DEPTH_MAX) {
      parser.end()
      parser.reset()
    }
    from = to
  }
  parser.end()
}
