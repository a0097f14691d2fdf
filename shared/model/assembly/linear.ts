// A linear layer: 16-bit activations times int8 weights, in tiles of four rows by eight outputs.
//
// Widening int8 would cost two shuffles for each load, so two outputs share each 16-bit word instead:
//   whole = 256 × high + (low + 128)
// One shift gives `high`, and `whole` is multiplied as it is. Sums wrap alike, so the low output's sum
// follows from the other two and the row's own sum, once for each tile.
import { addProducts, multiplyAdd } from './lanes'
import { PANEL_PAIRS, PANEL_ROWS, PANEL_SUMS, panelBytes } from './panel'

/** `row` is the row's scale in its panel. `columns` is the strip's eight scales, then its eight biases. */
function storeRow(target: usize, high: v128, whole: v128, row: usize, columns: usize, add: bool): void {
  const offset = i32x4.shl(v128.load32_splat(row, PANEL_SUMS), 7)
  const low = i32x4.sub(i32x4.sub(whole, i32x4.shl(high, 8)), offset)
  const scale = v128.load32_splat(row)
  let left = multiplyAdd(
    f32x4.mul(f32x4.convert_i32x4_s(high), scale),
    v128.load(columns),
    v128.load(columns, 32),
  )
  let right = multiplyAdd(
    f32x4.mul(f32x4.convert_i32x4_s(low), scale),
    v128.load(columns, 16),
    v128.load(columns, 48),
  )
  if (add) {
    left = f32x4.add(left, v128.load(target))
    right = f32x4.add(right, v128.load(target, 16))
  }
  v128.store(target, left)
  v128.store(target, right, 16)
}

function tile(panel: usize, weights: usize, inputs: usize, target: usize, stride: usize, add: bool): void {
  let high0 = i32x4.splat(0)
  let high1 = high0
  let high2 = high0
  let high3 = high0
  let whole0 = high0
  let whole1 = high0
  let whole2 = high0
  let whole3 = high0
  let pairs = panel + PANEL_PAIRS
  const end = weights + inputs * 8
  do {
    const whole = v128.load(weights)
    const high = i16x8.shr_s(whole, 8)
    // One load and four shuffles: workerd checks the bounds of every load, and the shuffle units are idle.
    const rows = v128.load(pairs)
    let row = v128.shuffle<i32>(rows, rows, 0, 0, 0, 0)
    high0 = addProducts(high0, row, high)
    whole0 = addProducts(whole0, row, whole)
    row = v128.shuffle<i32>(rows, rows, 1, 1, 1, 1)
    high1 = addProducts(high1, row, high)
    whole1 = addProducts(whole1, row, whole)
    row = v128.shuffle<i32>(rows, rows, 2, 2, 2, 2)
    high2 = addProducts(high2, row, high)
    whole2 = addProducts(whole2, row, whole)
    row = v128.shuffle<i32>(rows, rows, 3, 3, 3, 3)
    high3 = addProducts(high3, row, high)
    whole3 = addProducts(whole3, row, whole)
    pairs += 16
    weights += 16
  } while (weights < end)
  storeRow(target, high0, whole0, panel, end, add)
  storeRow(target + stride, high1, whole1, panel + 4, end, add)
  storeRow(target + stride * 2, high2, whole2, panel + 8, end, add)
  storeRow(target + stride * 3, high3, whole3, panel + 12, end, add)
}

/** A tile of a panel's first two rows, so that a short query pays for at most one spare row. */
function halfTile(
  panel: usize,
  weights: usize,
  inputs: usize,
  target: usize,
  stride: usize,
  add: bool,
): void {
  let high0 = i32x4.splat(0)
  let high1 = high0
  let whole0 = high0
  let whole1 = high0
  let pairs = panel + PANEL_PAIRS
  const end = weights + inputs * 8
  do {
    const whole = v128.load(weights)
    const high = i16x8.shr_s(whole, 8)
    const rows = v128.load(pairs)
    let row = v128.shuffle<i32>(rows, rows, 0, 0, 0, 0)
    high0 = addProducts(high0, row, high)
    whole0 = addProducts(whole0, row, whole)
    row = v128.shuffle<i32>(rows, rows, 1, 1, 1, 1)
    high1 = addProducts(high1, row, high)
    whole1 = addProducts(whole1, row, whole)
    pairs += 16
    weights += 16
  } while (weights < end)
  storeRow(target, high0, whole0, panel, end, add)
  storeRow(target + stride, high1, whole1, panel + 4, end, add)
}

/** Multiplies `rows` rows, in panels, by strips of weights. With `add`, the product is added to `target`. */
export function linear(
  panels: usize,
  rows: usize,
  weights: usize,
  inputs: usize,
  outputs: usize,
  target: usize,
  stride: usize,
  add: bool,
): void {
  for (let column: usize = 0; column < outputs; column += 8, weights += inputs * 8 + 64) {
    let panel = panels
    for (let row: usize = 0; row < rows; row += PANEL_ROWS, panel += panelBytes(inputs)) {
      const corner = target + row * stride + column * 4
      if (rows - row > 2) tile(panel, weights, inputs, corner, stride, add)
      else halfTile(panel, weights, inputs, corner, stride, add)
    }
  }
}
