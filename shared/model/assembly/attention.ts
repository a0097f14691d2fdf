// Scaled dot-product attention for one head, in 16-bit integers like the linear layers.
// Scores are kept with a query in each lane, so the softmax needs no work across lanes and no mask.
import { addProducts, largestMagnitude, multiplyAdd, ROUNDER, roundToPairs } from './lanes'
import { MAGNITUDE_MIN, PANEL_PAIRS, PANEL_ROWS, panelBytes, quantizeRows } from './panel'

const LOG2_E: f32 = <f32>Math.LOG2E
/** A query's weights add up to this, so a weighted sum of 16-bit values cannot overflow 32 bits. */
const UNIT: f32 = 32000
/** Two panels of queries are scored at a time: 32 bytes for each key. */
const SCORES_STRIDE: usize = 32

function storeRow(target: usize, left: v128, right: v128, scale: usize, first: usize, second: usize): void {
  const rowScale = v128.load32_splat(scale)
  v128.store(target, f32x4.mul(f32x4.mul(f32x4.convert_i32x4_s(left), rowScale), v128.load(first)))
  v128.store(target, f32x4.mul(f32x4.mul(f32x4.convert_i32x4_s(right), rowScale), v128.load(second)), 16)
}

/** The 4 × 8 dot products of one panel's rows with those of two consecutive panels. */
function multiplyPanels(panel: usize, first: usize, width: usize, target: usize, stride: usize): void {
  const second = first + panelBytes(width)
  let left0 = i32x4.splat(0)
  let left1 = left0
  let left2 = left0
  let left3 = left0
  let right0 = left0
  let right1 = left0
  let right2 = left0
  let right3 = left0
  let at: usize = 0
  do {
    const left = v128.load(first + at, PANEL_PAIRS)
    const right = v128.load(second + at, PANEL_PAIRS)
    const rows = v128.load(panel + at, PANEL_PAIRS)
    let row = v128.shuffle<i32>(rows, rows, 0, 0, 0, 0)
    left0 = addProducts(left0, row, left)
    right0 = addProducts(right0, row, right)
    row = v128.shuffle<i32>(rows, rows, 1, 1, 1, 1)
    left1 = addProducts(left1, row, left)
    right1 = addProducts(right1, row, right)
    row = v128.shuffle<i32>(rows, rows, 2, 2, 2, 2)
    left2 = addProducts(left2, row, left)
    right2 = addProducts(right2, row, right)
    row = v128.shuffle<i32>(rows, rows, 3, 3, 3, 3)
    left3 = addProducts(left3, row, left)
    right3 = addProducts(right3, row, right)
    at += 16
  } while (at < width * 8)
  storeRow(target, left0, right0, panel, first, second)
  storeRow(target + stride, left1, right1, panel + 4, first, second)
  storeRow(target + stride * 2, left2, right2, panel + 8, first, second)
  storeRow(target + stride * 3, left3, right3, panel + 12, first, second)
}

/** Makes a panel whose rows are four columns of `source`. An odd count is padded with a zero. */
function quantizeColumns(source: usize, stride: usize, count: usize, factors: v128, panel: usize): void {
  let target = panel + PANEL_PAIRS
  const last = source + (count - 1) * stride
  for (; source < last; source += stride * 2, target += 16) {
    const even = f32x4.mul(v128.load(source), factors)
    v128.store(target, roundToPairs(even, f32x4.mul(v128.load(source + stride), factors)))
  }
  if (count & 1) v128.store(target, roundToPairs(f32x4.mul(v128.load(last), factors), f32x4.splat(0)))
}

function quantizeValues(values: usize, stride: usize, tokens: usize, panel: usize): void {
  let magnitudes = f32x4.splat(MAGNITUDE_MIN)
  for (let at = values, end = values + tokens * stride; at < end; at += stride) {
    magnitudes = largestMagnitude(magnitudes, v128.load(at))
  }
  v128.store(panel, f32x4.div(magnitudes, f32x4.splat(UNIT)))
  quantizeColumns(values, stride, tokens, f32x4.div(f32x4.splat(UNIT), magnitudes), panel)
}

/** 2^x for x ≤ 0, within 0.008%: a minimax cubic for the fraction, and the whole part added to the exponent. */
function exp2(exponent: v128): v128 {
  const x = f32x4.pmax(exponent, f32x4.splat(-40))
  const rounded = f32x4.add(x, f32x4.splat(ROUNDER))
  const fraction = f32x4.sub(x, f32x4.sub(rounded, f32x4.splat(ROUNDER)))
  let power = multiplyAdd(fraction, f32x4.splat(0.055171766), f32x4.splat(0.24261123))
  power = multiplyAdd(fraction, power, f32x4.splat(0.69326098))
  power = multiplyAdd(fraction, power, f32x4.splat(0.99992807))
  return i32x4.add(power, i32x4.shl(rounded, 23))
}

/** Turns four queries' scores into a panel of weights over the keys. */
function softmax(scores: usize, tokens: usize, sharpness: f32, panel: usize): void {
  const end = scores + tokens * SCORES_STRIDE
  let best = v128.load(scores)
  for (let at = scores; at < end; at += SCORES_STRIDE) best = f32x4.pmax(best, v128.load(at))
  const factor = f32x4.splat(sharpness)
  let total = f32x4.splat(0)
  for (let at = scores; at < end; at += SCORES_STRIDE) {
    const weight = exp2(f32x4.mul(f32x4.sub(v128.load(at), best), factor))
    v128.store(at, weight)
    total = f32x4.add(total, weight)
  }
  v128.store(panel, f32x4.splat(1 / UNIT))
  quantizeColumns(scores, SCORES_STRIDE, tokens, f32x4.div(f32x4.splat(UNIT), total), panel)
}

/**
 * Replaces the first `queryCount` rows of `queries` with what they attend to. `width` is the head's, a multiple
 * of 8, and `scale` multiplies the scores. `attentionBytes` in `../bert/encoder.ts` sizes `scratch`.
 */
export function attendHead(
  queries: usize,
  keys: usize,
  values: usize,
  stride: usize,
  queryCount: usize,
  tokens: usize,
  width: usize,
  scale: f32,
  scratch: usize,
): void {
  const evenTokens = (tokens + 1) & ~1
  const keyPanelCount = (tokens + 3) / PANEL_ROWS
  const keyPanels = scratch
  const valuePanels = keyPanels + keyPanelCount * panelBytes(width)
  const queryPanels = valuePanels + (width / PANEL_ROWS) * panelBytes(evenTokens)
  const weightPanel = queryPanels + 2 * panelBytes(width)
  const scores = weightPanel + panelBytes(evenTokens)

  // The largest integers whose `width` products add up within 31 bits.
  const limit = floor<f32>(sqrt<f32>(<f32>i32.MAX_VALUE / <f32>width)) - 1
  quantizeRows(keys, stride, tokens, width, limit, keyPanels)
  for (let column: usize = 0; column < width; column += 4) {
    quantizeValues(values + column * 4, stride, tokens, valuePanels + (column / 4) * panelBytes(evenTokens))
  }

  for (let query: usize = 0; query < queryCount; query += 8) {
    quantizeRows(queries + query * stride, stride, 8, width, limit, queryPanels)
    for (let index: usize = 0; index < keyPanelCount; index++) {
      const target = scores + index * PANEL_ROWS * SCORES_STRIDE
      multiplyPanels(keyPanels + index * panelBytes(width), queryPanels, width, target, SCORES_STRIDE)
    }
    for (let row = query; row < min(query + 8, queryCount); row += PANEL_ROWS) {
      softmax(scores + (row - query) * 4, tokens, scale * LOG2_E, weightPanel)
      for (let column: usize = 0; column < width; column += 8) {
        const panels = valuePanels + (column / 4) * panelBytes(evenTokens)
        multiplyPanels(weightPanel, panels, evenTokens, queries + row * stride + column * 4, stride)
      }
    }
  }
}
