// A panel is four rows in 16-bit integers, laid out for `i32x4.dot_i16x8_s`:
//   bytes 0-15   each row's scale (f32)
//   bytes 16-31  each row's sum (i32)
//   then, for each pair of columns, one vector whose lane r holds row r's pair.
import { addProducts, largestMagnitude, roundToPairs } from './lanes'

export const PANEL_ROWS: usize = 4
export const PANEL_SUMS: usize = 16
export const PANEL_PAIRS: usize = 32

/** Keeps an all-zero row from dividing by zero. */
export const MAGNITUDE_MIN: f32 = 1e-20

export function panelBytes(width: usize): usize {
  return PANEL_PAIRS + width * 8
}

function evenLanes(a: v128, b: v128): v128 {
  return v128.shuffle<f32>(a, b, 0, 2, 4, 6)
}

function oddLanes(a: v128, b: v128): v128 {
  return v128.shuffle<f32>(a, b, 1, 3, 5, 7)
}

function rowMagnitudes(source: usize, stride: usize, width: usize): v128 {
  let row0 = f32x4.splat(MAGNITUDE_MIN)
  let row1 = row0
  let row2 = row0
  let row3 = row0
  for (let at = source, end = source + width * 4; at < end; at += 16) {
    row0 = largestMagnitude(row0, v128.load(at))
    row1 = largestMagnitude(row1, v128.load(at + stride))
    row2 = largestMagnitude(row2, v128.load(at + stride * 2))
    row3 = largestMagnitude(row3, v128.load(at + stride * 3))
  }
  const upper = f32x4.pmax(evenLanes(row0, row1), oddLanes(row0, row1))
  const lower = f32x4.pmax(evenLanes(row2, row3), oddLanes(row2, row3))
  return f32x4.pmax(evenLanes(upper, lower), oddLanes(upper, lower))
}

function quantizePanel(source: usize, stride: usize, width: usize, limit: f32, panel: usize): void {
  const magnitudes = rowMagnitudes(source, stride, width)
  const factors = f32x4.div(f32x4.splat(limit), magnitudes)
  const ones = i16x8.splat(1)
  let sums = i32x4.splat(0)
  let target = panel + PANEL_PAIRS
  for (let at = source, end = source + width * 4; at < end; at += 16, target += 32) {
    const row0 = v128.load(at)
    const row1 = v128.load(at + stride)
    const row2 = v128.load(at + stride * 2)
    const row3 = v128.load(at + stride * 3)
    const upperLeft = v128.shuffle<i64>(row0, row1, 0, 2)
    const lowerLeft = v128.shuffle<i64>(row2, row3, 0, 2)
    const upperRight = v128.shuffle<i64>(row0, row1, 1, 3)
    const lowerRight = v128.shuffle<i64>(row2, row3, 1, 3)
    const left = roundToPairs(
      f32x4.mul(evenLanes(upperLeft, lowerLeft), factors),
      f32x4.mul(oddLanes(upperLeft, lowerLeft), factors),
    )
    const right = roundToPairs(
      f32x4.mul(evenLanes(upperRight, lowerRight), factors),
      f32x4.mul(oddLanes(upperRight, lowerRight), factors),
    )
    v128.store(target, left)
    v128.store(target, right, 16)
    sums = addProducts(addProducts(sums, left, ones), right, ones)
  }
  v128.store(panel, f32x4.div(magnitudes, f32x4.splat(limit)))
  v128.store(panel, sums, PANEL_SUMS)
}

/** Scales each row to ±`limit` on its own, so that one token's outliers cost the others no precision. */
export function quantizeRows(
  source: usize,
  stride: usize,
  rows: usize,
  width: usize,
  limit: f32,
  panels: usize,
): void {
  for (let row: usize = 0; row < rows; row += PANEL_ROWS, panels += panelBytes(width)) {
    quantizePanel(source + row * stride, stride, width, limit, panels)
  }
}
