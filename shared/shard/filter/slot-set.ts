/** A set of slot numbers below a fixed capacity. Slot `n` is bit `n % 32` of word `n >> 5`. */
export class SlotSet {
  readonly words: Uint32Array

  constructor(capacity: number) {
    this.words = new Uint32Array(Math.ceil(capacity / 32))
  }

  get capacity(): number {
    return this.words.length * 32
  }

  /** Counted at each call. */
  get size(): number {
    const { words } = this
    let size = 0
    for (let index = 0; index < words.length; index++) {
      const pairs = words[index] - ((words[index] >>> 1) & 0x55555555)
      const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333)
      size += Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24
    }
    return size
  }

  has(slot: number): boolean {
    return slot >>> 5 < this.words.length && (this.words[slot >>> 5] & (1 << slot)) !== 0
  }

  add(slot: number): void {
    this.words[slot >>> 5] |= 1 << slot
  }

  delete(slot: number): void {
    this.words[slot >>> 5] &= ~(1 << slot)
  }

  /** In rising order. */
  forEach(visit: (slot: number) => void): void {
    const { words } = this
    for (let index = 0; index < words.length; index++) {
      for (let bits = words[index] | 0; bits !== 0; bits &= bits - 1) {
        visit(index * 32 + 31 - Math.clz32(bits & -bits))
      }
    }
  }

  copy(capacity: number = this.capacity): SlotSet {
    const copy = new SlotSet(capacity)
    copy.words.set(this.words)
    return copy
  }

  // These three change this set, and take one of the same capacity.

  unite({ words }: SlotSet): void {
    for (let index = 0; index < words.length; index++) this.words[index] |= words[index]
  }

  intersect({ words }: SlotSet): void {
    for (let index = 0; index < words.length; index++) this.words[index] &= words[index]
  }

  subtract({ words }: SlotSet): void {
    for (let index = 0; index < words.length; index++) this.words[index] &= ~words[index]
  }
}
