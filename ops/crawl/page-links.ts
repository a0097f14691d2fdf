import { parseHtml } from '../../documents/chunking/html-events.ts'
import type { StoredPage } from './page-store.ts'
import { normalised } from './scope.ts'

export interface PageLinks {
  links: string[]
  canonical: string | undefined
  /** Where a `refresh` tag sends the reader. */
  forwardsTo: string | undefined
  isNoindex: boolean
}

const RULE_WITH_VALUE = /^(?:max-[\w-]+|unavailable_after)$/i

/** Those after a crawler's name, as in "otherbot: noindex", are for that crawler alone. */
function ownRules(header: string): string {
  let agent = 'nearside'
  return header
    .split(',')
    .filter((rule) => {
      const name = /^\s*([a-z][\w-]*) ?:/i.exec(rule)?.[1]
      if (name !== undefined && !RULE_WITH_VALUE.test(name)) agent = name.toLowerCase()
      return agent === 'nearside'
    })
    .join()
}

/** What a page, or a file with the `html` of `''`, tells a crawler. */
export function linksOf(url: string, html: string, headers: StoredPage['headers']): PageLinks {
  const hrefs = new Set<string>()
  const rules = [ownRules(headers['x-robots-tag'] ?? '')]
  let inNoscript = false
  let base = url
  let canonical = /<([^<>]+)>[^,]*\brel="?canonical/i.exec(headers.link ?? '')?.[1]
  let forwardsTo: string | undefined
  parseHtml(html, {
    open(tag, { href, src, rel = '', name = '', content = '', 'http-equiv': equivalent }) {
      if (tag === 'base' && href && base === url) base = normalised(href, url) ?? url
      else if ((tag === 'a' || tag === 'area') && href && !/\bnofollow\b/i.test(rel)) hrefs.add(href)
      else if (tag === 'frame' && src) hrefs.add(src)
      else if (tag === 'link' && rel.toLowerCase() === 'canonical') canonical ??= href
      else if (tag === 'meta' && /^(?:robots|nearside)$/i.test(name)) rules.push(content)
      else if (tag === 'noscript') inNoscript = true
      else if (tag === 'meta' && equivalent?.toLowerCase() === 'refresh' && !inNoscript)
        forwardsTo = /^\s*\d\s*[;,]\s*url\s*=\s*['"]?([^'"]+)/i.exec(content)?.[1]
    },
    text() {},
    close(tag) {
      if (tag === 'noscript') inNoscript = false
    },
  })
  const says = (rule: string): boolean =>
    rules.some((each) => new RegExp(`(?<!preview: ?)\\b(?:${rule}|none)\\b`, 'i').test(each))
  const absolute = (href: string | undefined): string | undefined => href && normalised(href, base)
  return {
    links: says('nofollow') ? [] : [...hrefs].flatMap((href) => absolute(href) || []),
    canonical: absolute(canonical) || undefined,
    forwardsTo: absolute(forwardsTo) || undefined,
    isNoindex: says('noindex'),
  }
}
