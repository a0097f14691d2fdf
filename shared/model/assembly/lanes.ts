// Small operations on the four lanes of a vector. The optimizer inlines them.

/** Adding 1.5 × 2^23 leaves a small float's nearest integer in the low bits, far faster than `trunc_sat`. */
export const ROUNDER: f32 = 12582912

/** The rounded lanes of two vectors, as 16-bit pairs: (first[0], second[0]), (first[1], second[1]), … */
export function roundToPairs(first: v128, second: v128): v128 {
  const rounder = f32x4.splat(ROUNDER)
  const high = i32x4.shl(f32x4.add(second, rounder), 16)
  return v128.shuffle<i16>(f32x4.add(first, rounder), high, 0, 9, 2, 11, 4, 13, 6, 15)
}

export function sumOfLanes(lanes: v128): f32 {
  const halves = f32x4.add(lanes, v128.shuffle<f32>(lanes, lanes, 2, 3, 0, 1))
  return f32x4.extract_lane(halves, 0) + f32x4.extract_lane(halves, 1)
}

export function multiplyAdd(a: v128, b: v128, addend: v128): v128 {
  return f32x4.add(f32x4.mul(a, b), addend)
}

export function addProducts(sums: v128, pairs: v128, otherPairs: v128): v128 {
  return i32x4.add(sums, i32x4.dot_i16x8_s(pairs, otherPairs))
}

export function largestMagnitude(largest: v128, values: v128): v128 {
  return f32x4.pmax(largest, f32x4.abs(values))
}
