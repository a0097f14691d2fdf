/** The ways to multiply by a layer's weights in ONNX Runtime. */
import { scaleFor } from '../packing/bert-tensors.ts'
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

const rowOf = ({ weights, inputs }: Linear, output: number): Float32Array =>
  weights.subarray(output * inputs, (output + 1) * inputs)

/** Exact. `MatMulNBits` is a tenth faster with VNNI, but a third slower without. */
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
