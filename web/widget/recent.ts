import { recall, remember } from '../parts/dom.ts'

const QUERIES_MAX = 5

/** The searches that led somewhere. Without a `key` they last only as long as the page. */
export class RecentSearches {
  readonly #key: () => string | undefined
  #own: string[] = []

  constructor(key: () => string | undefined) {
    this.#key = key
  }

  get queries(): string[] {
    const key = this.#key()
    return key ? [recall('localStorage', key) ?? []].flat().map(String) : this.#own
  }

  set queries(queries: string[]) {
    const key = this.#key()
    this.#own = [...new Set(queries)].slice(0, QUERIES_MAX)
    if (key) remember('localStorage', key, this.#own.length > 0 ? this.#own : undefined)
  }
}
