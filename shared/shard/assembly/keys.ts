// A key packs a score and a node into one integer that orders by score. Heaps hold the lowest key on top.

export function keyOf(score: f32, node: u32): i64 {
  const bits = reinterpret<i32>(score)
  return (i64(bits ^ ((bits >> 31) & 0x7fffffff)) << 32) | i64(node)
}

export function scoreOfKey(key: i64): f32 {
  const bits = i32(key >> 32)
  return reinterpret<f32>(bits ^ ((bits >> 31) & 0x7fffffff))
}

export function keyAt(keys: usize, index: u32): i64 {
  return load<i64>(keys + index * 8)
}

export function setKeyAt(keys: usize, index: u32, key: i64): void {
  store<i64>(keys + index * 8, key)
}

/** Adds to a heap that holds `size` keys so far. */
export function push(heap: usize, size: u32, key: i64): void {
  let index = size
  while (index > 0) {
    const parent = (index - 1) >> 1
    const above = keyAt(heap, parent)
    if (above <= key) break
    setKeyAt(heap, index, above)
    index = parent
  }
  setKeyAt(heap, index, key)
}

export function replaceTop(heap: usize, size: u32, key: i64): void {
  let index: u32 = 0
  for (let child: u32 = 1; child < size; child = 2 * index + 1) {
    child += u32(keyAt(heap, min(child + 1, size - 1)) < keyAt(heap, child))
    const below = keyAt(heap, child)
    if (key <= below) break
    setKeyAt(heap, index, below)
    index = child
  }
  setKeyAt(heap, index, key)
}

/** Keeps the `sizeMax` highest keys in a list, highest first, and returns its new size. */
export function insertRanked(list: usize, size: u32, sizeMax: u32, key: i64): u32 {
  if (size === sizeMax) {
    if (key <= keyAt(list, size - 1)) return size
    size--
  }
  // Most keys land near the end. Shifting two at a time from there beats a bisection and its mispredictions.
  let index = size
  while (index >= 2 && keyAt(list, index - 2) < key) {
    index -= 2
    v128.store(list + index * 8, v128.load(list + index * 8), 8)
  }
  if (index >= 1 && keyAt(list, index - 1) < key) {
    setKeyAt(list, index, keyAt(list, index - 1))
    index--
  }
  setKeyAt(list, index, key)
  return size + 1
}
