/** A BERT's forward pass as an ONNX graph, in ONNX Runtime's fused operators. */
import { type BertTensors, INT8_MAX, rowsOf, scaleFor } from '../packing/bert-tensors.ts'
import { inFloats, type MatrixProduct } from './matrix-products.ts'
import { FLOAT, OnnxGraph } from './onnx-writer.ts'

export const GRAPH_FILE = 'model.onnx'
/** The token table has a file of its own, so that it is mapped: processes share it, and read only the rows in use. */
const TABLE_FILE = 'tokens.bin'

export interface GraphOptions {
  product: MatrixProduct
  /** Whether only the [CLS] token's state is read, so that the last layer can skip the others. */
  firstRowOnly: boolean
}

const joined = (...parts: Float32Array[]): Float32Array =>
  Float32Array.from(parts.flatMap((part) => [...part]))

class BertGraph {
  readonly graph = new OnnxGraph()
  readonly #bert: BertTensors
  readonly #options: GraphOptions

  constructor(bert: BertTensors, options: GraphOptions) {
    this.#bert = bert
    this.#options = options
  }

  /** The table is rounded as the edge's is. */
  embed(table: Int8Array): string {
    const { graph } = this
    const { width, vocabularySize, positions } = this.#bert.shape
    const scales = Float32Array.from(rowsOf(this.#bert.words(), width), (row, id) => {
      const scale = scaleFor(row, INT8_MAX)
      for (let at = 0; at < width; at++) table[id * width + at] = Math.round(row[at] / scale)
      return scale
    })
    const rowsAt = (ids: string, rows: string): string => graph.apply('Gather', [rows, ids])[0]
    const ids = graph.input('input_ids')
    const codes = graph.apply(
      'Cast',
      [rowsAt(ids, graph.constant(table, [vocabularySize, width], TABLE_FILE))],
      { to: FLOAT },
    )
    const [words] = graph.apply('Mul', [...codes, rowsAt(ids, graph.constant(scales, [vocabularySize, 1]))])
    const [places] = graph.apply('Add', [
      rowsAt(graph.input('position_ids'), graph.constant(this.#bert.positions(), [positions, width])),
      rowsAt(graph.input('token_type_ids'), graph.constant(joined(...this.#bert.segments()), [2, width])),
    ])
    return this.#addAndNormalize('embeddings', words, places)
  }

  layer(index: number, hidden: string): string {
    const { graph } = this
    const { width, innerWidth, layers } = this.#bert.shape
    const { product, firstRowOnly } = this.#options
    const name = `encoder.layer.${index}`
    const [from, to, axis] =
      firstRowOnly && index === layers - 1
        ? [0n, 1n, 1n].map((value) => graph.constant(BigInt64Array.of(value)))
        : []
    const kept = axis ? graph.apply('Slice', [hidden, from, to, axis])[0] : hidden
    const mixed = this.#linear(
      product,
      `${name}.attention.output.dense`,
      this.#attend(name, kept, hidden),
      width,
      width,
    )
    const attended = this.#addAndNormalize(`${name}.attention.output`, mixed[0], kept, mixed[1])
    const [inner] = graph.apply(
      'com.microsoft.BiasGelu',
      this.#linear(product, `${name}.intermediate.dense`, attended, innerWidth, width),
    )
    // A few of these activations are huge, and would cost the others their precision.
    const narrowed = this.#linear(inFloats, `${name}.output.dense`, inner, width, innerWidth)
    return this.#addAndNormalize(`${name}.output`, narrowed[0], attended, narrowed[1])
  }

  #attend(layer: string, asking: string, hidden: string): string {
    const { graph } = this
    const { width, heads } = this.#bert.shape
    const parts = ['query', 'key', 'value'].map((kind) =>
      this.#bert.linear(`${layer}.attention.self.${kind}`, width, width),
    )
    const projected = parts.map(({ weights }, at) =>
      this.#options.product(graph, at === 0 ? asking : hidden, { weights, inputs: width, outputs: width }),
    )
    const biases = graph.constant(joined(...parts.map((part) => part.biases)))
    return graph.apply('com.microsoft.MultiHeadAttention', [...projected, biases], { num_heads: heads })[0]
  }

  /** The product and the biases, which the next operator adds. */
  #linear(
    product: MatrixProduct,
    name: string,
    input: string,
    outputs: number,
    inputs: number,
  ): [string, string] {
    const { weights, biases } = this.#bert.linear(name, outputs, inputs)
    return [product(this.graph, input, { weights, inputs, outputs }), this.graph.constant(biases)]
  }

  #addAndNormalize(owner: string, input: string, residual: string, ...biases: string[]): string {
    const { graph } = this
    const operands = [
      input,
      residual,
      ...this.#bert.norm(owner).map((values) => graph.constant(values)),
      ...biases,
    ]
    return graph.apply('com.microsoft.SkipLayerNormalization', operands, {
      epsilon: { float: this.#bert.shape.epsilon },
    })[0]
  }
}

/** The graph's files, by name. */
export function bertGraph(bert: BertTensors, options: GraphOptions): Record<string, Uint8Array> {
  const { layers, width, vocabularySize } = bert.shape
  const builder = new BertGraph(bert, options)
  const table = new Int8Array(vocabularySize * width)
  let hidden = builder.embed(table)
  for (let index = 0; index < layers; index++) hidden = builder.layer(index, hidden)
  return { [GRAPH_FILE]: builder.graph.finish(hidden, width), [TABLE_FILE]: new Uint8Array(table.buffer) }
}
