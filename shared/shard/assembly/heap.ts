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

/** Keeps the `sizeMax` highest keys offered, and returns the heap's new size. */
export function offer(heap: usize, size: u32, sizeMax: u32, key: i64): u32 {
  if (size < sizeMax) {
    push(heap, size, key)
    return size + 1
  }
  if (key > keyAt(heap, 0)) replaceTop(heap, size, key)
  return size
}

/** Turns a heap into a list, highest first. */
export function sortHeap(heap: usize, size: u32): void {
  for (let end = size; end > 1; end--) {
    const lowest = keyAt(heap, 0)
    replaceTop(heap, end - 1, keyAt(heap, end - 1))
    setKeyAt(heap, end - 1, lowest)
  }
}
