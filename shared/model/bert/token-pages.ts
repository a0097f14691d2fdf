import type { FilePart } from '../manifest.ts'
import { type PartSource, readParts } from '../parts.ts'

/** About 100 KB, and a thousand files for 250,000 tokens. Cloudflare allows a Worker 20,000. */
export const ROWS_PER_PAGE = 256
/** About 3 MB, which holds a language's usual tokens. They are spread over every page, so rows are kept, not pages. */
const ROWS_KEPT = 8192
/** A Worker may have six connections open. */
const READS_AT_ONCE = 6

/** A token table that stays in its files, but for the rows read last. */
export class TokenPages {
  readonly #source: PartSource
  readonly #pages: readonly FilePart[]
  readonly #rowBytes: number
  readonly #kept: Uint8Array
  /** A ring: the next row to be kept replaces the oldest. */
  readonly #idsByPlace = new Int32Array(ROWS_KEPT).fill(-1)
  readonly #placesById = new Map<number, number>()
  #nextPlace = 0

  constructor(source: PartSource, pages: readonly FilePart[], rowBytes: number) {
    this.#source = source
    this.#pages = pages
    this.#rowBytes = rowBytes
    this.#kept = new Uint8Array(ROWS_KEPT * rowBytes)
  }

  get bytes(): number {
    return this.#kept.length + ROWS_KEPT * 40
  }

  /** One row for each id, in order. */
  async rowsOf(ids: Int32Array): Promise<Uint8Array> {
    const size = this.#rowBytes
    const rows = new Uint8Array(ids.length * size)
    const wanted = new Map<number, number[]>()
    for (const [at, id] of ids.entries()) {
      const place = this.#placesById.get(id)
      const page = Math.floor(id / ROWS_PER_PAGE)
      if (place === undefined) wanted.set(page, [...(wanted.get(page) ?? []), at])
      else rows.set(this.#kept.subarray(place * size, (place + 1) * size), at * size)
    }
    const queue = wanted.entries()
    const read = async (): Promise<void> => {
      const buffer = new Uint8Array(ROWS_PER_PAGE * size)
      for (const [page, places] of queue) {
        const part = this.#pages[page]
        await readParts(this.#source, [part], buffer.subarray(0, part.bytes))
        for (const at of places) {
          const row = buffer.subarray((ids[at] % ROWS_PER_PAGE) * size).subarray(0, size)
          rows.set(row, at * size)
          this.#keep(ids[at], row)
        }
      }
    }
    await Promise.all(Array.from({ length: Math.min(READS_AT_ONCE, wanted.size) }, read))
    return rows
  }

  #keep(id: number, row: Uint8Array): void {
    if (this.#placesById.has(id)) return
    const place = this.#nextPlace
    this.#nextPlace = (place + 1) % ROWS_KEPT
    this.#placesById.delete(this.#idsByPlace[place])
    this.#placesById.set(id, place)
    this.#idsByPlace[place] = id
    this.#kept.set(row, place * this.#rowBytes)
  }
}
