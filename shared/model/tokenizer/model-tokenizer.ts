import type { ModelManifest } from '../manifest.ts'
import type { TextKind, TokenCounter } from '../model.ts'
import type { ModelInput } from '../network.ts'
import { type PartSource, readParts } from '../parts.ts'
import { loadGeneralEncoder } from './general.ts'
import type { TokenEncoder } from './token-encoder.ts'
import { Unigram } from './unigram.ts'
import { WordPiece } from './wordpiece.ts'

/** Turns texts into a model's inputs: prefixed, framed by special tokens and cut to the window. */
export class ModelTokenizer implements TokenCounter {
  readonly #manifest: ModelManifest
  readonly #encoder: TokenEncoder

  static async load(manifest: ModelManifest, source: PartSource): Promise<ModelTokenizer> {
    const file = await readParts(source, manifest.files.tokenizer)
    if (manifest.tokenizer.kind === 'unigram') return new ModelTokenizer(manifest, new Unigram(file))
    const settings = JSON.parse(new TextDecoder().decode(file))
    const isWordPiece = manifest.tokenizer.kind === 'wordpiece'
    return new ModelTokenizer(
      manifest,
      isWordPiece ? new WordPiece(settings) : await loadGeneralEncoder(settings, file.length),
    )
  }

  constructor(manifest: ModelManifest, encoder: TokenEncoder) {
    this.#manifest = manifest
    this.#encoder = encoder
  }

  get bytes(): number {
    return this.#encoder.bytes
  }

  /** The most tokens of text that fit beside the special tokens and either prefix. */
  get textTokensMax(): number {
    const overhead = Math.max(this.single('', 'query').ids.length, this.single('', 'passage').ids.length)
    return this.#manifest.tokensMax - overhead
  }

  count(text: string): number {
    return this.#encode(text, Number.POSITIVE_INFINITY).length
  }

  single(text: string, kind: TextKind): ModelInput {
    const { tokenizer, prefixes, tokensMax } = this.#manifest
    const room = tokensMax - tokenizer.start.length - tokenizer.end.length
    const body = this.#encode(prefixes[kind] + text, room + 1)
    const ids = Int32Array.from([...tokenizer.start, ...body.slice(0, room), ...tokenizer.end])
    return { ids, secondTextAt: ids.length, truncated: body.length > room }
  }

  /** Cuts the longer text first, as sentence-transformers does. */
  pair(firstText: string, secondText: string): ModelInput {
    const { start, between, end, segmented } = this.#manifest.tokenizer
    const room = this.#manifest.tokensMax - start.length - between.length - end.length
    const first = this.#encode(firstText, room + 1)
    const second = this.#encode(secondText, room + 1)
    // The longer text gets the odd token. If each overflows alone, only a whole count tells which that is.
    const bothOverflow = first.length > room && second.length > room
    const firstIsLonger = bothOverflow ? this.#isLonger(firstText, secondText) : first.length > second.length
    const half = firstIsLonger ? Math.ceil(room / 2) : Math.floor(room / 2)
    const firstKept = Math.min(first.length, Math.max(half, room - second.length))
    const opening = [...start, ...first.slice(0, firstKept), ...between]
    const ids = Int32Array.from([...opening, ...second.slice(0, room - firstKept), ...end])
    return {
      ids,
      secondTextAt: segmented ? opening.length : ids.length,
      truncated: first.length + second.length > room,
    }
  }

  #isLonger(text: string, other: string): boolean {
    const tokens = this.count(text)
    return this.#encode(other, tokens).length < tokens
  }

  #encode(text: string, limit: number): number[] {
    return this.#encoder.encode(this.#manifest.tokenizer.lowercase ? text.toLowerCase() : text, limit)
  }
}
