import Slugger from 'github-slugger'
import type { Env, Token } from 'markdown-it'
import { type Block, type Heading, itemMarker } from './block.ts'
import { htmlFragmentBlocks } from './html-blocks.ts'
import { withoutHiddenHtml } from './markdown-hidden.ts'
import { withWholeHtml } from './markdown-html.ts'
import { inlineText } from './markdown-inline.ts'
import { markdownParser } from './markdown-parser.ts'

/** A longer document is parsed a window at a time, since its tokens can take 500 times its size. */
const WINDOW_CHARS = 128 * 1024

/** `{#}` says that a heading has none. */
export const EXPLICIT_ANCHOR = /\{:? ?#([^\s{}]{0,200})(?: [^{}]{0,200})?\}$/
const ATTRIBUTE_LIST = /\{:[^{}\n]{0,200}\}$/
const FRONT_MATTER = /^---\n([\w"'-][^\n]{0,200}:[\s\S]{0,16384}?)\n---(?:\n|$)/

function windowEnd(markdown: string, from: number): number {
  if (markdown.length - from <= WINDOW_CHARS) return markdown.length
  const secondHalfAt = from + WINDOW_CHARS / 2
  const secondHalf = markdown.slice(secondHalfAt, from + WINDOW_CHARS)
  const afterGap = secondHalf.lastIndexOf('\n') + 1 || secondHalf.lastIndexOf(' ') + 1
  if (afterGap > 0) return secondHalfAt + afterGap
  return from + WINDOW_CHARS - (/[\ud800-\udbff]$/.test(secondHalf) ? 1 : 0)
}

/** The window's last block may go on past it. Takes that block out of `tokens`, and returns the text to parse again. */
function takeUnfinished(window: string, tokens: Token[]): string {
  const index = tokens.findLastIndex(
    (token) => token.map && (token.level === 0 || token.type === 'list_item_open'),
  )
  if (index < 0) return ''
  const { type, map } = tokens[index]
  const lines = window.split('\n').slice(map?.[0])
  const unfinished = lines.join('\n')
  if (unfinished.length <= WINDOW_CHARS / 2) {
    tokens.length = index
    return unfinished
  }
  // Too long to carry over whole: a fence or a table is opened again instead.
  const lineCount = (map?.[1] ?? 0) - (map?.[0] ?? 0)
  const isClosedFence = type === 'fence' && tokens[index].content.split('\n').length < lineCount
  if (isClosedFence || lineCount < lines.length - 1) return ''
  const opening = lines.slice(0, { fence: 1, table: 2 }[type] ?? 0).join('\n')
  return opening !== '' && opening.length < WINDOW_CHARS / 8 ? `${opening}\n` : ''
}

function* blockTokens(markdown: string, env: Env): Generator<Token> {
  let carried = ''
  for (let from = 0; from < markdown.length; ) {
    const to = windowEnd(markdown, from)
    const window = carried + markdown.slice(from, to)
    const tokens: Token[] = []
    markdownParser.block.parse(window, markdownParser, env, tokens)
    carried = to < markdown.length ? takeUnfinished(window, tokens) : ''
    yield* tokens
    from = to
  }
}

function tableRows(content: string, env: Env): string[][] {
  return content.split('\n').map((row) => {
    const cells = row
      .trim()
      .replace(/^\||(?<!\\)\|$/g, '')
      .split(/(?<!\\)\|/)
    return cells.map((cell) => inlineText(cell.replaceAll('\\|', '|'), env))
  })
}

function heading(level: number, content: string, env: Env, slugger: Slugger): Heading {
  const explicit = EXPLICIT_ANCHOR.exec(content)
  const text = inlineText(content.slice(0, explicit?.index), env).replaceAll('`', '')
  return { kind: 'heading', level, text, anchor: explicit?.[1] ?? slugger.slug(text) }
}

/** A minor heading inside a box, such as a warning's, heads only the box and not the text that follows it. */
function embeddedHtml(html: string): Block[] {
  const isBox = /^\s*<(?:div|aside|details|blockquote)\b/i.test(html)
  return htmlFragmentBlocks(html).map((block) =>
    isBox && block.kind === 'heading' && block.level > 2 ? { kind: 'paragraph', text: block.text } : block,
  )
}

export function* markdownBlocks(markdown: string): Generator<Block> {
  // Left alone, front matter would parse as a rule and then a heading over the whole document.
  const frontMatter = FRONT_MATTER.exec(markdown)
  if (frontMatter) yield { kind: 'paragraph', text: frontMatter[1].trim() }

  const env: Env = {}
  const slugger = new Slugger()
  let headingLevel = 0
  let marker = ''
  const tokens = blockTokens(markdown.slice(frontMatter?.[0].length), env)
  for (const token of withoutHiddenHtml(withWholeHtml(tokens))) {
    switch (token.type) {
      case 'heading_open':
        headingLevel = Number(token.tag.slice(1))
        break
      case 'list_item_open':
        marker = itemMarker(token.level >> 1, token.info)
        break
      case 'list_item_close':
        // "1984." alone on a line parses as an empty item.
        if (/\d/.test(marker)) yield { kind: 'item', text: marker.trim() }
        marker = ''
        break
      case 'inline':
        if (headingLevel > 0) {
          yield heading(headingLevel, token.content, env, slugger)
        } else {
          const text = inlineText(token.content.replace(ATTRIBUTE_LIST, ''), env)
          if (text !== '') yield { kind: marker === '' ? 'paragraph' : 'item', text: marker + text }
        }
        headingLevel = 0
        marker = ''
        break
      case 'fence':
      case 'code_block':
        yield { kind: 'code', language: token.info.trim(), text: token.content }
        break
      case 'table':
        yield { kind: 'table', rows: tableRows(token.content, env) }
        break
      case 'html_block':
        yield* embeddedHtml(token.content)
        break
    }
  }
}
