/** The two files in which a site speaks to crawlers. */

import { gunzipSync } from 'node:zlib'
import robotsParser from 'robots-parser'
import { children, descendants, localName, parseXml, textIn } from '../../documents/formats/xml.ts'
import { messageOf } from '../../shared/base/errors.ts'
import { type Fetcher, type Reply, USER_AGENT } from './fetcher.ts'
import { normalised } from './scope.ts'

const REDIRECTS_MAX = 5
/** The protocol's own limit. */
const SITEMAP_BYTES_MAX = 50 * 2 ** 20

export interface Robots {
  allows(url: string): boolean
  gapMs: number
  sitemaps: string[]
}

export function redirectOf(reply: Reply, url: string): string | undefined {
  if ('failure' in reply || ![301, 302, 303, 307, 308].includes(reply.status)) return undefined
  return normalised(reply.headers.get('location') ?? '', url)
}

async function getThroughRedirects(
  fetcher: Fetcher,
  address: string,
  mayFollow: (url: string) => boolean,
): Promise<Reply> {
  for (let [url, count] = [address, 0]; ; count++) {
    const reply = await fetcher.get(url)
    const next = redirectOf(reply, url)
    if (next === undefined || count === REDIRECTS_MAX || !mayFollow(next)) return reply
    url = next
  }
}

/**
 * As RFC 9309 has it, a site without the file allows everything, one that cannot serve it nothing, and the file
 * may be at another origin.
 */
export async function readRobots(fetcher: Fetcher, origin: string): Promise<Robots | { failure: string }> {
  const url = `${origin}/robots.txt`
  const reply = await getThroughRedirects(fetcher, url, () => true)
  if ('failure' in reply) return reply
  // Its types describe a default export that it does not have.
  const parse = robotsParser as unknown as typeof robotsParser.default
  const rules = parse(url, new TextDecoder().decode(reply.body))
  return {
    allows: (page) => rules.isAllowed(page, USER_AGENT) !== false,
    gapMs: (rules.getCrawlDelay(USER_AGENT) ?? 0) * 1000,
    sitemaps: rules.getSitemaps(),
  }
}

export type Sitemap = { pages: string[]; sitemaps: string[] } | { failure: string } | { status: number }

/** Only the `status` if what came is no sitemap. Some sites answer any address with their home page. */
export async function readSitemap(fetcher: Fetcher, url: string): Promise<Sitemap> {
  const reply = await getThroughRedirects(
    fetcher,
    url,
    (next) => new URL(next).origin === new URL(url).origin,
  )
  if ('failure' in reply) return reply
  let xml: string
  try {
    const isZipped = reply.body[0] === 0x1f && reply.body[1] === 0x8b
    xml = new TextDecoder().decode(
      isZipped ? gunzipSync(reply.body, { maxOutputLength: SITEMAP_BYTES_MAX }) : reply.body,
    )
  } catch (error) {
    return { failure: `it cannot be unzipped: ${messageOf(error)}` }
  }
  const [root] = children(parseXml(xml))
  if (root === undefined || !/^(?:urlset|sitemapindex)$/.test(localName(root.name)))
    return { status: reply.status }
  if (!xml.includes(`</${root.name}`) && root.children.length > 0) return { failure: 'it is cut short' }
  const addressesOf = (name: string): string[] =>
    descendants(root, name).flatMap(
      (entry) => normalised(textIn(children(entry, 'loc')[0]).trim(), url) ?? [],
    )
  return { pages: addressesOf('url'), sitemaps: addressesOf('sitemap') }
}
