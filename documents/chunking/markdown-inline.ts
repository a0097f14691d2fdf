import type { Env, Token } from 'markdown-it'
import { collapseSpace } from './block.ts'
import { htmlFragmentBlocks } from './html-blocks.ts'
import { markdownParser } from './markdown-parser.ts'
import { SCRIPT_END, SCRIPT_MARKS, spellScripts } from './math.ts'

// Any other "tag" in prose is more likely text, such as `<your name>` or `List<String>`.
const INLINE_TAG =
  /^<(?:!--|\/?(?:a|abbr|b|big|br|cite|code|del|div|em|font|i|img|ins|kbd|li|mark|ol|p|q|s|samp|small|span|strong|sub|sup|td|th|tr|tt|u|ul|var|wbr)[\s/>])/
const SPACING_TAG = /^<\/?(?:br|div|li|p|td|th)\b/
const CODE_OR_MATHML = /`[^`]{1,500}`|<math[\s>](?:(?!<\/?math).){0,4000}<\/math>/gs
const MARKUP = /[\\`*_~[<&\n]/

function plainText(tokens: Token[]): string {
  const keptMarks: string[] = []
  let struckDepth = 0
  const texts = tokens.map((token, index) => {
    if (token.type === 's_open' || token.type === 's_close') struckDepth += token.nesting
    if (struckDepth > 0) return ''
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
        if (/^<\/su[bp]>/.test(token.content)) return SCRIPT_END
        if (/^<su[bp][\s>]/.test(token.content)) return SCRIPT_MARKS[token.content.slice(1, 4)]
        return INLINE_TAG.test(token.content) ? '' : token.content
      case 'em_open':
      case 'strong_open':
        keptMarks.push(isLiteralEmphasis(tokens, index) ? token.markup : '')
        return keptMarks.at(-1)
      case 'em_close':
      case 'strong_close':
        return keptMarks.pop()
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

function withFormulasSpelt(markdown: string): string {
  if (!markdown.includes('</math>')) return markdown
  return markdown.replace(CODE_OR_MATHML, (found) => {
    const [formula] = found.startsWith('`') ? [] : htmlFragmentBlocks(found)
    return formula?.kind === 'paragraph' ? formula.text.replace(/[\\`*_~[<&]/g, '\\$&') : found
  })
}

/** Inline Markdown as it reads: links become their labels, and code keeps its backticks. */
export function inlineText(markdown: string, env: Env): string {
  if (!MARKUP.test(markdown)) return collapseSpace(markdown)
  const tokens: Token[] = []
  markdownParser.inline.parse(withFormulasSpelt(markdown), markdownParser, env, tokens)
  return collapseSpace(spellScripts(plainText(tokens)))
}
