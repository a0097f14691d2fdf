import type { Embedding, ModelIdentity, TextKind, TokenCounter } from '../../../shared/model/model.ts'
import type { ModelInput } from '../../../shared/model/network.ts'

/** The Worker's static assets binding. */
export interface ModelAssets {
  fetch(url: string): Promise<Response>
}

/** An embedder inside the Worker. Tokenizing is apart, and cheap, so that admission can price a request first. */
export interface EdgeModel {
  readonly identity: ModelIdentity
  /** Memory held: weights, working space and vocabulary. */
  readonly bytes: number
  readonly tokenizer: TokenCounter
  tokenize(text: string, kind: TextKind): ModelInput
  /** Reads what the input needs from the assets, so that `embed` waits for no I/O while it has the processor. */
  ready(input: ModelInput): Promise<ModelInput>
  embed(input: ModelInput): Promise<Embedding>
}

/** What `tuned.ts` and `onnx.ts` export as `loadModel`. Throws `model_missing` if the assets lack the model. */
export type LoadModel = (assets: ModelAssets, fingerprint: string) => Promise<EdgeModel>
