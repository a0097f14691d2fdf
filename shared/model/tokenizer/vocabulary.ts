const FNV_PRIME = 0x01000193

export const EMPTY_HASH = 0x811c9dc5 | 0

/** FNV-1a, so that the hash of each prefix of a word follows from the one before. */
export function extendHash(hash: number, unit: number): number {
  return Math.imul(hash ^ unit, FNV_PRIME)
}

/**
 * A token list as one string and an open-addressed table. Beside a `Map` of 30,000 strings it takes a
 * fraction of the heap and of the time to build, and a look-up allocates nothing.
 */
export class Vocabulary {
  readonly bytes: number
  readonly #text: string
  /** Token `id` runs from `starts[id]` to the line break before `starts[id + 1]`. */
  readonly #starts: Int32Array
  /** `id + 1`, or 0 where empty. */
  readonly #slots: Int32Array

  /** `lines` holds `size` tokens in the order of their ids, each ended by a line break. */
  constructor(lines: string, size: number) {
    this.#text = lines
    this.#starts = new Int32Array(size + 1)
    this.#slots = new Int32Array(2 ** Math.ceil(Math.log2(2 * size)))
    this.bytes = lines.length * 2 + this.#starts.byteLength + this.#slots.byteLength
    const mask = this.#slots.length - 1
    let hash = EMPTY_HASH
    for (let at = 0, id = 0; id < size && at < lines.length; at++) {
      const unit = lines.charCodeAt(at)
      if (unit !== 10) {
        hash = extendHash(hash, unit)
        continue
      }
      let slot = hash & mask
      while (this.#slots[slot] !== 0) slot = (slot + 1) & mask
      this.#slots[slot] = ++id
      this.#starts[id] = at + 1
      hash = EMPTY_HASH
    }
  }

  /** The id of `prefix` followed by `units[start..end)`, whose hash is `hash`; or -1. */
  find(hash: number, prefix: string, units: Uint16Array, start: number, end: number): number {
    const mask = this.#slots.length - 1
    for (let slot = hash & mask; this.#slots[slot] !== 0; slot = (slot + 1) & mask) {
      const id = this.#slots[slot] - 1
      const body = this.#starts[id] + prefix.length
      if (this.#starts[id + 1] - 1 - body !== end - start) continue
      let at = start
      while (at < end && this.#text.charCodeAt(body + at - start) === units[at]) at++
      if (at === end && this.#text.startsWith(prefix, this.#starts[id])) return id
    }
    return -1
  }
}
