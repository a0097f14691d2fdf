import type { Attributes } from './html-events.ts'

const words = (list: string): Set<string> => new Set(list.split(' '))

const UNSEEN_TAGS = words(
  'script style template noscript title svg canvas iframe object select annotation rp rt',
)
const CONTROL_TAGS = words('nav dialog textarea')
const CONTROL_ROLES = words('navigation search menu menubar toolbar banner contentinfo dialog doc-toc')
const CONTROL_CLASSES = words(
  'headerlink hash-link anchorjs-link header-anchor mw-editsection ' +
    'skip-link breadcrumb breadcrumbs toc table-of-contents navbox noprint cookie-banner search-results ' +
    'mw-portlet catlinks printfooter modal',
)
/** Mostly "opens in a new tab". In a table, it is what an icon means. */
const SPOKEN_CLASSES = words('sr-only visually-hidden screen-reader-text')
/** What stands around an article, and often inside its element. */
const SIDE_NAMES = words(
  'comments comment-list comments-area comment-section disqus_thread ad ads advert advertisement adsbygoogle ' +
    'sponsored related-posts related-articles newsletter-signup share-buttons social-share',
)
/** Line numbers and labels of highlighted code, and a formula's second rendering. */
const DECORATION_CLASSES = words('linenos lineno lnt ln rouge-gutter line-numbers-wrapper katex-html')
const MARGIN_TAGS = words('header footer aside')
const MARGIN_NAMES = words('nav navbar navigation sidebar footer site-header site-footer')

const MENU_NAMES = words('menu')

function hasName(attributes: Attributes, names: Set<string>): boolean {
  return `${attributes.class ?? ''} ${attributes.id ?? ''}`.split(/\s/).some((name) => names.has(name))
}

/** Elements whose text no reader sees. */
export function isUnseen(tag: string, attributes: Attributes): boolean {
  if (attributes.class === undefined) return UNSEEN_TAGS.has(tag)
  return UNSEEN_TAGS.has(tag) || hasName({ class: attributes.class }, DECORATION_CLASSES)
}

/** Inside the content, an id is made from a heading, which may well be "Comments". */
function isBesideArticle(attributes: Attributes, insideContent: boolean): boolean {
  return hasName(insideContent ? { class: attributes.class } : attributes, SIDE_NAMES)
}

export function isOnlySpoken({ class: classes }: Attributes): boolean {
  return classes !== undefined && hasName({ class: classes }, SPOKEN_CLASSES)
}

export function isMain(tag: string, attributes: Attributes): boolean {
  return tag === 'main' || attributes.role === 'main'
}

/** Elements that serve the site rather than say anything. Inside the content, a header or an aside is content. */
export function isBoilerplate(tag: string, attributes: Attributes, insideContent: boolean): boolean {
  if (CONTROL_TAGS.has(tag) || CONTROL_ROLES.has(attributes.role ?? '')) return true
  if (attributes.role === 'tabpanel') return false
  if (/^(?:div|section|aside|ins|ol|ul)$/.test(tag) && isBesideArticle(attributes, insideContent)) return true
  // These get an id from their own words, and classes that describe the page: "navigation", "toc".
  if (/^(?:html|body|main|article|section|h\d)$/.test(tag)) return false
  if (hasName({ class: attributes.class }, CONTROL_CLASSES)) return true
  // A café has a menu too, and a site's is a list.
  if (!insideContent && tag === 'ul' && hasName(attributes, MENU_NAMES)) return true
  return !insideContent && (MARGIN_TAGS.has(tag) || hasName(attributes, MARGIN_NAMES))
}
