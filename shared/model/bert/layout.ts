/** Where each of a BERT's tensors lies in the packed weights. The packer and the encoder both follow it. */
import type { BertShape } from '../manifest.ts'

/** Widths are padded with zeros to these multiples, so that the kernels need no edge cases. */
const WIDTH_MULTIPLE = 64
const HEAD_WIDTH_MULTIPLE = 8

/** A strip is eight outputs of a linear layer: their int8 weights, then eight scales and eight biases. */
export const STRIP_OUTPUTS = 8

export interface LinearLayout {
  offset: number
  inputs: number
  outputs: number
}

export interface LayerLayout {
  query: LinearLayout
  keyValue: LinearLayout
  attentionOutput: LinearLayout
  attentionNorm: number
  expand: LinearLayout
  contract: LinearLayout
  outputNorm: number
}

export interface BertLayout {
  /** The padded widths: of a hidden state, one head, all heads, and the feed-forward layer. */
  width: number
  headWidth: number
  attentionWidth: number
  innerWidth: number
  /** Rows of a float32 scale, then int8 values for a word and int16 ones for a position. */
  words: { offset: number; rowBytes: number }
  positions: { offset: number; rowBytes: number }
  /** Two float32 rows, one for each text of a pair. */
  segments: number
  embeddingNorm: number
  layers: LayerLayout[]
  bytes: number
}

export function roundUp(value: number, multiple: number): number {
  return Math.ceil(value / multiple) * multiple
}

export function stripBytes(inputs: number): number {
  return STRIP_OUTPUTS * (inputs + 8)
}

/** Hands out consecutive regions, each starting on a cache line. */
export class Regions {
  end: number

  constructor(start: number) {
    this.end = start
  }

  take(bytes: number): number {
    const offset = this.end
    this.end += roundUp(bytes, 64)
    return offset
  }
}

export function layOutBert(shape: BertShape): BertLayout {
  const width = roundUp(shape.width, WIDTH_MULTIPLE)
  const headWidth = roundUp(shape.width / shape.heads, HEAD_WIDTH_MULTIPLE)
  const attentionWidth = roundUp(headWidth * shape.heads, WIDTH_MULTIPLE)
  const innerWidth = roundUp(shape.innerWidth, WIDTH_MULTIPLE)

  const regions = new Regions(0)
  const table = (rows: number, rowBytes: number): BertLayout['words'] => ({
    offset: regions.take(rows * rowBytes),
    rowBytes,
  })
  const twoRows = (): number => regions.take(2 * width * 4)
  const linear = (inputs: number, outputs: number): LinearLayout => ({
    offset: regions.take((outputs / STRIP_OUTPUTS) * stripBytes(inputs)),
    inputs,
    outputs,
  })
  return {
    width,
    headWidth,
    attentionWidth,
    innerWidth,
    // A paged model is handed the rows of each text.
    words: table(shape.paged ? shape.positions : shape.vocabularySize, 4 + width),
    positions: table(shape.positions, 4 + width * 2),
    segments: twoRows(),
    embeddingNorm: twoRows(),
    layers: Array.from({ length: shape.layers }, () => ({
      query: linear(width, attentionWidth),
      keyValue: linear(width, 2 * attentionWidth),
      attentionOutput: linear(attentionWidth, width),
      attentionNorm: twoRows(),
      expand: linear(width, innerWidth),
      contract: linear(innerWidth, width),
      outputNorm: twoRows(),
    })),
    bytes: regions.end,
  }
}
