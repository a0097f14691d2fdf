/** Quantizes a BERT's float weights into the image that `layout.ts` describes. */

import { concatBytes } from '../../../shared/base/bytes.ts'
import { BertEncoder } from '../../../shared/model/bert/encoder.ts'
import {
  type BertLayout,
  type LinearLayout,
  layOutBert,
  STRIP_OUTPUTS,
  stripBytes,
} from '../../../shared/model/bert/layout.ts'
import { ROWS_PER_PAGE } from '../../../shared/model/bert/token-pages.ts'
import type { BertShape } from '../../../shared/model/manifest.ts'
import type { ModelInput } from '../../../shared/model/network.ts'
import { type BertTensors, INT8_MAX, rowsOf, scaleFor } from './bert-tensors.ts'
import { CompensatedRounding } from './rounding.ts'

const INT16_MAX = 32767

/** One output of a linear layer. */
interface Neuron {
  weights: Float32Array
  bias: number
}

/** Inputs that each linear layer was seen to get, by its offset. */
type Samples = Map<number, Float32Array[]>

const SILENT: Neuron = { weights: new Float32Array(0), bias: 0 }

/**
 * Output `c` of a strip's first four shares 16-bit words with output `c + 4`: the high byte is signed and the
 * low one is offset by 128. `../assembly/linear.ts` says why.
 */
export function packLinear(
  image: ArrayBuffer,
  layout: LinearLayout,
  neurons: readonly Neuron[],
  samples: readonly Float32Array[],
): void {
  const rounding = new CompensatedRounding(layout.inputs, samples)
  const bytes = new Int8Array(image)
  const floats = new Float32Array(image)
  for (let output = 0; output < layout.outputs; output++) {
    const { weights, bias } = neurons[output] ?? SILENT
    const strip = layout.offset + Math.floor(output / STRIP_OUTPUTS) * stripBytes(layout.inputs)
    const column = output % STRIP_OUTPUTS
    const [first, offset] = column < 4 ? [strip + column * 4 + 1, 0] : [strip + (column - 4) * 4, 128]
    const scale = scaleFor(weights, INT8_MAX)
    const codes = rounding.round(weights, scale)
    for (let input = 0; input < layout.inputs; input++) {
      bytes[first + (input >> 1) * 16 + (input & 1) * 2] = codes[input] + offset
    }
    const scales = (strip + layout.inputs * STRIP_OUTPUTS) / 4
    floats[scales + column] = scale
    floats[scales + STRIP_OUTPUTS + column] = bias
  }
}

class BertPacker {
  readonly image: ArrayBuffer
  readonly #bert: BertTensors
  readonly #shape: BertShape
  readonly #layout: BertLayout

  constructor(bert: BertTensors) {
    this.#bert = bert
    this.#shape = bert.shape
    this.#layout = layOutBert(bert.shape)
    this.image = new ArrayBuffer(this.#layout.bytes)
  }

  /** Returns the token table, which a paged model's image does not hold. */
  packEmbeddings(): Uint8Array {
    const { words, positions, segments, embeddingNorm } = this.#layout
    const image = new Uint8Array(this.image)
    const tokenTable = this.#table(this.#bert.words(), words.rowBytes, Int8Array, INT8_MAX)
    if (!this.#shape.paged) image.set(tokenTable, words.offset)
    image.set(
      this.#table(this.#bert.positions(), positions.rowBytes, Int16Array, INT16_MAX),
      positions.offset,
    )
    this.#packTwoRows(segments, ...this.#bert.segments())
    this.#packNorm('embeddings', embeddingNorm)
    return tokenTable
  }

  packLayers(samples: Samples): void {
    const { width, innerWidth } = this.#shape
    const pack = (layout: LinearLayout, neurons: Neuron[]): void =>
      packLinear(this.image, layout, neurons, samples.get(layout.offset) ?? [])
    for (const [index, layer] of this.#layout.layers.entries()) {
      const name = `encoder.layer.${index}`
      const heads = (kind: string): Neuron[] =>
        this.#padHeads(this.#neurons(`${name}.attention.self.${kind}`, width, width), SILENT)
      const mixers = this.#neurons(`${name}.attention.output.dense`, width, width)
      pack(layer.query, heads('query'))
      pack(layer.keyValue, [...heads('key'), ...heads('value')])
      pack(
        layer.attentionOutput,
        mixers.map(({ weights, bias }) => ({ weights: new Float32Array(this.#padHeads(weights, 0)), bias })),
      )
      pack(layer.expand, this.#neurons(`${name}.intermediate.dense`, innerWidth, width))
      pack(layer.contract, this.#neurons(`${name}.output.dense`, width, innerWidth))
      this.#packNorm(`${name}.attention.output`, layer.attentionNorm)
      this.#packNorm(`${name}.output`, layer.outputNorm)
    }
  }

  #neurons(name: string, outputs: number, inputs: number): Neuron[] {
    const { weights, biases } = this.#bert.linear(name, outputs, inputs)
    return rowsOf(weights, inputs).map((row, at) => ({ weights: row, bias: biases[at] }))
  }

  /** Spreads the heads' columns out to the padded head width. */
  #padHeads<Item>(items: ArrayLike<Item>, filler: Item): Item[] {
    const { headWidth, attentionWidth } = this.#layout
    const realWidth = this.#shape.width / this.#shape.heads
    const padded = new Array<Item>(attentionWidth).fill(filler)
    for (let i = 0; i < items.length; i++)
      padded[Math.floor(i / realWidth) * headWidth + (i % realWidth)] = items[i]
    return padded
  }

  #table(
    values: Float32Array,
    rowBytes: number,
    Codes: Int8ArrayConstructor | Int16ArrayConstructor,
    limit: number,
  ): Uint8Array {
    const rows = rowsOf(values, this.#shape.width)
    const floats = new Float32Array((rows.length * rowBytes) / 4)
    for (const [index, row] of rows.entries()) {
      const scale = scaleFor(row, limit)
      const codes = new Codes(floats.buffer, index * rowBytes + 4, row.length)
      floats[(index * rowBytes) / 4] = scale
      for (let i = 0; i < row.length; i++) codes[i] = Math.round(row[i] / scale)
    }
    return new Uint8Array(floats.buffer)
  }

  #packNorm(owner: string, offset: number): void {
    this.#packTwoRows(offset, ...this.#bert.norm(owner))
  }

  #packTwoRows(offset: number, first: Float32Array, second: Float32Array): void {
    const floats = new Float32Array(this.image, offset)
    floats.set(first)
    floats.set(second, this.#layout.width)
  }
}

/** Packs twice: rounding to nearest, and then, having seen that model run on `examples`, with compensation. */
export async function packBert(
  bert: BertTensors,
  kernel: WebAssembly.Module,
  examples: readonly ModelInput[],
): Promise<{ weights: Uint8Array; tokenPages: Uint8Array[] }> {
  const { shape } = bert
  const samples: Samples = new Map()
  const packer = new BertPacker(bert)
  const tokenTable = packer.packEmbeddings()
  const { rowBytes } = layOutBert(shape).words
  const rowsFrom = (id: number, count: number): Uint8Array =>
    tokenTable.subarray(id * rowBytes, (id + count) * rowBytes)
  packer.packLayers(samples)

  const encoder = new BertEncoder(kernel, shape, false)
  encoder.weights.set(new Uint8Array(packer.image))
  encoder.onLinearInput = ({ offset }, row) =>
    samples.set(offset, [...(samples.get(offset) ?? []), row.slice()])
  for (const example of examples) {
    const rows = shape.paged && concatBytes([...example.ids].map((id) => rowsFrom(id, 1)))
    await encoder.run({ ...example, rows }, () => {})
  }
  packer.packLayers(samples)
  const pageCount = shape.paged ? Math.ceil(shape.vocabularySize / ROWS_PER_PAGE) : 0
  const tokenPages = Array.from({ length: pageCount }, (_, page) =>
    rowsFrom(page * ROWS_PER_PAGE, ROWS_PER_PAGE),
  )
  return { weights: new Uint8Array(packer.image), tokenPages }
}
