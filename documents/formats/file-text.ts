import { isAscii } from 'node:buffer'
import { decoderFor, NAME_THE_ENCODING } from './encoding.ts'
import { unreadable } from './extracted.ts'
import { type FileBytes, MIB } from './file-bytes.ts'

/** The most text that is held at once: a file that is one document, or one line or row of a larger one. */
export const HELD_CHARS_MAX = 64 * MIB

/** A file's text, however it was saved: without a byte-order mark, and with every line ending in `\n`. */
export class FileText {
  readonly #file: FileBytes
  readonly #namedEncoding: string | undefined
  #sample: Promise<Buffer> | undefined

  constructor(file: FileBytes, namedEncoding?: string) {
    this.#file = file
    this.#namedEncoding = namedEncoding
  }

  async *stream(): AsyncGenerator<string> {
    this.#sample ??= sampleOf(this.#file)
    const decoder = decoderFor(await this.#sample, this.#namedEncoding)
    let afterReturn = false
    for await (const piece of this.#file.stream()) {
      const text = decode(decoder, piece)
      yield text
        .slice(afterReturn && text.startsWith('\n') ? 1 : 0)
        .replace(/\r\n?/g, '\n')
        .replaceAll('\0', '')
      afterReturn = text.endsWith('\r')
    }
    decode(decoder)
  }

  /** The first `charCount` characters at least, or all there are. */
  async head(charCount: number): Promise<string> {
    let text = ''
    for await (const piece of this.stream()) {
      text += piece
      if (text.length >= charCount) break
    }
    return text
  }

  async whole(remedy = 'split it'): Promise<string> {
    const text = await this.head(HELD_CHARS_MAX + 1)
    if (text.length > HELD_CHARS_MAX)
      throw unreadable(`it is larger than ${HELD_CHARS_MAX / MIB} MiB; ${remedy}`)
    return text
  }

  async *lines(): AsyncGenerator<string> {
    let unfinished = ''
    for await (const piece of this.stream()) {
      const lines = piece.split('\n')
      lines[0] = unfinished + lines[0]
      unfinished = lines.pop() ?? ''
      yield* lines
      if (unfinished.length > HELD_CHARS_MAX)
        throw unreadable(`a line is longer than ${HELD_CHARS_MAX / MIB} MiB`)
    }
    yield unfinished
  }
}

/** ASCII reads the same in every encoding, so the first two pieces with anything else decide. */
async function sampleOf(file: FileBytes): Promise<Buffer> {
  const pieces: Buffer[] = []
  for await (const piece of file.stream()) {
    if ((pieces.length > 0 || !isAscii(piece) || piece.includes(0)) && pieces.push(piece) === 2) break
  }
  return Buffer.concat(pieces)
}

function decode(decoder: TextDecoder, piece?: Buffer): string {
  try {
    // Without `stream`, some Node releases read Windows-1252 as Latin-1, and lose its quotes and dashes.
    return decoder.decode(piece, { stream: piece !== undefined })
  } catch (cause) {
    const found = `it holds binary data, or mixes ${decoder.encoding.toUpperCase()} with other bytes`
    throw unreadable(`${found}; ${NAME_THE_ENCODING}`, cause)
  }
}
