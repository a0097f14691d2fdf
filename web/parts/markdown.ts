/** An answer's Markdown as elements. It is untrusted: HTML stays text, no image is loaded, and links are http or https. */

import { decodeHTMLStrict } from 'entities/decode'
import { Lexer, type MarkedToken, type Token, type Tokens } from 'marked'
import { CITATION_MARK } from './citations.ts'
import { button, type Child, element, outboundLink } from './dom.ts'
import { webLink } from './text.ts'

const COPIED_MS = 1500

export interface Rendering {
  citation(number: number): Node
  strings: Record<'copy' | 'copied', string>
}

/** What looks like a block of HTML is a paragraph, so that its Markdown and citations are still read. */
export function markdownBlocks(markdown: string): Token[] {
  const lexer = new Lexer({ gfm: true, breaks: true })
  Object.assign(Object(lexer).tokenizer, {
    html: () => undefined,
    tag: () => undefined,
    def: () => undefined,
  })
  return lexer.lex(markdown).filter(({ type }) => type !== 'space')
}

export function copyButton(text: () => string, { copy, copied }: Rendering['strings']): HTMLButtonElement {
  const made = button({ className: 'copy' }, copy)
  made.onclick = async () => {
    await navigator.clipboard.writeText(text())
    made.textContent = copied
    setTimeout(() => made.replaceChildren(copy), COPIED_MS)
  }
  // Only a secure page has a clipboard.
  made.hidden = navigator.clipboard === undefined
  return made
}

const asWritten = (text: string): string => text.replace(new RegExp(CITATION_MARK, 'g'), '[$1]')

function table({ header, rows }: Tokens.Table, rendering: Rendering): HTMLElement {
  const row = (tag: 'th' | 'td', cells: Tokens.TableCell[]): HTMLElement =>
    element(
      'tr',
      {},
      ...cells.map(({ tokens, align }) =>
        element(tag, { className: align ?? '' }, ...render(tokens, rendering)),
      ),
    )
  const body = element('tbody', {}, ...rows.map((cells) => row('td', cells)))
  // What scrolls must be reached by keyboard.
  return element(
    'div',
    { className: 'table', tabIndex: 0 },
    element('table', {}, element('thead', {}, row('th', header)), body),
  )
}

function renderToken(token: MarkedToken, rendering: Rendering): Child[] {
  const inner = (): Child[] => render(('tokens' in token && token.tokens) || [], rendering)
  switch (token.type) {
    case 'paragraph':
      return [element('p', { dir: 'auto' }, ...inner())]
    // The page has its own outline.
    case 'heading':
      return [element('p', { dir: 'auto' }, element('strong', {}, ...inner()))]
    case 'strong':
    case 'em':
    case 'del':
    case 'blockquote':
      return [element(token.type, {}, ...inner())]
    case 'br':
    case 'hr':
      return [element(token.type, {})]
    case 'list': {
      const items = token.items.map((item) => element('li', {}, ...render(item.tokens, rendering)))
      return [
        token.ordered
          ? element('ol', { start: Number(token.start), dir: 'auto' }, ...items)
          : element('ul', { dir: 'auto' }, ...items),
      ]
    }
    case 'table':
      return [table(token, rendering)]
    case 'code': {
      const text = asWritten(token.text)
      const code = element('pre', { tabIndex: 0 }, element('code', {}, text))
      return [
        element(
          'div',
          { className: 'code', dir: 'ltr' },
          code,
          copyButton(() => text, rendering.strings),
        ),
      ]
    }
    case 'codespan':
      return [element('code', { dir: 'ltr' }, asWritten(token.text))]
    case 'link': {
      const href = webLink(token.href)
      return href === undefined || CITATION_MARK.test(token.raw)
        ? inner()
        : [outboundLink({ href, title: href }, ...inner())]
    }
    case 'space':
      return []
    default: {
      if (token.type === 'text' && token.tokens) return inner()
      return ('text' in token ? token.text : token.raw)
        .split(CITATION_MARK)
        .map((part, at) => (at % 2 === 0 ? decodeHTMLStrict(part) : rendering.citation(Number(part))))
    }
  }
}

export function render(tokens: Token[], rendering: Rendering): Child[] {
  return tokens.flatMap((token) => renderToken(token as MarkedToken, rendering))
}
