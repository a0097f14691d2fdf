/** From a network's token states to one vector. These steps are tiny, so they stay in float and in TypeScript. */
import type { DenseShape, ModelManifest } from './manifest.ts'
import type { NetworkOutput } from './network.ts'

export function pool(
  { values, rows, width, stride }: NetworkOutput,
  pooling: ModelManifest['pooling'],
): Float32Array {
  if (pooling === 'cls') return values.slice(0, width)
  const mean = new Float32Array(width)
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < width; column++) mean[column] += values[row * stride + column]
  }
  return mean.map((sum) => sum / rows)
}

/** `parameters` holds, for each layer in turn, its row-major weights and then its biases. */
export function applyHead(
  input: Float32Array,
  layers: readonly DenseShape[],
  parameters: Float32Array,
): Float32Array {
  let vector = input
  let offset = 0
  for (const { inputs, outputs, activation } of layers) {
    const next = new Float32Array(outputs)
    const biases = offset + inputs * outputs
    for (let output = 0; output < outputs; output++, offset += inputs) {
      let sum = parameters[biases + output]
      for (let i = 0; i < inputs; i++) sum += parameters[offset + i] * vector[i]
      next[output] = activation === 'tanh' ? Math.tanh(sum) : sum
    }
    offset += outputs
    vector = next
  }
  return vector
}

export function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0
  for (let i = 0; i < a.length; i++) sum += a[i] * b[i]
  return sum
}

export function toUnitLength(vector: Float32Array): Float32Array {
  const length = Math.sqrt(dot(vector, vector)) || 1
  return vector.map((value) => value / length)
}
