/** What the tiers ask of a model, whichever runtime, thread or server computes it. */

export type RuntimeName = 'tuned' | 'onnx'

export type TextKind = 'query' | 'passage'

/** Vectors may meet only when their models' fingerprints are equal. */
export interface ModelIdentity {
  /** The hub name or folder that the model was chosen by. */
  name: string
  /** Lower-case hex. Covers the source weights, tokenizer, pooling and prefixes, but not the runtime. */
  fingerprint: string
  pooling: 'mean' | 'cls'
  dimension: number
}

export interface TokenCounter {
  /** Model tokens in `text`, without special tokens or prefixes. */
  count(text: string): number
}

export interface Embedding {
  /** Unit length. */
  vector: Float32Array
  /** Tokens that the model read, special ones and the prefix included. */
  tokens: number
  /** Whether the text was cut to the model's window. */
  truncated: boolean
}

export interface Embedder {
  readonly identity: ModelIdentity
  readonly tokenizer: TokenCounter
  /** The most tokens of text, as `tokenizer` counts them, that are embedded without a cut. */
  readonly textTokensMax: number
  /** How many calls can make progress at once. Callers that schedule work keep this many in flight. */
  readonly concurrency: number
  embed(texts: readonly string[], kind: TextKind, signal?: AbortSignal): Promise<Embedding[]>
}

export interface PairScore {
  /** The cross-encoder's logit: higher is more relevant. */
  score: number
  tokens: number
  truncated: boolean
}

export interface CrossEncoder {
  readonly name: string
  readonly tokenizer: TokenCounter
  /** The most tokens in a pair, special ones included. */
  readonly pairTokensMax: number
  readonly concurrency: number
  score(query: string, passages: readonly string[], signal?: AbortSignal): Promise<PairScore[]>
}
