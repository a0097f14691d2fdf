/** A request leaves about 18 KB that only a full collection frees, and one of those takes about 40 ms. */
const REQUESTS_PER_COLLECTION = 2000

/**
 * Plain workerd may never start a full collection while requests keep coming (cloudflare/workerd#6824), so
 * `serve` exposes `gc`. Cloudflare has none, and collects by itself.
 */
export class GarbageCollection {
  #requests = 0

  /** Counts a request that has been answered. */
  async afterRequest(): Promise<void> {
    const { gc } = globalThis as { gc?: () => void }
    if (gc === undefined || ++this.#requests % REQUESTS_PER_COLLECTION !== 0) return
    // Lets the response leave first.
    await scheduler.wait(0)
    gc()
  }
}
