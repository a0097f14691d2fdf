/** The ways to multiply by a layer's weights in ONNX Runtime. docs/benchmarks/inference.md compares them. */
import { INT8_MAX, scaleFor } from '../packing/bert-tensors.ts'
import type { OnnxGraph } from './onnx-writer.ts'

/** `weights` has a row for each output. */
export interface Linear {
  weights: Float32Array
  inputs: number
  outputs: number
}

export type MatrixProduct = (graph: OnnxGraph, input: string, layer: Linear) => string

// Without VNNI, two products are added in 16 bits, which 8-bit weights could overflow and 7-bit ones cannot.
const INT7_MAX = 63
const BLOCK = 128

const rowOf = ({ weights, inputs }: Linear, output: number): Float32Array =>
  weights.subarray(output * inputs, (output + 1) * inputs)

/** For a GPU, which has no kernels for the others. */
export const inFloats: MatrixProduct = (graph, input, { weights, inputs, outputs }) => {
  const columns = weights.map((_, at) => weights[(at % outputs) * inputs + Math.floor(at / outputs)])
  return graph.apply('MatMul', [input, graph.constant(columns, [inputs, outputs])])[0]
}

/** The fastest. All of a text's activations share one scale, so a few huge ones cost the others their precision. */
export const withOneScale: MatrixProduct = (graph, input, layer) => {
  const { inputs, outputs } = layer
  const codes = new Int8Array(inputs * outputs)
  const scales = Float32Array.from({ length: outputs }, (_, output) => {
    const row = rowOf(layer, output)
    const scale = scaleFor(row, INT7_MAX)
    for (let at = 0; at < inputs; at++) codes[at * outputs + output] = Math.round(row[at] / scale)
    return scale
  })
  const operands = [input, graph.constant(codes, [inputs, outputs]), graph.constant(scales)]
  return graph.apply('com.microsoft.DynamicQuantizeMatMul', operands)[0]
}

/** Nearly exact: each token's activations, and each output's weights, have a scale for every 128. */
export const inBlocks: MatrixProduct = (graph, input, layer) => {
  const { inputs, outputs } = layer
  const blocks = Math.ceil(inputs / BLOCK)
  const codes = new Uint8Array(outputs * blocks * BLOCK).fill(128)
  const scales = Float32Array.from({ length: outputs * blocks }, (_, block) => {
    const values = rowOf(layer, Math.floor(block / blocks))
      .subarray((block % blocks) * BLOCK)
      .subarray(0, BLOCK)
    const scale = scaleFor(values, INT8_MAX)
    for (let at = 0; at < values.length; at++) codes[block * BLOCK + at] += Math.round(values[at] / scale)
    return scale
  })
  const operands = [input, graph.constant(codes, [outputs, blocks, BLOCK]), graph.constant(scales)]
  const shape = { K: inputs, N: outputs, bits: 8, block_size: BLOCK, accuracy_level: 4 }
  return graph.apply('com.microsoft.MatMulNBits', operands, shape)[0]
}
