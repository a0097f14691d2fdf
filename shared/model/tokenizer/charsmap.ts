const PRINTABLE_ASCII = /^[ -~]*$/
/** The reference looks a cluster of fewer bytes up whole, and a longer one character by character. */
const WHOLE_CLUSTER_BYTES = 6
/** Only these make a cluster of several characters in so few bytes. */
const JOINING = /[\r\u0e33\u0eb3]|\u200d|\p{M}|\p{Grapheme_Extend}|\p{Emoji_Modifier}/u
const CACHED_CLUSTERS_MAX = 4096

/** SentencePiece's compiled normalizer: a double-array trie over UTF-8, whose values point into a list of strings. */
export class Charsmap {
  readonly #trie: Uint32Array
  readonly #replacements: Uint8Array
  readonly #recent = new Map<string, string>()
  readonly #clusters = new Intl.Segmenter('und')

  constructor(compiled: Uint8Array) {
    const trieEnd = 4 + new DataView(compiled.buffer, compiled.byteOffset).getUint32(0, true)
    this.#trie = new Uint32Array(Uint8Array.from(compiled.subarray(4, trieEnd)).buffer)
    this.#replacements = Uint8Array.from(compiled.subarray(trieEnd))
  }

  normalize(text: string): string {
    if (PRINTABLE_ASCII.test(text)) return text
    const clusters = JOINING.test(text)
      ? Array.from(this.#clusters.segment(text), ({ segment }) => segment)
      : text
    let normal = ''
    for (const cluster of clusters) normal += this.#recent.get(cluster) ?? this.#learn(cluster)
    return normal
  }

  #learn(cluster: string): string {
    const encoder = new TextEncoder()
    const bytes = encoder.encode(cluster)
    const normal =
      (bytes.length < WHOLE_CLUSTER_BYTES ? this.#replacementOf(bytes) : undefined) ??
      Array.from(cluster, (character) => this.#replacementOf(encoder.encode(character)) ?? character).join('')
    if (this.#recent.size === CACHED_CLUSTERS_MAX) this.#recent.clear()
    this.#recent.set(cluster, normal)
    return normal
  }

  /** That of the shortest prefix which has one, as the reference takes it. */
  #replacementOf(bytes: Uint8Array): string | undefined {
    const trie = this.#trie
    const offsetOf = (unit: number): number => (unit >>> 10) << ((unit & 0x200) >>> 6)
    let node = offsetOf(trie[0])
    for (const byte of bytes) {
      const unit = trie[node ^ byte]
      if (byte === 0 || (unit & 0x800000ff) !== byte) return undefined
      node ^= byte ^ offsetOf(unit)
      if ((unit & 0x100) === 0) continue
      const start = trie[node] & 0x7fffffff
      return new TextDecoder().decode(
        this.#replacements.subarray(start, this.#replacements.indexOf(0, start)),
      )
    }
    return undefined
  }
}
