import pLimit from 'p-limit'
import { exclusionTest } from '../../documents/sources/listing.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import { Fetcher } from './fetcher.ts'
import { CRAWL_DEFAULTS } from './limits.ts'
import { PageStore } from './page-store.ts'
import { type CrawlScope, normalised } from './scope.ts'
import { type Robots, readRobots, readSitemap } from './site-files.ts'
import { type Visit, visit } from './visit.ts'

const SITEMAPS_MAX = 200
const REDIRECTS_MAX = 10
const ASSET =
  /\.(?:png|jpe?g|gif|webp|avif|svg|ico|css|woff2?|ttf|mp[34]|webm|zip|gz|tgz|tar|exe|dmg|wasm|xml|rss)$/i

export interface CrawlOptions extends Partial<typeof CRAWL_DEFAULTS> {
  exclude?: readonly string[]
  signal?: AbortSignal
  onProgress?(done: number, known: number): void
}

export interface Crawl {
  /** By address. A page's `links` have been followed, and are empty. */
  visits: Map<string, Visit>
  /** Why pages may have been missed. */
  gaps: Set<string>
  /** Whether it gave a page for an address that it should not have. */
  answersAnything: boolean
}

class Crawler implements Crawl {
  readonly visits = new Map<string, Visit>()
  readonly gaps = new Set<string>()
  answersAnything = false
  readonly #scope: CrawlScope
  readonly #options: CrawlOptions & typeof CRAWL_DEFAULTS
  readonly #fetcher: Fetcher
  readonly #robots: Robots
  readonly #isExcluded: (path: string) => boolean
  readonly #known = new Set<string>()
  /** Found, and to be fetched in the next round. */
  #waiting: string[] = []
  #followsLinks = true

  constructor(scope: CrawlScope, options: CrawlOptions, fetcher: Fetcher, robots: Robots) {
    const {
      pagesMax = CRAWL_DEFAULTS.pagesMax,
      depthMax = CRAWL_DEFAULTS.depthMax,
      concurrency = CRAWL_DEFAULTS.concurrency,
    } = options
    this.#scope = scope
    this.#options = { ...options, pagesMax, depthMax, concurrency }
    this.#fetcher = fetcher
    this.#robots = robots
    this.#isExcluded = exclusionTest(options.exclude)
  }

  /** Breadth first, so that a limit cuts off what is furthest from the start. */
  async run(store: PageStore): Promise<void> {
    const { start, root, origin } = this.#scope
    const { depthMax, concurrency, pagesMax } = this.#options
    this.#followsLinks = !/\.xml(?:\.gz)?$/i.test(new URL(start).pathname)
    if (this.#followsLinks) {
      this.#known.add(start)
      await this.#visit(start, store)
      this.#requireStart()
      await this.#addSitemaps([
        ...this.#robots.sitemaps,
        `${root}/sitemap.xml`,
        `${root}/sitemap-index.xml`,
        `${origin}/sitemap.xml`,
      ])
    } else {
      await this.#addSitemaps([start])
      if (this.#waiting.length === 0)
        throw this.#refusal(
          [...this.gaps][0] ??
            `it is no sitemap, or lists no page under ${root}/; name the folder that its pages are in`,
        )
    }
    for (let depth = 1; this.#waiting.length > 0 && !this.#fetcher.gaveUp; depth++) {
      if (depth > depthMax) return void this.gaps.add(`it has links more than ${depthMax} deep (--depth-max)`)
      const round = this.#waiting.splice(0).sort()
      await pLimit(concurrency).map(round, (url) => this.#visit(url, store))
    }
    if (this.#known.size > pagesMax) this.gaps.add(`it has more than ${pagesMax} addresses (--pages-max)`)
    if (this.#fetcher.gaveUp) this.gaps.add(this.#fetcher.gaveUp)
  }

  #refusal(reason: string): NearsideError {
    return new NearsideError('not_found', `${this.#scope.start} cannot be crawled: ${reason}.`)
  }

  /** A site that is away may answer anything, and must not look empty. */
  #requireStart(): void {
    let url = this.#scope.start
    let first = this.visits.get(url)
    for (let count = 0; first?.kind === 'moved' && count < REDIRECTS_MAX; count++) {
      url = first.to
      first = this.visits.get(url)
    }
    if (first === undefined)
      throw this.#refusal(`it redirects to ${url}, which is outside it; name that address, or its folder`)
    if (first.kind !== 'page')
      throw this.#refusal(first.kind === 'moved' ? 'it redirects in a circle' : first.reason)
  }

  async #addSitemaps(addresses: string[]): Promise<void> {
    const sitemaps = new Set(addresses.flatMap((address) => normalised(address) ?? []))
    const indexed = new Set<string>()
    const missing = new Map<string, number>()
    let count = 0
    for (const url of sitemaps) {
      if (new URL(url).origin !== this.#scope.origin || !this.#robots.allows(url)) continue
      if (++count > SITEMAPS_MAX) return void this.gaps.add(`it has more than ${SITEMAPS_MAX} sitemaps`)
      const sitemap = await readSitemap(this.#fetcher, url)
      if ('status' in sitemap && !indexed.has(url)) {
        missing.set(url, sitemap.status)
        continue
      }
      if (!('pages' in sitemap)) {
        this.gaps.add(
          `its sitemap ${url} was not read: ${'failure' in sitemap ? sitemap.failure : 'it is missing'}`,
        )
        continue
      }
      for (const inner of sitemap.sitemaps) {
        sitemaps.add(inner)
        indexed.add(inner)
      }
      this.#waiting.push(...sitemap.pages.filter((page) => this.#admit(page)))
    }
    this.#judgeMissing(missing)
  }

  /** A bucket answers 403 for whatever it lacks. On a site that answers 404 for that, a 403 withholds a sitemap. */
  #judgeMissing(statuses: Map<string, number>): void {
    const all = [...statuses.values()]
    this.answersAnything = all.length > 0 && all.every((status) => status === 200)
    for (const [url, status] of statuses) {
      const shouldExist = all.includes(404) || this.#robots.sitemaps.includes(url)
      if (shouldExist && [302, 303, 307, 401, 403].includes(status))
        this.gaps.add(`its sitemap ${url} was not read: it answers ${status}`)
    }
  }

  /** Whether it is new, and may be fetched. */
  #admit(url: string): boolean {
    if (!this.#scope.has(url) || this.#known.has(url) || ASSET.test(new URL(url).pathname)) return false
    const names = this.#scope.pathOf(url).split('/')
    if (names.some((_, at) => this.#isExcluded(names.slice(0, at + 1).join('/')))) return false
    // One more than the limit is counted, to show that it was passed.
    if (this.#known.size <= this.#options.pagesMax) this.#known.add(url)
    return this.#known.size <= this.#options.pagesMax
  }

  async #visit(url: string, store: PageStore, redirects = 0): Promise<void> {
    if (this.#fetcher.gaveUp) return
    const found: Visit = this.#robots.allows(url)
      ? await visit(url, url === this.#scope.start || !this.#followsLinks, this.#fetcher, store)
      : { kind: 'absent', reason: 'robots.txt disallows it' }
    this.visits.set(url, found)
    this.#options.onProgress?.(this.visits.size, Math.min(this.#known.size, this.#options.pagesMax))
    if (found.kind === 'failed' && found.hidesLinks && this.#followsLinks)
      this.gaps.add('some pages could not be fetched')
    if (found.kind === 'page') {
      const links = [
        ...found.links.splice(0).filter(() => this.#followsLinks),
        ...(found.canonical ? [found.canonical] : []),
      ]
      for (const link of links) if (this.#admit(link)) this.#waiting.push(link)
    } else if (found.kind === 'moved' && redirects === REDIRECTS_MAX) {
      this.visits.set(url, { kind: 'absent', reason: `it is more than ${REDIRECTS_MAX} redirects away` })
    } else if (found.kind === 'moved' && this.#admit(found.to))
      await this.#visit(found.to, store, redirects + 1)
  }
}

/** Throws if the site, or its first page, cannot be read. */
export async function crawl(scope: CrawlScope, options: CrawlOptions): Promise<Crawl> {
  const fetcher = new Fetcher(options.signal)
  const robots = await readRobots(fetcher, scope.origin)
  if ('failure' in robots)
    throw new NearsideError(
      'unavailable',
      `${scope.start} cannot be crawled. For its robots.txt, ${robots.failure}.`,
    )
  fetcher.gapMs = robots.gapMs
  const store = await PageStore.open(scope.start)
  const crawler = new Crawler(scope, options, fetcher, robots)
  await crawler.run(store)
  if (crawler.gaps.size === 0) await store.removeUnused()
  return crawler
}
