import { createHash } from 'node:crypto'
import { existsSync } from 'node:fs'
import { mkdir, readdir, readFile, rm } from 'node:fs/promises'
import { join } from 'node:path'
import writeFileAtomic from 'write-file-atomic'
import { userCachePath } from '../../node/system/user-cache.ts'

export interface StoredPage {
  /** The file that holds its body. */
  copy: string
  digest: string
  sizeBytes: number
  /** The response's headers that say what it is, and whether it has changed. */
  headers: Record<string, string | undefined>
}

const KEPT_HEADERS = ['content-type', 'etag', 'last-modified', 'x-robots-tag', 'link']

const digestOf = (content: string | Uint8Array): string =>
  createHash('sha256').update(content).digest('hex').slice(0, 32)

/** A site's pages on disk, so that a crawl holds none in memory and the next can ask only for what has changed. */
export class PageStore {
  readonly #folder: string
  readonly #used = new Set<string>()

  private constructor(folder: string) {
    this.#folder = folder
  }

  static async open(root: string): Promise<PageStore> {
    const folder = userCachePath('crawls', digestOf(root))
    await mkdir(folder, { recursive: true, mode: 0o700 })
    return new PageStore(folder)
  }

  async get(url: string): Promise<StoredPage | undefined> {
    // It is only a cache: what cannot be read is fetched again.
    const page = await readFile(join(this.#folder, `${digestOf(url)}.json`), 'utf8')
      .then(JSON.parse)
      .catch(() => undefined)
    const copy = join(this.#folder, String(page?.digest))
    if (!existsSync(copy)) return undefined
    this.#used.add(`${digestOf(url)}.json`).add(page.digest)
    return { ...page, copy }
  }

  async put(url: string, body: Uint8Array, response: Headers): Promise<StoredPage> {
    const headers = Object.fromEntries(KEPT_HEADERS.map((name) => [name, response.get(name) ?? undefined]))
    const page = { digest: digestOf(body), sizeBytes: body.length, headers }
    const copy = join(this.#folder, page.digest)
    await writeFileAtomic(copy, Buffer.from(body), { fsync: false })
    await writeFileAtomic(join(this.#folder, `${digestOf(url)}.json`), JSON.stringify(page), { fsync: false })
    this.#used.add(`${digestOf(url)}.json`).add(page.digest)
    return { ...page, copy }
  }

  async removeUnused(): Promise<void> {
    for (const name of await readdir(this.#folder))
      if (!this.#used.has(name)) await rm(join(this.#folder, name), { force: true })
  }
}
