import type { Env, Token } from 'markdown-it'
import { collapseSpace } from './block.ts'
import { markdownParser } from './markdown-parser.ts'

// Any other "tag" in prose is more likely text, such as `<your name>` or `List<String>`.
const INLINE_TAG =
  /^<(?:!--|\/?(?:a|abbr|b|big|br|cite|code|del|div|em|font|i|img|ins|kbd|li|mark|ol|p|q|s|samp|small|span|strong|sub|sup|td|th|tr|tt|u|ul|var|wbr)[\s/>])/
const SPACING_TAG = /^<\/?(?:br|div|li|p|td|th)\b/
const MARKUP = /[\\`*_~[<&\n]/

function plainText(tokens: Token[]): string {
  const keptMarks: string[] = []
  const texts = tokens.map((token, index) => {
    switch (token.type) {
      case 'code_inline':
        return token.markup + token.content + token.markup
      case 'softbreak':
      case 'hardbreak':
        return ' '
      case 'image':
        return plainText(token.children ?? [])
      case 'html_inline':
        if (SPACING_TAG.test(token.content)) return ' '
        if (token.content === '<sup>' && /\d/.test(tokens[index - 1]?.content.slice(-1) ?? '')) return '^'
        return INLINE_TAG.test(token.content) ? '' : token.content
      case 'em_open':
      case 'strong_open':
        keptMarks.push(isLiteralEmphasis(tokens, index) ? token.markup : '')
        return keptMarks.at(-1)
      case 'em_close':
      case 'strong_close':
        return keptMarks.pop()
      // Struck text without its marks would say the opposite of what was meant.
      case 's_open':
      case 's_close':
        return token.markup
      default:
        return token.content
    }
  })
  return texts.join('')
}

/** `2*3*4` and `__init__` parse as emphasis, but nobody means them so. */
function isLiteralEmphasis(tokens: Token[], index: number): boolean {
  if (/\w/.test(tokens[index - 1]?.content.slice(-1) ?? '')) return true
  return tokens[index].markup === '__' && /^[a-z_]+$/.test(tokens[index + 1].content)
}

/** Inline Markdown as it reads: links become their labels, and code keeps its backticks. */
export function inlineText(markdown: string, env: Env): string {
  if (!MARKUP.test(markdown)) return collapseSpace(markdown)
  const tokens: Token[] = []
  markdownParser.inline.parse(markdown, markdownParser, env, tokens)
  return collapseSpace(plainText(tokens))
}
