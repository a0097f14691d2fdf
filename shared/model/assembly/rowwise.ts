// The float32 steps between the matrix products.
import { multiplyAdd, sumOfLanes } from './lanes'

/** Writes word + position + segment. `word` and `position` are a float32 scale, then int8 and int16 values. */
export function embedToken(word: usize, position: usize, segment: usize, width: usize, target: usize): void {
  const wordScale = v128.load32_splat(word)
  const positionScale = v128.load32_splat(position)
  for (let column: usize = 0; column < width; column += 4) {
    const bytes = v128.load32_zero(word + column, 4)
    const meaning = f32x4.convert_i32x4_s(i32x4.extend_low_i16x8_s(i16x8.extend_low_i8x16_s(bytes)))
    const place = f32x4.convert_i32x4_s(v128.load16x4_s(position + column * 2, 4))
    const context = multiplyAdd(place, positionScale, v128.load(segment + column * 4))
    v128.store(target + column * 4, multiplyAdd(meaning, wordScale, context))
  }
}

/** Normalizes in place. A row has `width` floats, of which those past `realWidth` are zero and stay so. */
export function layerNorm(
  matrix: usize,
  rows: usize,
  width: usize,
  realWidth: usize,
  gainsThenBiases: usize,
  epsilon: f32,
): void {
  const stride = width * 4
  for (let row = matrix, end = matrix + rows * stride; row < end; row += stride) {
    let sums = f32x4.splat(0)
    let squares = sums
    for (let at = row; at < row + stride; at += 32) {
      const left = v128.load(at)
      const right = v128.load(at, 16)
      sums = f32x4.add(sums, f32x4.add(left, right))
      squares = f32x4.add(squares, multiplyAdd(left, left, f32x4.mul(right, right)))
    }
    const mean = sumOfLanes(sums) / <f32>realWidth
    const variance = max<f32>(sumOfLanes(squares) / <f32>realWidth - mean * mean, 0)
    const means = f32x4.splat(mean)
    const factors = f32x4.splat(1 / sqrt<f32>(variance + epsilon))
    for (let offset: usize = 0; offset < stride; offset += 16) {
      const normal = f32x4.mul(f32x4.sub(v128.load(row + offset), means), factors)
      const gain = gainsThenBiases + offset
      v128.store(row + offset, multiplyAdd(normal, v128.load(gain), v128.load(gain + stride)))
    }
  }
}

/** x·Φ(x) in place, within 0.0002. Φ is a minimax odd polynomial on ±4, where it is made to reach 0 and 1. */
export function gelu(values: usize, count: usize): void {
  for (let at = values, end = values + count * 4; at < end; at += 16) {
    const x = v128.load(at)
    const clamped = f32x4.pmin(f32x4.pmax(x, f32x4.splat(-4)), f32x4.splat(4))
    const square = f32x4.mul(clamped, clamped)
    let series = multiplyAdd(square, f32x4.splat(2.25885845e-8), f32x4.splat(-1.58884915e-6))
    series = multiplyAdd(square, series, f32x4.splat(4.77643946e-5))
    series = multiplyAdd(square, series, f32x4.splat(-0.00081219328))
    series = multiplyAdd(square, series, f32x4.splat(0.0087637247))
    series = multiplyAdd(square, series, f32x4.splat(-0.0645545028))
    series = multiplyAdd(square, series, f32x4.splat(0.397870354))
    v128.store(at, f32x4.mul(x, multiplyAdd(clamped, series, f32x4.splat(0.5))))
  }
}
