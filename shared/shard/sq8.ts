import { NearsideError } from '../base/errors.ts'

/** A vector in 8-bit scalar quantization: component `i` is about `codes[i] * scale`. */
export interface Sq8Vector {
  codes: Int8Array
  scale: number
}

const CODE_MAX = 127

/**
 * Each vector has its own scale, so quantizing needs no training and no other vector. The scale is the
 * one that restores the vector's length, so rounding favours no vector in a ranking by inner product.
 */
export function quantize(vector: Float32Array): Sq8Vector {
  let peak = 0
  let squares = 0
  for (let index = 0; index < vector.length; index++) {
    peak = Math.max(peak, Math.abs(vector[index]))
    squares += vector[index] * vector[index]
  }
  if (!Number.isFinite(peak)) {
    throw new NearsideError('invalid_request', `A vector holds ${peak}; every component must be finite.`)
  }

  const codes = new Int8Array(vector.length)
  if (peak === 0) return { codes, scale: 0 }
  let codeSquares = 0
  for (let index = 0; index < vector.length; index++) {
    const code = Math.round((vector[index] * CODE_MAX) / peak)
    codes[index] = code
    codeSquares += code * code
  }
  return { codes, scale: Math.fround(Math.sqrt(squares / codeSquares)) }
}
