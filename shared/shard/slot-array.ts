import { NONE } from './graph-kernel.ts'

export const NO_SLOTS: Int32Array = new Int32Array(0)

/** `values`, or a copy long enough to hold `slot`, padded with `NONE`. About 3% of it is spare. */
export function withSlot(values: Int32Array, slot: number): Int32Array {
  if (slot < values.length) return values
  const grown = new Int32Array(Math.max(slot + 1, values.length + (values.length >> 5) + 8))
  grown.set(values)
  return grown.fill(NONE, values.length)
}

export function emptySlots(count: number): Int32Array {
  return new Int32Array(count).fill(NONE)
}
