/** Hugo's shortcodes. A theme defines most of them, so they are read by their arguments, as components are. */

import { labelOf } from './blocks.ts'
import { shownTexts } from './components.ts'

const SHORTCODE = /\{\{[<%]\s*(\/?)\s*([\w./-]+)((?:"[^"]{0,2000}"|[^"{}]){0,2000}?)\/?[>%]\}\}/g
const ARGUMENT = /(?:([\w-]+)=)?(?:"([^"]*)"|([^\s"]+))/g
const HIGHLIGHT =
  /^([ \t]*)\{\{[<%] ?(?:highlight +"?([\w+#-]+)[^\n]{0,200}?|\/ ?highlight ?)[>%]\}\}[ \t]*$/gm
const COMMENT = /\{\{[<%] ?comment ?[>%]\}\}(?:(?!\{\{[<%] ?comment)[\s\S])*?\{\{[<%] ?\/ ?comment ?[>%]\}\}/g
/** How a page shows a shortcode itself. */
const QUOTED = /(\{\{[<%])\/\*([^\n]{0,500}?)\*\/([>%]\}\})/g
const TITLED_BY_POSITION = /^(?:tab|details|expand|collapse|accordion|step|card|badge|button)$/

/** Before a page is cut into prose and code. */
export function withHighlightsFenced(page: string): string {
  return page.replace(COMMENT, '').replace(HIGHLIGHT, '$1```$2')
}

export function withQuotedShortcodes(text: string): string {
  return text.replace(QUOTED, '$1$2$3')
}

export function withoutShortcodes(prose: string, fieldText: (name: string) => string): string {
  return prose.replace(
    SHORTCODE,
    (whole: string, closes: string, name: string, written: string, at: number) => {
      if (closes) return ''
      const given = Array.from(
        written.matchAll(ARGUMENT),
        ([, key, quoted, bare], place): [string, string] => [key ?? String(place), quoted ?? bare],
      )
      const attributes = new Map(given)
      const first = attributes.get('0') ?? ''
      if (name === 'param') return fieldText(first)
      if (name === 'ref' || name === 'relref') return encodeURI(first.toWellFormed())
      const title = TITLED_BY_POSITION.test(name) ? first : labelOf(first)
      const texts = (title ? [title] : shownTexts(name, attributes)).filter(Boolean)
      const isAlone = (at === 0 || prose[at - 1] === '\n') && (prose[at + whole.length] ?? '\n') === '\n'
      return isAlone ? `\n${texts.join('\n\n')}\n` : texts.map((text) => `${text} `).join('')
    },
  )
}
