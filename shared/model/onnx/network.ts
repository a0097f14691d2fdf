import type * as Ort from 'onnxruntime-web'
import { messageOf, NearsideError } from '../../base/errors.ts'
import type { NetworkLoader } from '../loaded-model.ts'
import type { ModelManifest } from '../manifest.ts'
import type { ModelInput, Network, NetworkOutput } from '../network.ts'
import { readParts, totalBytes } from '../parts.ts'

/** ONNX Runtime, as Node or the Worker has set it up. */
export interface OnnxRuntime {
  ort: Pick<typeof Ort, 'InferenceSession' | 'Tensor'>
  /** The size of its WASM memory, where that can be seen. */
  memoryBytes?(): number
  options?: Ort.InferenceSession.SessionOptions
  /** A graph to run in place of the model's own. */
  graphPath?: string
}

const INPUTS: Record<string, (input: ModelInput, index: number) => number> = {
  input_ids: ({ ids }, index) => ids[index],
  attention_mask: () => 1,
  token_type_ids: ({ secondTextAt }, index) => (index < secondTextAt ? 0 : 1),
  position_ids: (_, index) => index,
}

const OUTPUTS = { embedder: ['last_hidden_state', 'token_embeddings'], 'cross-encoder': ['logits'] }

class OnnxNetwork implements Network {
  readonly #runtime: OnnxRuntime
  readonly #session: Ort.InferenceSession
  readonly #manifest: ModelManifest
  readonly #outputName: string
  #lastRun: Promise<unknown> = Promise.resolve()

  constructor(runtime: OnnxRuntime, session: Ort.InferenceSession, manifest: ModelManifest) {
    this.#runtime = runtime
    this.#session = session
    this.#manifest = manifest
    this.#outputName =
      session.outputNames.find((name) => OUTPUTS[manifest.task].includes(name)) ?? session.outputNames[0]
    const unknown = session.inputNames.find((name) => !Object.hasOwn(INPUTS, name))
    if (unknown) {
      throw new NearsideError(
        'unsupported_model',
        `The ONNX graph of ${manifest.name} wants the input ${unknown}; Nearside supplies ${Object.keys(INPUTS).join(', ')}.`,
      )
    }
  }

  get bytes(): number {
    const { graph, weights } = this.#manifest.files
    return this.#runtime.memoryBytes?.() ?? totalBytes([...graph, ...weights])
  }

  /** A session's runs must not overlap: each keeps its arguments on the one WASM stack across an `await`. */
  run<Result>(input: ModelInput, read: (output: NetworkOutput) => Result): Promise<Result> {
    const result = this.#lastRun.then(() => this.#infer(input)).then(read)
    this.#lastRun = result.catch(() => {})
    return result
  }

  async #infer(input: ModelInput): Promise<NetworkOutput> {
    const { length } = input.ids
    const feeds = this.#session.inputNames.map((name) => {
      const values = BigInt64Array.from({ length }, (_, index) => BigInt(INPUTS[name](input, index)))
      return [name, new this.#runtime.ort.Tensor('int64', values, [1, length])]
    })
    const outputs = await this.#session.run(Object.fromEntries(feeds), [this.#outputName])
    const { data, dims } = outputs[this.#outputName]
    const width = this.#manifest.head[0]?.inputs ?? this.#manifest.dimension
    if (!(data instanceof Float32Array) || dims.at(-1) !== width) {
      throw new NearsideError(
        'unsupported_model',
        `The ONNX output ${this.#outputName} of ${this.#manifest.name} is not float32 rows of ${width}.`,
      )
    }
    return { values: data, rows: data.length / width, width, stride: width }
  }
}

export function onnxLoader(runtime: OnnxRuntime): NetworkLoader {
  return async (manifest, source) => {
    const graph = runtime.graphPath ?? (await readParts(source, manifest.files.graph))
    const session = await runtime.ort.InferenceSession.create(graph as Uint8Array, {
      logSeverityLevel: 3,
      ...runtime.options,
    }).catch((cause) => {
      throw new NearsideError(
        'unsupported_model',
        `onnxruntime cannot load ${manifest.name}: ${messageOf(cause)}`,
        { cause },
      )
    })
    return new OnnxNetwork(runtime, session, manifest)
  }
}
