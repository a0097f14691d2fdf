import { createReadStream } from 'node:fs'
import { pipeline, Readable } from 'node:stream'
import { createGunzip } from 'node:zlib'
import { unreadable } from './extracted.ts'

export const MIB = 1024 * 1024

/** Text shrinks 3 to 30 times. A file that has grown past both of these is taken for a bomb. */
const EXPANSION_RATIO_MAX = 200
const EXPANSION_BYTES_UNCHECKED = 64 * MIB

const PIECE_BYTES = 64 * 1024

function* piecesOf({ buffer, byteOffset, length }: Uint8Array): Generator<Buffer> {
  for (let at = 0; at < length; at += PIECE_BYTES)
    yield Buffer.from(buffer, byteOffset + at, Math.min(PIECE_BYTES, length - at))
}

/** A file's content, unzipped if its name ends in `.gz`. It can be read more than once. */
export class FileBytes {
  readonly path: string
  /** Set for a file that is in memory, whose `path` is only its name. */
  readonly bytes: Uint8Array | undefined
  #bytesRead: () => number = () => 0

  constructor(path: string, bytes?: Uint8Array) {
    this.path = path
    this.bytes = bytes
  }

  /** How far the latest reading has come, in bytes on disk. */
  get position(): number {
    return this.#bytesRead()
  }

  async *stream(): AsyncGenerator<Buffer> {
    const { bytes } = this
    const file = bytes
      ? Object.assign(Readable.from(piecesOf(bytes)), { bytesRead: bytes.length })
      : createReadStream(this.path)
    this.#bytesRead = () => file.bytesRead
    if (!/\.gz$/i.test(this.path)) return yield* file

    let expandedBytes = 0
    try {
      // The pipeline hands a failure of either stream to this loop.
      for await (const piece of pipeline(file, createGunzip(), () => undefined)) {
        expandedBytes += piece.length
        if (expandedBytes > Math.max(EXPANSION_BYTES_UNCHECKED, file.bytesRead * EXPANSION_RATIO_MAX)) {
          throw unreadable(
            `it expands more than ${EXPANSION_RATIO_MAX} times; unzip it first if that is meant`,
          )
        }
        yield piece
      }
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException
      throw code?.startsWith('Z_') ? unreadable(`it is not a whole gzip file (${message})`, error) : error
    }
  }

  /** The first `byteCount` bytes at least, or all there are. */
  async head(byteCount: number): Promise<Buffer> {
    const pieces: Buffer[] = []
    let total = 0
    for await (const piece of this.stream()) {
      pieces.push(piece)
      total += piece.length
      if (total >= byteCount) break
    }
    return Buffer.concat(pieces)
  }

  async whole(bytesMax: number): Promise<Buffer> {
    const bytes = await this.head(bytesMax + 1)
    if (bytes.length > bytesMax) throw unreadable(`it is larger than ${bytesMax / MIB} MiB; split it`)
    return bytes
  }
}
