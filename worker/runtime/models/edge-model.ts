import type { Embedding, ModelIdentity, TextKind } from '../../../shared/model/model.ts'

/** The Worker's static assets binding. */
export interface ModelAssets {
  fetch(url: string): Promise<Response>
}

export interface Tokenized {
  /** What the model will read, special tokens and the prefix included. */
  ids: Int32Array
  /** Whether the text was cut to the model's window. */
  truncated: boolean
}

/** An embedder inside the Worker. Tokenizing is apart, and cheap, so that admission can price a request first. */
export interface EdgeModel {
  readonly identity: ModelIdentity
  /** Memory held: weights, working space and vocabulary. */
  readonly bytes: number
  tokenize(text: string, kind: TextKind): Tokenized
  embed(tokenized: Tokenized): Promise<Embedding>
}

/** What `tuned.ts` and `onnx.ts` export as `loadModel`. Throws `model_missing` if the assets lack the model. */
export type LoadModel = (assets: ModelAssets, fingerprint: string) => Promise<EdgeModel>
