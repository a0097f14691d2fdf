import { type FrameReader, uint32Bytes } from './frames.ts'
import { NONE } from './graph-kernel.ts'
import { emptySlots, NO_SLOTS, withSlot } from './slot-array.ts'

const WRITE_BATCH_BYTES = 32_768

/**
 * Document ids and their slots, in about 12 bytes an id plus its text: a `Map` of strings takes 80.
 *
 * An id is kept as its UTF-16 units, each plus one and as a varint, and then a zero byte. That is a byte
 * a character for ASCII and, unlike UTF-8, tells lone surrogates apart.
 */
export class IdTable {
  #text: Uint8Array = new Uint8Array(0)
  #textEnd = 0
  #garbageBytes = 0
  /** By slot: where its id starts, or `NONE` for a free slot. */
  #starts = NO_SLOTS
  /** By slot: the next in its hash bucket, or the next free slot. */
  #next = NO_SLOTS
  #buckets = emptySlots(1)
  #slotEnd = 0
  #freeSlot = NONE
  #count = 0
  /** Ids are the tenant's choice, so they must not be able to aim at one bucket. */
  readonly #seed = (Math.random() * 2 ** 32) | 0

  static async load(reader: FrameReader): Promise<IdTable> {
    const [slotEnd, textBytes] = await reader.readUint32s(2)
    const table = new IdTable()
    const used = await reader.read(slotEnd)
    table.#text = await reader.read(textBytes)
    table.#starts = emptySlots(slotEnd)
    table.#next = emptySlots(slotEnd)
    table.#slotEnd = slotEnd
    for (let slot = 0; slot < slotEnd; slot++) {
      if (!used[slot]) continue
      table.#starts[slot] = table.#textEnd
      table.#textEnd = table.#endOf(table.#textEnd)
      table.#count += 1
    }
    for (let slot = slotEnd - 1; slot >= 0; slot--) if (!used[slot]) table.#free(slot)
    table.#rehash()
    return table
  }

  get count(): number {
    return this.#count
  }

  get bytes(): number {
    return this.#text.length + this.#starts.byteLength + this.#next.byteLength + this.#buckets.byteLength
  }

  /** One past the highest slot in use. */
  usedSlotEnd(): number {
    return this.#starts.findLastIndex((start) => start !== NONE) + 1
  }

  /** `NONE` for an unknown id. */
  slotOf(id: string): number {
    const wanted = encode(id)
    let slot = this.#buckets[this.#bucketOf(wanted, 0)]
    while (slot !== NONE && !this.#holds(slot, wanted)) slot = this.#next[slot]
    return slot
  }

  idOf(slot: number): string {
    const text = this.#text
    let id = ''
    for (let at = this.#starts[slot]; text[at] !== 0; at++) {
      let value = text[at] & 127
      for (let shift = 7; text[at] > 127; shift += 7) value |= (text[++at] & 127) << shift
      id += String.fromCharCode(value - 1)
    }
    return id
  }

  /** Gives a slot to an id that has none. */
  add(id: string): number {
    const encoded = encode(id)
    if (this.#textEnd + encoded.length > this.#text.length) this.#repack(encoded.length)
    let slot = this.#freeSlot
    if (slot === NONE) slot = this.#slotEnd++
    else this.#freeSlot = this.#next[slot]
    this.#starts = withSlot(this.#starts, slot)
    this.#next = withSlot(this.#next, slot)
    this.#starts[slot] = this.#textEnd
    this.#text.set(encoded, this.#textEnd)
    this.#textEnd += encoded.length
    this.#count += 1
    if (this.#count > 2 * this.#buckets.length) this.#rehash()
    else this.#link(slot)
    return slot
  }

  remove(slot: number): void {
    const start = this.#starts[slot]
    const bucket = this.#bucketOf(this.#text, start)
    if (this.#buckets[bucket] === slot) {
      this.#buckets[bucket] = this.#next[slot]
    } else {
      let previous = this.#buckets[bucket]
      while (this.#next[previous] !== slot) previous = this.#next[previous]
      this.#next[previous] = this.#next[slot]
    }
    this.#garbageBytes += this.#endOf(start) - start
    this.#count -= 1
    this.#free(slot)
    if (this.#garbageBytes > this.#text.length / 2) this.#repack(0)
  }

  *serialize(): Generator<Uint8Array> {
    const starts = this.#starts.subarray(0, this.usedSlotEnd())
    yield uint32Bytes(starts.length, this.#textEnd - this.#garbageBytes)
    yield new Uint8Array(starts.length).map((_, slot) => (starts[slot] === NONE ? 0 : 1))
    const batch = new Uint8Array(WRITE_BATCH_BYTES)
    let filled = 0
    for (const start of starts) {
      if (start === NONE) continue
      for (let at = start, end = this.#endOf(start); at < end; at++) {
        batch[filled++] = this.#text[at]
        if (filled < batch.length) continue
        yield batch
        filled = 0
      }
    }
    yield batch.subarray(0, filled)
  }

  #holds(slot: number, encoded: number[]): boolean {
    const start = this.#starts[slot]
    return encoded.every((byte, index) => this.#text[start + index] === byte)
  }

  #endOf(start: number): number {
    let end = start
    while (this.#text[end] !== 0) end += 1
    return end + 1
  }

  #bucketOf(bytes: ArrayLike<number>, start: number): number {
    let hash = this.#seed
    for (let at = start; bytes[at] !== 0; at++) {
      hash = Math.imul(hash ^ bytes[at], 0x5bd1e995)
      hash ^= hash >>> 15
    }
    return hash & (this.#buckets.length - 1)
  }

  #link(slot: number): void {
    const bucket = this.#bucketOf(this.#text, this.#starts[slot])
    this.#next[slot] = this.#buckets[bucket]
    this.#buckets[bucket] = slot
  }

  #free(slot: number): void {
    this.#starts[slot] = NONE
    this.#next[slot] = this.#freeSlot
    this.#freeSlot = slot
  }

  #rehash(): void {
    this.#buckets = emptySlots(2 ** Math.ceil(Math.log2(this.#count / 2 + 1)))
    for (let slot = 0; slot < this.#slotEnd; slot++) if (this.#starts[slot] !== NONE) this.#link(slot)
  }

  /** Copies the ids in use to a new array, with room for `spareBytes` and an eighth more. */
  #repack(spareBytes: number): void {
    const packed = new Uint8Array(Math.ceil((this.#textEnd - this.#garbageBytes + spareBytes) * 1.125))
    let end = 0
    for (let slot = 0; slot < this.#slotEnd; slot++) {
      const start = this.#starts[slot]
      if (start === NONE) continue
      this.#starts[slot] = end
      for (let at = start; this.#text[at] !== 0; at++) packed[end++] = this.#text[at]
      end += 1
    }
    this.#text = packed
    this.#textEnd = end
    this.#garbageBytes = 0
  }
}

function encode(id: string): number[] {
  const bytes: number[] = []
  for (let index = 0; index < id.length; index++) {
    let value = id.charCodeAt(index) + 1
    for (; value > 127; value >>= 7) bytes.push((value & 127) | 128)
    bytes.push(value)
  }
  bytes.push(0)
  return bytes
}
