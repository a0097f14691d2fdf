import type { TokenEncoder } from './token-encoder.ts'
import { EMPTY_HASH, extendHash, Vocabulary } from './vocabulary.ts'

/** The stored form of a BERT tokenizer. */
export interface WordPieceSettings {
  lowercase: boolean
  stripAccents: boolean
  /** Whether each Chinese character is a word. */
  splitIdeographs: boolean
  /** What marks a piece that continues a word: `##`. */
  continuation: string
  /** A longer word is unknown. */
  wordCharactersMax: number
  unknownId: number
  size: number
  /** The tokens in the order of their ids, each ended by a line break. */
  lines: string
}

const DROPPED = /[\p{Cc}\p{Cf}\p{Co}\p{Cs}\uFFFD]/u
const SPACE = /[\t\n\r\p{Z}]/u
const PUNCTUATION = /[\p{P}!-/:-@[-`{-~]/u
const IDEOGRAPH =
  /[\u3400-\u4DBF\u4E00-\u9FFF\uF900-\uFAFF\u{20000}-\u{2A6DF}\u{2A700}-\u{2B81F}\u{2B920}-\u{2CEAF}\u{2F800}-\u{2FA1F}]/u
const ACCENTS = /\p{Mn}/gu

const WORD_BREAK = 32
const CACHED_CHARACTERS_MAX = 4096

/** BERT's normalizer, word splitter and greedy WordPiece, in one pass that stops at the limit. */
export class WordPiece implements TokenEncoder {
  readonly bytes: number
  readonly #settings: WordPieceSettings
  readonly #vocabulary: Vocabulary
  readonly #continuationHash: number
  readonly #ascii: string[]
  readonly #recent = new Map<number, string>()
  readonly #word: Uint16Array
  readonly #hashes: Int32Array

  constructor(settings: WordPieceSettings) {
    this.#settings = settings
    this.#vocabulary = new Vocabulary(settings.lines, settings.size)
    this.#continuationHash = settings.continuation
      .split('')
      .reduce((hash, unit) => extendHash(hash, unit.charCodeAt(0)), EMPTY_HASH)
    this.#ascii = Array.from({ length: 128 }, (_, code) => this.#normalize(code))
    this.#word = new Uint16Array(settings.wordCharactersMax * 2)
    this.#hashes = new Int32Array(this.#word.length + 1)
    this.bytes = this.#vocabulary.bytes
  }

  encode(text: string, limit: number): number[] {
    const ids: number[] = []
    let units = 0
    let characters = 0
    for (let at = 0; at < text.length && ids.length < limit; ) {
      const code = text.codePointAt(at) as number
      at += code > 0xffff ? 2 : 1
      const normal = code < 128 ? this.#ascii[code] : this.#normalizeCached(code)
      for (let i = 0; i < normal.length; i++) {
        const unit = normal.charCodeAt(i)
        if (unit === WORD_BREAK) {
          this.#splitWord(units, characters, ids)
          units = characters = 0
        } else {
          if (units < this.#word.length) this.#word[units++] = unit
          if ((unit & 0xfc00) !== 0xdc00) characters++
        }
      }
    }
    this.#splitWord(units, characters, ids)
    if (ids.length > limit) ids.length = limit
    return ids
  }

  /** What a character becomes, with a space wherever it ends a word. */
  #normalize(code: number): string {
    const { lowercase, stripAccents, splitIdeographs } = this.#settings
    const character = String.fromCodePoint(code)
    if (SPACE.test(character)) return ' '
    if (DROPPED.test(character)) return ''
    const bare = stripAccents ? character.normalize('NFD').replace(ACCENTS, '') : character
    const normal = lowercase ? bare.toLowerCase() : bare
    if (splitIdeographs && IDEOGRAPH.test(character)) return ` ${normal} `
    return Array.from(normal, (part) => (PUNCTUATION.test(part) ? ` ${part} ` : part)).join('')
  }

  #normalizeCached(code: number): string {
    let normal = this.#recent.get(code)
    if (normal === undefined) {
      if (this.#recent.size === CACHED_CHARACTERS_MAX) this.#recent.clear()
      normal = this.#normalize(code)
      this.#recent.set(code, normal)
    }
    return normal
  }

  /** Takes the longest known piece again and again. A word with any part unknown is unknown as a whole. */
  #splitWord(units: number, characters: number, ids: number[]): void {
    const { continuation, unknownId, wordCharactersMax } = this.#settings
    if (characters > wordCharactersMax) {
      ids.push(unknownId)
      return
    }
    const countBefore = ids.length
    const word = this.#word
    const hashes = this.#hashes
    for (let start = 0; start < units; ) {
      const prefix = start === 0 ? '' : continuation
      hashes[start] = start === 0 ? EMPTY_HASH : this.#continuationHash
      for (let at = start; at < units; at++) hashes[at + 1] = extendHash(hashes[at], word[at])
      let end = units + 1
      let id = -1
      while (id < 0 && --end > start) id = this.#vocabulary.find(hashes[end], prefix, word, start, end)
      if (id < 0) {
        ids.length = countBefore
        ids.push(unknownId)
        return
      }
      ids.push(id)
      start = end
    }
  }
}
