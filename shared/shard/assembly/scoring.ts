// Inner products between one widened vector and stored SQ8 codes.
//
// A widened vector is a float scale, padded to 16 bytes, then 16-bit values. Against a 16-bit query,
// only the stored side contributes quantization error.
import { codesOf, graph, scaleAddress } from './layout'

const CACHE_LINE_BYTES: u32 = 64

/** Widens the float query in the transfer buffer, as finely as a 32-bit sum allows. */
export function setQuery(): void {
  const floats = graph.transfer
  const codeBytes = graph.codeBytes
  memory.fill(floats + graph.dimension * 4, 0, (codeBytes - graph.dimension) * 4)
  let peaks = f32x4.splat(0)
  let sums = f32x4.splat(0)
  for (let index: u32 = 0; index < codeBytes; index += 4) {
    const sizes = f32x4.abs(v128.load(floats + index * 4))
    peaks = f32x4.pmax(peaks, sizes)
    sums = f32x4.add(sums, sizes)
  }
  const peak = max(
    max(f32x4.extract_lane(peaks, 0), f32x4.extract_lane(peaks, 1)),
    max(f32x4.extract_lane(peaks, 2), f32x4.extract_lane(peaks, 3)),
  )
  const sum =
    f32x4.extract_lane(sums, 0) +
    f32x4.extract_lane(sums, 1) +
    f32x4.extract_lane(sums, 2) +
    f32x4.extract_lane(sums, 3)
  // Values that add up to 16 million, times codes of at most 128, stay below 2^31.
  const scale = max<f32>(max<f32>(peak / 32767, sum / 16_000_000), f32.MIN_NORMAL_VALUE)
  const scales = f32x4.splat(scale)
  store<f32>(graph.query, scale)
  for (let index: u32 = 0; index < codeBytes; index += 8) {
    const low = i32x4.trunc_sat_f32x4_s(f32x4.nearest(f32x4.div(v128.load(floats + index * 4), scales)))
    const high = i32x4.trunc_sat_f32x4_s(f32x4.nearest(f32x4.div(v128.load(floats + index * 4, 16), scales)))
    v128.store(graph.query + index * 2, i16x8.narrow_i32x4_s(low, high), 16)
  }
}

export function widen(node: u32, widened: usize): void {
  const codes = codesOf(node)
  const codeBytes = graph.codeBytes
  store<f32>(widened, load<f32>(codes + codeBytes))
  for (let offset: u32 = 0; offset < codeBytes; offset += 16) {
    const values = v128.load(codes + offset)
    v128.store(widened + offset * 2, i16x8.extend_low_i8x16_s(values), 16)
    v128.store(widened + offset * 2, i16x8.extend_high_i8x16_s(values), 32)
  }
}

function products(codes: v128, low: v128, high: v128): v128 {
  return i32x4.add(
    i32x4.dot_i16x8_s(i16x8.extend_low_i8x16_s(codes), low),
    i32x4.dot_i16x8_s(i16x8.extend_high_i8x16_s(codes), high),
  )
}

/**
 * Scores the first four of `count` nodes, sharing the loads of the widened vector.
 * With fewer than four, the last one fills the spare lanes.
 */
export function scoreFour(widened: usize, nodes: usize, count: u32): v128 {
  const last = count - 1
  const a = codesOf(load<u32>(nodes))
  const b = codesOf(load<u32>(nodes + min<u32>(1, last) * 4))
  const c = codesOf(load<u32>(nodes + min<u32>(2, last) * 4))
  const d = codesOf(load<u32>(nodes + min<u32>(3, last) * 4))
  const codeBytes = graph.codeBytes
  let sumA = i32x4.splat(0)
  let sumB = sumA
  let sumC = sumA
  let sumD = sumA
  let offset: u32 = 0
  do {
    const low = v128.load(widened + offset * 2, 16)
    const high = v128.load(widened + offset * 2, 32)
    sumA = i32x4.add(sumA, products(v128.load(a + offset), low, high))
    sumB = i32x4.add(sumB, products(v128.load(b + offset), low, high))
    sumC = i32x4.add(sumC, products(v128.load(c + offset), low, high))
    sumD = i32x4.add(sumD, products(v128.load(d + offset), low, high))
    offset += 16
  } while (offset < codeBytes)

  const ab = i32x4.add(v128.shuffle<i32>(sumA, sumB, 0, 4, 1, 5), v128.shuffle<i32>(sumA, sumB, 2, 6, 3, 7))
  const cd = i32x4.add(v128.shuffle<i32>(sumC, sumD, 0, 4, 1, 5), v128.shuffle<i32>(sumC, sumD, 2, 6, 3, 7))
  const sums = i32x4.add(v128.shuffle<i64>(ab, cd, 0, 2), v128.shuffle<i64>(ab, cd, 1, 3))
  const scales = f32x4(
    load<f32>(a + codeBytes),
    load<f32>(b + codeBytes),
    load<f32>(c + codeBytes),
    load<f32>(d + codeBytes),
  )
  graph.work += 4
  // The scales are multiplied first, so that a pair of nodes scores the same from either side.
  return f32x4.mul(f32x4.convert_i32x4_s(sums), f32x4.mul(scales, v128.load32_splat(widened)))
}

/** Scores `count` nodes into `scores`, which needs room for a multiple of four. */
export function scoreNodes(widened: usize, nodes: usize, count: u32, scores: usize): void {
  for (let index: u32 = 0; index < count; index += 4) {
    v128.store(scores + index * 4, scoreFour(widened, nodes + index * 4, count - index))
  }
}

/**
 * WASM has no prefetch, and a search mostly waits for memory. Independent loads from every cache line
 * that is about to be scored let those waits overlap.
 */
export function touchNodes(nodes: usize, count: u32): void {
  const codeBytes = graph.codeBytes
  let sink: u32 = 0
  for (let index: u32 = 0; index < count; index++) {
    const scale = scaleAddress(load<u32>(nodes + index * 4))
    for (let line = scale - codeBytes; line <= scale; line += CACHE_LINE_BYTES) sink |= load<u32>(line)
  }
  store<u32>(0, sink)
}
