import type { Attributes } from './html-events.ts'

const words = (list: string): Set<string> => new Set(list.split(' '))

const UNSEEN_TAGS = words(
  'script style template noscript title svg canvas iframe object select annotation rp rt',
)
const CONTROL_TAGS = words('nav dialog textarea')
const CONTROL_ROLES = words('navigation search menu menubar toolbar banner contentinfo dialog doc-toc')
const CONTROL_CLASSES = words(
  'headerlink hash-link anchorjs-link header-anchor mw-editsection sr-only visually-hidden screen-reader-text ' +
    'skip-link breadcrumb breadcrumbs toc table-of-contents navbox noprint linenos cookie-banner search-results ' +
    'mw-portlet catlinks printfooter',
)
const HIDING_STYLE = /display\s*:\s*none|visibility\s*:\s*hidden/i
const MARGIN_TAGS = words('header footer aside')
const MARGIN_NAMES = words('nav navbar navigation menu sidebar footer site-header site-footer')

function hasName(attributes: Attributes, names: Set<string>): boolean {
  return `${attributes.class ?? ''} ${attributes.id ?? ''}`.split(/\s/).some((name) => names.has(name))
}

/** Elements whose text no reader sees. */
export function isUnseen(tag: string): boolean {
  return UNSEEN_TAGS.has(tag)
}

function opensOnRequest({ role, hidden }: Attributes): boolean {
  return role === 'tabpanel' || hidden === 'until-found'
}

/** Elements that their author has hidden. A whole page is hidden only until it has loaded. */
export function isHidden(tag: string, attributes: Attributes): boolean {
  if (tag === 'html' || tag === 'body' || opensOnRequest(attributes)) return false
  return attributes.hidden !== undefined || HIDING_STYLE.test(attributes.style ?? '')
}

export function isMain(tag: string, attributes: Attributes): boolean {
  return tag === 'main' || attributes.role === 'main'
}

/** Elements that serve the site rather than say anything. Inside the content, a header or an aside is content. */
export function isBoilerplate(tag: string, attributes: Attributes, insideContent: boolean): boolean {
  if (CONTROL_TAGS.has(tag) || CONTROL_ROLES.has(attributes.role ?? '')) return true
  if (opensOnRequest(attributes)) return false
  // These get an id from their own words, and classes that describe the page: "navigation", "toc".
  if (/^(?:html|body|main|article|section|h\d)$/.test(tag)) return false
  if (hasName({ class: attributes.class }, CONTROL_CLASSES)) return true
  return !insideContent && (MARGIN_TAGS.has(tag) || hasName(attributes, MARGIN_NAMES))
}
