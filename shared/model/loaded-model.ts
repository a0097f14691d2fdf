import type { ModelManifest } from './manifest.ts'
import type { Embedding, ModelIdentity, PairScore } from './model.ts'
import type { ModelInput, Network } from './network.ts'
import { type PartSource, readParts } from './parts.ts'
import { applyHead, pool, toUnitLength } from './pooling.ts'
import { ModelTokenizer } from './tokenizer/model-tokenizer.ts'

export type NetworkLoader = (manifest: ModelManifest, source: PartSource) => Promise<Network>

export function identityOf({ name, fingerprint, pooling, dimension }: ModelManifest): ModelIdentity {
  return { name, fingerprint, pooling, dimension }
}

/** A model in this thread's memory. Everything but the network is the same under both runtimes. */
export class LoadedModel {
  readonly tokenizer: ModelTokenizer
  readonly #manifest: ModelManifest
  readonly #network: Network
  readonly #head: Float32Array

  static async load(
    manifest: ModelManifest,
    source: PartSource,
    loadNetwork: NetworkLoader,
  ): Promise<LoadedModel> {
    const tokenizer = await ModelTokenizer.load(manifest, source)
    const head = new Float32Array((await readParts(source, manifest.files.head)).buffer)
    return new LoadedModel(manifest, tokenizer, await loadNetwork(manifest, source), head)
  }

  private constructor(
    manifest: ModelManifest,
    tokenizer: ModelTokenizer,
    network: Network,
    head: Float32Array,
  ) {
    this.#manifest = manifest
    this.tokenizer = tokenizer
    this.#network = network
    this.#head = head
  }

  get bytes(): number {
    return this.#network.bytes + this.tokenizer.bytes + this.#head.byteLength
  }

  /** The input with all that a run of it would have to wait for. */
  async ready(input: ModelInput): Promise<ModelInput> {
    return { ...input, rows: await this.#network.fetchRows?.(input.ids) }
  }

  async embed(input: ModelInput): Promise<Embedding> {
    return {
      vector: toUnitLength(await this.#run(input)),
      tokens: input.ids.length,
      truncated: input.truncated,
    }
  }

  async score(input: ModelInput): Promise<PairScore> {
    const [score] = await this.#run(input)
    return { score, tokens: input.ids.length, truncated: input.truncated }
  }

  async #run(input: ModelInput): Promise<Float32Array> {
    const pooled = await this.#network.run(input, (output) => pool(output, this.#manifest.pooling))
    return applyHead(pooled, this.#manifest.head, this.#head)
  }
}
