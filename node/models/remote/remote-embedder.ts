import { z } from 'zod'
import { NearsideError } from '../../../shared/base/errors.ts'
import type { Embedder, Embedding, RuntimeName, TextKind } from '../../../shared/model/model.ts'
import { dot, toUnitLength } from '../../../shared/model/pooling.ts'
import { type RemoteModelSettings, RemoteServer } from './remote-server.ts'

/** The edge's own model, against which the server is checked. */
export interface PrefixedEmbedder extends Embedder {
  readonly prefixes: Record<TextKind, string>
  readonly runtime: RuntimeName
}

/**
 * Just below what each runtime's rounding costs against float32: 0.999 and 0.989 on these probes. No looser,
 * since e5's vectors all lie close together, and a doubled prefix still leaves it at 0.99.
 */
const PROBE_COSINE_MIN: Record<RuntimeName, number> = { tuned: 0.995, onnx: 0.97 }
const ATTEMPTS = 3

const PROBES = [
  'How do I reset my password?',
  'The committee postponed its vote on the harbour budget until 14 March.',
  'Crème brûlée needs CREAM, egg yolks and sugar; bake it at 150 °C.',
]

const replySchema = z
  .object({ data: z.array(z.object({ index: z.int(), embedding: z.array(z.number()) })) })
  .transform(({ data }) => data)

class RemoteEmbedder implements Embedder {
  readonly identity: Embedder['identity']
  readonly tokenizer: Embedder['tokenizer']
  readonly textTokensMax: number
  readonly concurrency: number
  readonly #server: RemoteServer
  readonly #local: PrefixedEmbedder
  /** The special tokens and the prefix. */
  readonly #overhead: Record<TextKind, number>

  constructor(server: RemoteServer, local: PrefixedEmbedder, overhead: Record<TextKind, number>) {
    this.identity = local.identity
    this.tokenizer = local.tokenizer
    this.textTokensMax = local.textTokensMax
    this.concurrency = server.concurrency
    this.#server = server
    this.#local = local
    this.#overhead = overhead
  }

  async embed(texts: readonly string[], kind: TextKind, signal?: AbortSignal): Promise<Embedding[]> {
    const items = texts.map((text) => {
      const count = this.tokenizer.count(text)
      // Servers refuse an empty text, and refuse or cut a long one by their own rules. Those few are embedded here.
      return { text, tokens: count + this.#overhead[kind], remote: count > 0 && count <= this.textTokensMax }
    })
    const [there, here] = await Promise.all([
      this.#server.inBatches(
        items.filter((item) => item.remote),
        (batch) => this.#embedBatch(batch, kind, signal),
        signal,
      ),
      this.#local.embed(
        items.filter((item) => !item.remote).map((item) => item.text),
        kind,
        signal,
      ),
    ])
    let [thereAt, hereAt] = [0, 0]
    return items.map((item) => (item.remote ? there[thereAt++] : here[hereAt++]))
  }

  async #embedBatch(
    batch: { text: string; tokens: number }[],
    kind: TextKind,
    signal?: AbortSignal,
  ): Promise<Embedding[]> {
    const input = batch.map(({ text }) => this.#local.prefixes[kind] + text)
    const entries = await this.#server.post(
      { input, encoding_format: 'float' },
      replySchema,
      batch.length,
      signal,
    )
    const { name, dimension } = this.identity
    return entries.map(({ embedding, index }) => {
      if (embedding.length !== dimension) {
        throw new NearsideError(
          'model_mismatch',
          `The ${this.#server.label} gives ${embedding.length} dimensions for ${this.#server.model}, but the edge's model ${name} has ${dimension}.`,
        )
      }
      const vector = toUnitLength(Float32Array.from(embedding))
      if (!(dot(vector, vector) > 0.5))
        throw this.#server.failure('gave a vector that is zero or not finite.')
      return { vector, tokens: batch[index].tokens, truncated: false }
    })
  }
}

/** Fills the window, with a change of subject near the end that a server with a shorter window would miss. */
function longProbe({ tokenizer, textTokensMax }: Embedder): string {
  const fill = (sentence: string): string =>
    `${sentence} `.repeat(Math.floor(textTokensMax / 2 / tokenizer.count(sentence)))
  return fill(PROBES[1]) + fill(PROBES[2])
}

/** An embedder over an OpenAI-compatible server, once its vectors are seen to match those of `local`. */
export async function connectRemoteEmbedder(
  settings: RemoteModelSettings,
  local: PrefixedEmbedder,
): Promise<Embedder> {
  const server = new RemoteServer(settings, 'embeddings', local.identity.name, ATTEMPTS)
  const overheadOf = async (kind: TextKind): Promise<number> => (await local.embed([''], kind))[0].tokens
  const remote = new RemoteEmbedder(server, local, {
    query: await overheadOf('query'),
    passage: await overheadOf('passage'),
  })

  const cosineMin = PROBE_COSINE_MIN[local.runtime]
  const probes = { query: PROBES.slice(0, 1), passage: [...PROBES, longProbe(local)] }
  for (const kind of ['query', 'passage'] as const) {
    const [theirs, ours] = await Promise.all([
      remote.embed(probes[kind], kind),
      local.embed(probes[kind], kind),
    ])
    for (const [index, { vector, tokens }] of ours.entries()) {
      const cosine = dot(vector, theirs[index].vector)
      if (cosine >= cosineMin) continue
      const { name, pooling } = local.identity
      throw new NearsideError(
        'model_mismatch',
        `The ${server.label} does not match the edge's model: on a ${kind} of ${tokens} tokens, the cosine between its ${server.model} and ${name} is ${cosine.toFixed(3)}, under ${cosineMin}. Serve the same model, with ${pooling} pooling, its whole window and no prefix of the server's own.`,
      )
    }
  }
  return remote
}
