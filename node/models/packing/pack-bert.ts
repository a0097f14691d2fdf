/** Quantizes a BERT's float weights into the image that `layout.ts` describes. */
import { NearsideError } from '../../../shared/base/errors.ts'
import { BertEncoder } from '../../../shared/model/bert/encoder.ts'
import {
  type BertLayout,
  type LinearLayout,
  layOutBert,
  STRIP_OUTPUTS,
  stripBytes,
} from '../../../shared/model/bert/layout.ts'
import type { BertShape } from '../../../shared/model/manifest.ts'
import type { ModelInput } from '../../../shared/model/network.ts'
import { CompensatedRounding, INT8_MAX } from './rounding.ts'
import type { Safetensors } from './safetensors.ts'

const INT16_MAX = 32767

/** One output of a linear layer. */
interface Neuron {
  weights: Float32Array
  bias: number
}

/** Inputs that each linear layer was seen to get, by its offset. */
type Samples = Map<number, Float32Array[]>

const SILENT: Neuron = { weights: new Float32Array(0), bias: 0 }

function scaleFor(values: Float32Array, limit: number): number {
  let largest = 0
  for (let i = 0; i < values.length; i++) largest = Math.max(largest, Math.abs(values[i]))
  return Math.fround(largest / limit) || 1
}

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
  readonly #tensors: Safetensors
  readonly #shape: BertShape
  readonly #layout: BertLayout
  readonly #prefix: string

  constructor(tensors: Safetensors, shape: BertShape) {
    this.#tensors = tensors
    this.#shape = shape
    this.#layout = layOutBert(shape)
    this.#prefix = tensors.has('bert.embeddings.word_embeddings.weight') ? 'bert.' : ''
    this.image = new ArrayBuffer(this.#layout.bytes)
  }

  packEmbeddings(): void {
    const { width, vocabularySize, positions } = this.#shape
    const layout = this.#layout
    this.#packTable('word', vocabularySize, layout.words, Int8Array, INT8_MAX)
    this.#packTable('position', positions, layout.positions, Int16Array, INT16_MAX)
    const segments = this.#rows('embeddings.token_type_embeddings.weight', undefined, width)
    this.#packTwoRows(layout.segments, segments[0], segments[1] ?? segments[0])
    this.#packNorm('embeddings', layout.embeddingNorm)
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

  #rows(name: string, rows: number | undefined, width: number): Float32Array[] {
    const values = this.#tensors.read(this.#prefix + name, [rows, width])
    return Array.from({ length: values.length / width }, (_, row) =>
      values.subarray(row * width, (row + 1) * width),
    )
  }

  #neurons(name: string, outputs: number, inputs: number): Neuron[] {
    const biases = this.#tensors.read(`${this.#prefix}${name}.bias`, [outputs])
    return this.#rows(`${name}.weight`, outputs, inputs).map((weights, row) => ({
      weights,
      bias: biases[row],
    }))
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

  #packTable(
    kind: string,
    count: number,
    table: BertLayout['words'],
    Codes: Int8ArrayConstructor | Int16ArrayConstructor,
    limit: number,
  ): void {
    const name = `embeddings.${kind}_embeddings.weight`
    // Positions past the model's window are never read, so the file may hold more rows than are kept.
    const rows = this.#rows(name, kind === 'word' ? count : undefined, this.#shape.width).slice(0, count)
    if (rows.length < count) {
      throw new NearsideError(
        'unsupported_model',
        `${name} has ${rows.length} rows, where config.json implies ${count}.`,
      )
    }
    const floats = new Float32Array(this.image)
    for (const [index, values] of rows.entries()) {
      const offset = table.offset + index * table.rowBytes
      const scale = scaleFor(values, limit)
      const codes = new Codes(this.image, offset + 4, values.length)
      floats[offset / 4] = scale
      for (let i = 0; i < values.length; i++) codes[i] = Math.round(values[i] / scale)
    }
  }

  #packNorm(owner: string, offset: number): void {
    const name = `${this.#prefix}${owner}.LayerNorm`
    // Checkpoints converted from TensorFlow keep its names.
    const [gain, bias] = this.#tensors.has(`${name}.gamma`) ? ['gamma', 'beta'] : ['weight', 'bias']
    const read = (part: string): Float32Array => this.#tensors.read(`${name}.${part}`, [this.#shape.width])
    this.#packTwoRows(offset, read(gain), read(bias))
  }

  #packTwoRows(offset: number, first: Float32Array, second: Float32Array): void {
    const floats = new Float32Array(this.image, offset)
    floats.set(first)
    floats.set(second, this.#layout.width)
  }
}

/** Packs twice: rounding to nearest, and then, having seen that model run on `examples`, with compensation. */
export async function packBert(
  tensors: Safetensors,
  shape: BertShape,
  kernel: WebAssembly.Module,
  examples: readonly ModelInput[],
): Promise<Uint8Array> {
  const samples: Samples = new Map()
  const packer = new BertPacker(tensors, shape)
  packer.packEmbeddings()
  packer.packLayers(samples)

  const encoder = new BertEncoder(kernel, shape, false)
  encoder.weights.set(new Uint8Array(packer.image))
  encoder.onLinearInput = ({ offset }, row) =>
    samples.set(offset, [...(samples.get(offset) ?? []), row.slice()])
  for (const example of examples) await encoder.run(example, () => {})
  packer.packLayers(samples)
  return new Uint8Array(packer.image)
}
