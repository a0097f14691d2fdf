import { unescape as percentDecoded } from 'node:querystring'
import { NearsideError } from '../../shared/base/errors.ts'

const TRACKING = /^(?:utm_\w+|gclid|fbclid|msclkid|mc_[ce]id|phpsessid|jsessionid)=/i

const WHOLE_FOLDER = /^(?:$|index\.|sitemap(?:[-_]index)?\.)/i

export function isUrl(path: string): boolean {
  return /^https?:\/\//i.test(path)
}

/** One spelling for a page's address. Undefined for what is none. */
export function normalised(link: string, base?: string): string | undefined {
  if (!URL.canParse(link, base)) return undefined
  const url = new URL(link, base)
  if (!isUrl(url.href) || url.username !== '' || url.password !== '') return undefined
  url.hash = ''
  url.search = url.search
    .slice(1)
    .split('&')
    .filter((pair) => !TRACKING.test(pair))
    .join('&')
  return url.href
}

/** The part of a site that a crawl stays in: the origin, and what lies under the path. */
export class CrawlScope {
  readonly start: string
  readonly origin: string
  /** The origin and the path, without a final slash. */
  readonly root: string
  /** Names the source. One page or one of several sitemaps may not reach all of its folder, so it is its own. */
  readonly name: string

  constructor(address: string) {
    const start = normalised(address)
    if (start === undefined)
      throw new NearsideError(
        'invalid_request',
        'The URL is not valid, or holds a password. Only public pages are crawled.',
      )
    const { origin, pathname } = new URL(start)
    this.start = start
    this.origin = origin
    // A page or a sitemap stands for its folder. A version, as in /v1.2, is no extension.
    this.root = origin + pathname.replace(/\/(?:[^/]*\.(?:[sx]?html?|php|aspx?|jsp|xml|gz))?$/i, '')
    this.name = WHOLE_FOLDER.test(this.restOf(origin + pathname)) ? this.root : origin + pathname
  }

  has(url: string): boolean {
    return url.startsWith(this.root) && /^(?:$|[/?])/.test(url.slice(this.root.length))
  }

  /** Under the root, as it is written in the URL. */
  restOf(url: string): string {
    return url.slice(this.root.length).replace(/^\//, '')
  }

  pathOf(url: string): string {
    return percentDecoded(this.restOf(url))
  }
}
