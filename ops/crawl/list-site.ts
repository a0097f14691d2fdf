import { type Listing, type ListingOptions, listSources } from '../../documents/sources/listing.ts'
import { sourceName } from '../../documents/sources/source-name.ts'
import { type Progress, startProgress } from '../../node/system/progress.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import { type Crawl, type CrawlOptions, crawl } from './crawler.ts'
import { CrawlScope, isUrl } from './scope.ts'
import type { Page } from './visit.ts'

/** A shorter crawl shows no bar. */
const QUIET_MS = 1000

export interface SiteListingOptions extends CrawlOptions, ListingOptions {
  /** Where the site is published, if that is not where it is crawled. */
  baseUrl?: string
  /** Includes `noindex` pages. */
  drafts?: boolean
  progress?: boolean
  sync?: boolean
}

/** The pages that are documents, and for each other page the reason that it is none. */
function choosePages({ visits }: Crawl, drafts: boolean): Map<string, Page | string> {
  const isIndexed = (url: string): boolean => {
    const found = visits.get(url)
    return found?.kind === 'page' && (drafts || !found.isNoindex)
  }
  const followed = (url: string): string => {
    const found = visits.get(url)
    return found?.kind === 'moved' ? found.to : url
  }
  const canonicalOf = (url: string): string => {
    const found = visits.get(url)
    return followed((found?.kind === 'page' && found.canonical) || url)
  }
  const chosen = new Map<string, Page | string>()
  const digests = new Set<string>()
  const isCopy = (url: string): boolean => {
    const original = canonicalOf(url)
    return original !== url && isIndexed(original) && canonicalOf(original) === original
  }
  // Of the addresses with one content, such as `guide/` and `guide/index.html`, the shortest is kept.
  for (const [url, page] of [...visits].sort(([a], [b]) => a.length - b.length || (a < b ? -1 : 1))) {
    if (page.kind !== 'page') continue
    if (!isIndexed(url)) chosen.set(url, 'it says noindex; --drafts includes it')
    else if (isCopy(url) || digests.has(page.digest)) chosen.set(url, 'it repeats another page')
    else {
      chosen.set(url, page)
      digests.add(page.digest)
    }
  }
  return chosen
}

function addSite(listing: Listing, scope: CrawlScope, found: Crawl, options: SiteListingOptions): void {
  const sourceOf = (rest: string): string => sourceName(options.sourceName ?? scope.name, rest)
  const whole = { source: sourceOf(''), isFolder: true }
  // The first page's own source would otherwise be the prefix of all.
  const sourceOfPage = (url: string): string => sourceOf(`/${scope.restOf(url)}`)
  const chosen = choosePages(found, options.drafts === true)
  const pages = [...chosen.values()].filter((page) => typeof page === 'object')
  if (options.sync && found.answersAnything && pages.length === 1) {
    const detail = `${scope.start} answers every address with one page, as a site does under maintenance. Nothing was changed; if that page is all, leave out --sync.`
    throw new NearsideError('unavailable', detail)
  }
  listing.scopes.push({ ...whole, path: scope.start })
  for (const [url, outcome] of [...found.visits].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const page = chosen.get(url)
    const source = sourceOfPage(url)
    if (typeof page === 'object') {
      const { format, sizeBytes, digest: stamp, copy, encoding, canonical } = page
      const published = options.baseUrl && `${options.baseUrl.replace(/\/$/, '')}/${scope.restOf(url)}`
      // A preview's pages name their addresses on the real site.
      const fetched = {
        url: published ?? (canonical && !canonical.startsWith(`${scope.origin}/`) ? canonical : url),
        copy,
        encoding,
      }
      listing.files.push({
        path: url,
        relativePath: scope.pathOf(url),
        qualifiedPath: url,
        source,
        format,
        sizeBytes,
        stamp,
        fetched,
      })
    } else if (outcome.kind === 'failed') {
      listing.notices.push({
        kind: 'refused',
        path: url,
        reason: outcome.reason,
        scope: { source, isFolder: false },
      })
    } else if (outcome.kind === 'moved' && outcome.isTemporary) {
      const reason = `it redirects to ${outcome.to} for the time being, so pages that the crawl did not reach are kept`
      listing.suspended.push({ source, notice: { kind: 'refused', path: url, reason, scope: whole } })
    } else if (outcome.kind === 'moved' && found.visits.get(outcome.to)?.kind !== 'page') {
      // It may be one step of many, so only a complete crawl removes it.
      if (!scope.has(outcome.to))
        listing.notices.push({ kind: 'skipped', path: url, reason: 'it redirects out of the site' })
    } else {
      const reason = page ?? (outcome.kind === 'absent' ? outcome.reason : undefined)
      if (reason) listing.notices.push({ kind: 'skipped', path: url, reason })
      listing.gone.push(source)
    }
  }
  if (found.gaps.size === 0) return
  const reason = `the crawl is incomplete, so pages that it did not reach are kept: ${[...found.gaps].join('; ')}`
  listing.notices.push({ kind: 'refused', path: scope.start, reason, scope: whole })
}

/** As `listSources`, where a path may also be a URL. Each is crawled now, and its pages are read from their copies. */
export async function listWithSites(paths: readonly string[], options: SiteListingOptions): Promise<Listing> {
  const scopes = paths.filter(isUrl).map((url) => new CrawlScope(url))
  const listing = await listSources(
    paths.filter((path) => !isUrl(path)),
    options,
  )
  for (const scope of scopes) {
    const startedAtMs = Date.now()
    let bar: Progress | undefined
    const onProgress = (done: number, known: number): void => {
      if (options.progress && Date.now() - startedAtMs > QUIET_MS)
        bar ??= startProgress('Crawling', known, 'pages')
      bar?.update(done, known)
    }
    addSite(
      listing,
      scope,
      await crawl(scope, { ...options, onProgress }).finally(() => bar?.stop()),
      options,
    )
  }
  return listing
}
