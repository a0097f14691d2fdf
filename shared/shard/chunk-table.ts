import type { SlotSet } from './filter/slot-set.ts'
import { bytesOf, type FrameReader, uint32Bytes } from './frames.ts'
import { NONE } from './graph-kernel.ts'
import { emptySlots, NO_SLOTS, withSlot } from './slot-array.ts'

/** Hands out chunk slots, and records which document each belongs to. A staged chunk belongs to none. */
export class ChunkTable {
  /** By chunk slot. */
  #documents = NO_SLOTS
  #places = NO_SLOTS
  /** By chunk slot: its document's next chunk, or the next free slot. */
  #next = NO_SLOTS
  /** By document slot. */
  #firstChunks = NO_SLOTS
  #slotEnd = 0
  #freeSlot = NONE
  #count = 0

  static async load(reader: FrameReader): Promise<ChunkTable> {
    const [documentEnd, slotEnd] = await reader.readUint32s(2)
    const table = new ChunkTable()
    table.#firstChunks = new Int32Array(documentEnd)
    table.#next = new Int32Array(slotEnd)
    table.#documents = emptySlots(slotEnd)
    table.#places = emptySlots(slotEnd)
    table.#slotEnd = slotEnd
    await reader.readInto(table.#firstChunks)
    await reader.readInto(table.#next)
    for (let document = 0; document < documentEnd; document++) table.#claimChain(document)
    for (let slot = slotEnd - 1; slot >= 0; slot--) if (table.#documents[slot] === NONE) table.free(slot)
    return table
  }

  /** Chunks that belong to a document. */
  get count(): number {
    return this.#count
  }

  get bytes(): number {
    return 3 * this.#next.byteLength + this.#firstChunks.byteLength
  }

  documentOf(slot: number): number {
    return this.#documents[slot]
  }

  /** The chunk's place in its document, from 0. */
  placeOf(slot: number): number {
    return this.#places[slot]
  }

  forEachIn(documents: SlotSet, visit: (slot: number) => void): void {
    const firstChunks = this.#firstChunks
    const next = this.#next
    documents.forEach((document) => {
      for (let slot = firstChunks[document]; slot !== NONE; slot = next[slot]) visit(slot)
    })
  }

  /** A document's chunks, in order. */
  slotsOf(document: number): number[] {
    const slots: number[] = []
    for (let slot = this.#firstChunks[document]; slot !== NONE; slot = this.#next[slot]) slots.push(slot)
    return slots
  }

  allocate(): number {
    const slot = this.#freeSlot
    if (slot !== NONE) {
      this.#freeSlot = this.#next[slot]
      return slot
    }
    this.#documents = withSlot(this.#documents, this.#slotEnd)
    this.#places = withSlot(this.#places, this.#slotEnd)
    this.#next = withSlot(this.#next, this.#slotEnd)
    return this.#slotEnd++
  }

  free(slot: number): void {
    this.#next[slot] = this.#freeSlot
    this.#freeSlot = slot
  }

  /** Makes `slots`, in this order, the chunks of a document that has none. */
  attach(document: number, slots: readonly number[]): void {
    this.#firstChunks = withSlot(this.#firstChunks, document)
    this.#firstChunks[document] = slots[0] ?? NONE
    for (const [place, slot] of slots.entries()) this.#next[slot] = slots[place + 1] ?? NONE
    this.#claimChain(document)
  }

  /** Takes a document's chunks from it, and returns them. They are not free yet. */
  detach(document: number): number[] {
    const slots = this.slotsOf(document)
    for (const slot of slots) this.#documents[slot] = NONE
    this.#firstChunks[document] = NONE
    this.#count -= slots.length
    return slots
  }

  *serialize(documentEnd: number): Generator<Uint8Array> {
    const slotEnd = this.#documents.findLastIndex((document) => document !== NONE) + 1
    yield uint32Bytes(documentEnd, slotEnd)
    yield bytesOf(this.#firstChunks.subarray(0, documentEnd))
    yield bytesOf(this.#next.subarray(0, slotEnd))
  }

  #claimChain(document: number): void {
    let place = 0
    for (let slot = this.#firstChunks[document]; slot !== NONE; slot = this.#next[slot]) {
      this.#documents[slot] = document
      this.#places[slot] = place++
    }
    this.#count += place
  }
}
