import { slug as usualSlug } from 'github-slugger'
import { EXPLICIT_ANCHOR } from '../../chunking/markdown-blocks.ts'
import { inlineText } from '../../chunking/markdown-inline.ts'
import type { Anchors } from '../generator.ts'

const HEADING = /^([ \t]*(?:> ?)?(#{1,6})[ \t]+)(.*)$|^(?![-*+] |[#<>|\s])(.+)(?=\n(=|-)\5*[ \t]*$)/gm

/** Returns what writes the generator's anchor after each of a page's headings, where the chunker would make another. */
export function anchorWriter({ slug, repeatMark = '-', skipsTitle }: Anchors): (prose: string) => string {
  const counts = new Map<string, number>()
  const unique = (base: string): string => {
    let anchor = base
    while (counts.has(anchor) || (anchor === '' && repeatMark === '_')) {
      counts.set(base, (counts.get(base) ?? 0) + 1)
      anchor = base + repeatMark + counts.get(base)
    }
    counts.set(anchor, 0)
    return anchor
  }
  const plain = (markdown: string): string => inlineText(markdown, {}).replaceAll('`', '')
  return (prose) =>
    prose.replace(
      HEADING,
      (line, opening = '', hashes = '', atx?: string, setext?: string, rule?: string) => {
        const content = (atx?.replace(/(?<![ \t])[ \t]+#+$/, '') ?? setext ?? '').trimEnd()
        const explicit = EXPLICIT_ANCHOR.exec(content)?.[1]
        if (explicit !== undefined) {
          counts.set(explicit, 0)
          return line
        }
        // Struck words count, as do those of a link whose target is defined further down.
        const whole = plain(
          content.replace(/~~|<\/?(?:del|s)>/g, '').replace(/\[([^[\]]+)\]\[[^[\]]*\]/g, '$1'),
        )
        const anchor = skipsTitle && (hashes === '#' || rule === '=') ? '' : unique(slug(whole))
        const isUsual = anchor === slug(whole) && anchor === usualSlug(plain(content))
        return isUsual ? line : `${opening}${content} {#${anchor}}`
      },
    )
}
