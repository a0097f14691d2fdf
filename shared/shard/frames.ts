// The envelope of a stored shard, which no format version may change. A frame is:
//
//   magic u32 | payload length u32 | CRC-32 of all payloads so far u32 | payload
//
// The last frame is the first that is not full, so it may be empty. A frame is checked before any of it
// is parsed, and the running checksum also catches frames that are missing, swapped or from another shard.

import CRC32 from 'crc-32'
import { NearsideError } from '../base/errors.ts'

export const PART_BYTES_MAX = 256 * 1024

/** "NSSH" */
const MAGIC = 0x4853534e
const HEAD_BYTES = 12
const PAYLOAD_BYTES_MAX = PART_BYTES_MAX - HEAD_BYTES

export type Parts = Iterable<Uint8Array> | AsyncIterable<Uint8Array>

export function uint32Bytes(...values: number[]): Uint8Array {
  return bytesOf(Uint32Array.from(values))
}

export function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength)
}

/** Packs pieces of any size into frames. A piece is copied before the next is asked for. */
export function* writeFrames(pieces: Iterable<Uint8Array>): Generator<Uint8Array> {
  let frame = new Uint8Array(PART_BYTES_MAX)
  let end = HEAD_BYTES
  let checksum = 0
  const seal = (): void => {
    checksum = CRC32.buf(frame.subarray(HEAD_BYTES, end), checksum) >>> 0
    frame.set(uint32Bytes(MAGIC, end - HEAD_BYTES, checksum))
  }

  for (const piece of pieces) {
    for (let offset = 0; offset < piece.length; ) {
      const share = piece.subarray(offset, offset + PART_BYTES_MAX - end)
      frame.set(share, end)
      offset += share.length
      end += share.length
      if (end < PART_BYTES_MAX) continue
      seal()
      yield frame
      frame = new Uint8Array(PART_BYTES_MAX)
      end = HEAD_BYTES
    }
  }
  seal()
  yield frame.slice(0, end)
}

/** Reads the payloads back as one stream, holding one frame at a time. The parts may be cut anywhere. */
export class FrameReader {
  readonly #parts: Iterator<Uint8Array> | AsyncIterator<Uint8Array>
  #part: Uint8Array = new Uint8Array(0)
  #buffer = new Uint8Array(0)
  /** What is unread of the current frame. */
  #payload = new Uint8Array(0)
  #frameCount = 0
  #checksum = 0
  #sawLast = false

  constructor(parts: Parts) {
    this.#parts = Symbol.asyncIterator in parts ? parts[Symbol.asyncIterator]() : parts[Symbol.iterator]()
  }

  async read(byteCount: number): Promise<Uint8Array> {
    const bytes = new Uint8Array(byteCount)
    await this.readInto(bytes)
    return bytes
  }

  async readUint32s(count: number): Promise<Uint32Array> {
    const values = new Uint32Array(count)
    await this.readInto(values)
    return values
  }

  async readInto(target: ArrayBufferView): Promise<void> {
    const bytes = bytesOf(target)
    for (let filled = 0; filled < bytes.length; ) {
      if (this.#payload.length === 0) await this.#nextFrame()
      const share = this.#payload.subarray(0, bytes.length - filled)
      bytes.set(share, filled)
      filled += share.length
      this.#payload = this.#payload.subarray(share.length)
    }
  }

  /** Checks that everything was read, and that nothing follows. */
  async finish(): Promise<void> {
    if (this.#payload.length === 0 && !this.#sawLast) await this.#nextFrame()
    if (this.#payload.length > 0 || (await this.#hasInput())) throw corrupt('has bytes after its end')
  }

  /** Lets go of the source, such as a download that is no longer wanted. */
  async close(): Promise<void> {
    await this.#parts.return?.()
  }

  async #nextFrame(): Promise<void> {
    if (this.#sawLast) throw corrupt('ends before its contents do')
    this.#frameCount += 1
    const head = new Uint32Array(HEAD_BYTES / 4)
    await this.#fill(bytesOf(head))
    const [magic, length, checksum] = head
    if (magic !== MAGIC || length > PAYLOAD_BYTES_MAX) {
      throw corrupt(
        this.#frameCount === 1 ? 'does not begin like one' : `is broken at frame ${this.#frameCount}`,
      )
    }
    if (this.#buffer.length < length) this.#buffer = new Uint8Array(length)
    this.#payload = this.#buffer.subarray(0, length)
    await this.#fill(this.#payload)
    this.#checksum = CRC32.buf(this.#payload, this.#checksum) >>> 0
    if (this.#checksum !== checksum) throw corrupt(`fails its checksum in frame ${this.#frameCount}`)
    this.#sawLast = length < PAYLOAD_BYTES_MAX
  }

  async #fill(target: Uint8Array): Promise<void> {
    for (let filled = 0; filled < target.length; ) {
      if (!(await this.#hasInput())) throw corrupt(`is cut off in frame ${this.#frameCount}`)
      const share = this.#part.subarray(0, target.length - filled)
      target.set(share, filled)
      filled += share.length
      this.#part = this.#part.subarray(share.length)
    }
  }

  async #hasInput(): Promise<boolean> {
    while (this.#part.length === 0) {
      const next = await this.#parts.next()
      if (next.done) return false
      this.#part = next.value
    }
    return true
  }
}

function corrupt(problem: string): NearsideError {
  return new NearsideError('corrupt_data', `The stored shard ${problem}. Fetch or build it again.`)
}
