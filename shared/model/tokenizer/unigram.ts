// The stored form of a SentencePiece tokenizer:
//
//   tokens u32 | unknown id u32 | charsmap bytes u32 | a score f32 for each token | charsmap | the tokens, a line each
import { concatBytes } from '../../base/bytes.ts'
import { Charsmap } from './charsmap.ts'
import { pieceEnd, type TokenEncoder } from './token-encoder.ts'
import { EMPTY_HASH, extendHash, Vocabulary } from './vocabulary.ts'

const HEADER_BYTES = 12
const WORD_START = '▁'
const WORD = /[^\p{White_Space}▁]+/gu
/** SentencePiece's own limit, in UTF-16 units of the widest characters. */
const TOKEN_UNITS_MAX = 32
const UNKNOWN_PENALTY = 10

export function packUnigram(
  tokens: readonly string[],
  scores: Float32Array,
  unknownId: number,
  charsmap: Uint8Array,
): Uint8Array {
  const header = Uint32Array.of(tokens.length, unknownId, charsmap.length)
  const lines = new TextEncoder().encode(`${tokens.join('\n')}\n`)
  return concatBytes([new Uint8Array(header.buffer), new Uint8Array(scores.buffer), charsmap, lines])
}

/** XLM-R's normalizer, word splitter and Unigram model, in a tenth of the memory that the general tokenizer takes. */
export class Unigram implements TokenEncoder {
  readonly bytes: number
  readonly #vocabulary: Vocabulary
  readonly #scores: Float32Array
  readonly #charsmap: Charsmap
  readonly #unknownId: number
  readonly #unknownScore: number

  constructor(file: Uint8Array<ArrayBuffer>) {
    const [size, unknownId, charsmapBytes] = new Uint32Array(file.buffer, 0, 3)
    const charsmapAt = HEADER_BYTES + 4 * size
    const lines = new TextDecoder('utf-8', { fatal: false, ignoreBOM: true }).decode(
      file.subarray(charsmapAt + charsmapBytes),
    )
    this.#scores = new Float32Array(file.buffer.slice(HEADER_BYTES, charsmapAt))
    this.#charsmap = new Charsmap(file.subarray(charsmapAt, charsmapAt + charsmapBytes))
    this.#vocabulary = new Vocabulary(lines, size)
    this.#unknownId = unknownId
    this.#unknownScore = this.#scores.reduce((least, score) => Math.min(least, score)) - UNKNOWN_PENALTY
    this.bytes = this.#vocabulary.bytes + this.#scores.byteLength + charsmapBytes
  }

  encode(text: string, limit: number): number[] {
    const ids: number[] = []
    for (let start = 0, end = 0; start < text.length && ids.length < limit; start = end) {
      end = pieceEnd(text, start)
      const normal = this.#charsmap.normalize(text.slice(start, end).toWellFormed())
      for (const [word] of normal.matchAll(WORD)) {
        if (ids.push(...this.#split(WORD_START + word)) >= limit) break
      }
    }
    return ids.slice(0, limit)
  }

  /** The likeliest way to cut a word into tokens, by Viterbi. */
  #split(word: string): number[] {
    const units = new Uint16Array(word.length).map((_, at) => word.charCodeAt(at))
    // For each place: the best score of any cut that ends there, and the last token of that cut.
    const best = Array<number>(units.length + 1)
      .fill(Number.NEGATIVE_INFINITY)
      .with(0, 0)
    const lastIds: number[] = []
    const lastStarts: number[] = []
    const offer = (start: number, end: number, id: number, score: number): void => {
      if (best[start] + score <= best[end]) return
      best[end] = best[start] + score
      lastIds[end] = id
      lastStarts[end] = start
    }
    for (let start = 0, next = 0; start < units.length; start = next) {
      next = start + ((units[start] & 0xfc00) === 0xd800 ? 2 : 1)
      let isKnown = false
      for (
        let end = start + 1, hash = EMPTY_HASH;
        end <= Math.min(units.length, start + TOKEN_UNITS_MAX);
        end++
      ) {
        hash = extendHash(hash, units[end - 1])
        const id = this.#vocabulary.find(hash, '', units, start, end)
        if (id >= 0) offer(start, end, id, this.#scores[id])
        isKnown ||= id >= 0 && end === next
      }
      if (!isKnown) offer(start, next, this.#unknownId, this.#unknownScore)
    }
    const ids: number[] = []
    for (let end = units.length; end > 0; end = lastStarts[end]) {
      // A run of unknown characters is one token.
      if (lastIds[end] !== this.#unknownId || ids.at(-1) !== this.#unknownId) ids.push(lastIds[end])
    }
    return ids.reverse()
  }
}
