export const CRAWL_DEFAULTS = { pagesMax: 10_000, depthMax: 50, concurrency: 4 }
