import type { Command } from 'commander'
import type { SourceOptions } from '../documents/sources/read-sources.ts'
import { CRAWL_DEFAULTS } from '../ops/crawl/limits.ts'
import { isUrl } from '../ops/crawl/scope.ts'
import { positiveInteger } from './flag-values.ts'

export type CrawlFlags = typeof CRAWL_DEFAULTS & { drafts?: boolean }

export function addCrawlFlags(command: Command): Command {
  const { pagesMax, depthMax, concurrency } = CRAWL_DEFAULTS
  return command
    .optionsGroup('Crawling a URL:')
    .option('--pages-max <count>', 'addresses to fetch', positiveInteger, pagesMax)
    .option('--depth-max <count>', 'links to follow from the first page', positiveInteger, depthMax)
    .option('--concurrency <count>', 'requests at once', positiveInteger, concurrency)
    .optionsGroup('Options:')
}

/** Crawls the paths that are URLs, and adds what was found to `sources`. */
export async function withCrawled(
  paths: string[],
  sources: SourceOptions,
  flags: CrawlFlags & { sync?: boolean },
): Promise<SourceOptions> {
  if (!paths.some(isUrl)) return sources
  const { listWithSites } = await import('../ops/crawl/list-site.ts')
  const { pagesMax, depthMax, concurrency, drafts, sync } = flags
  return {
    ...sources,
    listing: await listWithSites(paths, {
      ...sources,
      pagesMax,
      depthMax,
      concurrency,
      drafts,
      sync,
      progress: true,
    }),
  }
}
