import { assert } from '../../base/errors.ts'
import type { BertShape } from '../manifest.ts'
import type { ModelInput, Network, NetworkOutput } from '../network.ts'
import {
  activationLimit,
  type BertKernel,
  instantiateKernel,
  KERNEL_RESERVED_BYTES,
  panelsBytes,
} from './kernel.ts'
import {
  type BertLayout,
  type LayerLayout,
  type LinearLayout,
  layOutBert,
  Regions,
  roundUp,
} from './layout.ts'

/** Tokens go through the linear layers this many at a time, which keeps the working space small and in cache. */
const BLOCK_ROWS = 64

const WEIGHTS = KERNEL_RESERVED_BYTES

/** Panels for the keys, values, eight queries and four rows of weights; and eight scores for each key. */
function attentionBytes(rows: number, headWidth: number): number {
  return panelsBytes(rows + 8, headWidth) + panelsBytes(headWidth + 4, rows) + rows * 32
}

/** A BERT's forward pass over the WASM kernel. All its memory is taken at once and never grows. */
export class BertEncoder implements Network {
  readonly bytes: number
  /** The packed weights go here, before the first run. */
  readonly weights: Uint8Array<ArrayBuffer>

  /** For the packer, which rounds weights to suit their inputs. `row` is only lent. */
  onLinearInput: ((layer: LinearLayout, row: Float32Array) => void) | undefined

  readonly #shape: BertShape
  readonly #layout: BertLayout
  readonly #firstRowOnly: boolean
  readonly #kernel: BertKernel
  readonly #states: Float32Array
  readonly #hidden: number
  /** Each row holds a token's queries, keys and values. Attention overwrites the queries with its result. */
  readonly #projections: number
  readonly #projectionsStride: number
  readonly #inner: number
  readonly #panels: number
  readonly #attentionScratch: number

  /** With `firstRowOnly`, only the [CLS] token's state is read, and the last layer skips the others. */
  constructor(module: WebAssembly.Module, shape: BertShape, firstRowOnly: boolean) {
    const layout = layOutBert(shape)
    const rows = roundUp(shape.positions, 8)
    const regions = new Regions(WEIGHTS + layout.bytes)
    // The extra cache line keeps a column's rows from all falling into the same few cache sets.
    this.#projectionsStride = 3 * layout.attentionWidth * 4 + 64
    this.#hidden = regions.take(rows * layout.width * 4)
    this.#projections = regions.take(rows * this.#projectionsStride)
    this.#inner = regions.take(BLOCK_ROWS * layout.innerWidth * 4)
    this.#panels = regions.take(
      panelsBytes(BLOCK_ROWS, Math.max(layout.width, layout.attentionWidth, layout.innerWidth)),
    )
    this.#attentionScratch = regions.take(attentionBytes(rows, layout.headWidth))

    const { kernel, memory } = instantiateKernel(module, regions.end)
    this.#shape = shape
    this.#layout = layout
    this.#firstRowOnly = firstRowOnly
    this.#kernel = kernel
    this.#states = new Float32Array(memory, this.#hidden, rows * layout.width)
    this.weights = new Uint8Array(memory, WEIGHTS, layout.bytes)
    this.bytes = memory.byteLength
  }

  async run<Result>(input: ModelInput, read: (output: NetworkOutput) => Result): Promise<Result> {
    const { layers, width } = this.#layout
    const tokens = input.ids.length
    assert(tokens > 0 && tokens <= this.#shape.positions, 'the input fits the window')
    this.#embed(input)
    let rows = tokens
    for (const layer of layers) {
      if (this.#firstRowOnly && layer === layers.at(-1)) rows = 1
      this.#attend(layer, tokens, rows)
      for (let row = 0; row < rows; row += BLOCK_ROWS)
        this.#feedForward(layer, row, Math.min(BLOCK_ROWS, rows - row))
    }
    return read({ values: this.#states, rows, width: this.#shape.width, stride: width })
  }

  #embed({ ids, secondTextAt, rows }: ModelInput): void {
    const { words, positions, segments, embeddingNorm, width } = this.#layout
    assert((rows !== undefined) === (this.#shape.paged === true), 'only a paged model is handed its rows')
    if (rows) this.weights.set(rows, words.offset)
    for (let index = 0; index < ids.length; index++) {
      assert(ids[index] >= 0 && ids[index] < this.#shape.vocabularySize, 'token ids are in the vocabulary')
      this.#kernel.embedToken(
        WEIGHTS + words.offset + (rows ? index : ids[index]) * words.rowBytes,
        WEIGHTS + positions.offset + index * positions.rowBytes,
        WEIGHTS + segments + (index < secondTextAt ? 0 : width * 4),
        width,
        this.#hidden + index * width * 4,
      )
    }
    // The kernels round the rows up to a panel. Left alone, the spare ones would grow from run to run.
    this.#states.fill(0, ids.length * width, roundUp(ids.length, 4) * width)
    this.#normalize(this.#hidden, ids.length, embeddingNorm)
  }

  #attend(layer: LayerLayout, tokens: number, queryCount: number): void {
    const { width, headWidth, attentionWidth } = this.#layout
    const stride = this.#projectionsStride
    const third = attentionWidth * 4
    for (let row = 0; row < tokens; row += BLOCK_ROWS) {
      const rows = Math.min(BLOCK_ROWS, tokens - row)
      const target = this.#projections + row * stride
      this.#quantize(this.#hidden + row * width * 4, width * 4, rows, layer.query, layer.keyValue)
      if (row < queryCount) this.#linear(layer.query, Math.min(rows, queryCount - row), target, stride, false)
      this.#linear(layer.keyValue, rows, target + third, stride, false)
    }
    const scale = Math.sqrt(this.#shape.heads / this.#shape.width)
    for (let head = 0; head < this.#shape.heads; head++) {
      const queries = this.#projections + head * headWidth * 4
      const [keys, values] = [queries + third, queries + 2 * third]
      this.#kernel.attendHead(
        queries,
        keys,
        values,
        stride,
        queryCount,
        tokens,
        headWidth,
        scale,
        this.#attentionScratch,
      )
    }
  }

  #feedForward(layer: LayerLayout, firstRow: number, rows: number): void {
    const { width, innerWidth } = this.#layout
    const hidden = this.#hidden + firstRow * width * 4
    const attended = this.#projections + firstRow * this.#projectionsStride
    this.#quantize(attended, this.#projectionsStride, rows, layer.attentionOutput)
    this.#linear(layer.attentionOutput, rows, hidden, width * 4, true)
    this.#normalize(hidden, rows, layer.attentionNorm)

    this.#quantize(hidden, width * 4, rows, layer.expand)
    this.#linear(layer.expand, rows, this.#inner, innerWidth * 4, false)
    this.#kernel.gelu(this.#inner, rows * innerWidth)
    this.#quantize(this.#inner, innerWidth * 4, rows, layer.contract)
    this.#linear(layer.contract, rows, hidden, width * 4, true)
    this.#normalize(hidden, rows, layer.outputNorm)
  }

  #quantize(source: number, stride: number, rows: number, ...readers: LinearLayout[]): void {
    const width = readers[0].inputs
    for (let row = 0; this.onLinearInput && row < rows; row++) {
      const values = new Float32Array(this.#states.buffer, source + row * stride, width)
      for (const layer of readers) this.onLinearInput(layer, values)
    }
    this.#kernel.quantizeRows(source, stride, rows, width, activationLimit(width), this.#panels)
  }

  /** Multiplies the rows last quantized. With `residual`, the product is added to the target. */
  #linear(layer: LinearLayout, rows: number, target: number, stride: number, residual: boolean): void {
    this.#kernel.linear(
      this.#panels,
      rows,
      WEIGHTS + layer.offset,
      layer.inputs,
      layer.outputs,
      target,
      stride,
      residual,
    )
  }

  #normalize(matrix: number, rows: number, norm: number): void {
    const { width, epsilon } = this.#shape
    this.#kernel.layerNorm(matrix, rows, this.#layout.width, width, WEIGHTS + norm, epsilon)
  }
}
