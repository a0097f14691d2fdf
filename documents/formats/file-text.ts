import { unreadable } from './extracted.ts'
import { type FileBytes, MIB } from './file-bytes.ts'

const SAMPLE_BYTES = 64 * 1024

/** The most text that is held at once: a file that is one document, or one line or row of a larger one. */
export const HELD_CHARS_MAX = 64 * MIB

const NAME_THE_ENCODING = 'save it as UTF-8, or name its encoding with --encoding'

export function isKnownEncoding(label: string): boolean {
  try {
    return Boolean(new TextDecoder(label))
  } catch {
    return false
  }
}

function markedEncoding(sample: Buffer): string | undefined {
  const mark = sample.toString('hex', 0, 4)
  if (mark === 'fffe0000' || mark === '0000feff') throw unreadable('it is in UTF-32; save it as UTF-8')
  if (mark.startsWith('efbbbf')) return 'utf-8'
  if (mark.startsWith('fffe')) return 'utf-16le'
  return mark.startsWith('feff') ? 'utf-16be' : undefined
}

/** In UTF-16, spaces and Latin letters leave zero bytes, all on the same side. Other zeros mean binary data. */
function unmarkedUtf16(sample: Buffer): string | undefined {
  const zeros = [0, 0]
  for (const [index, byte] of sample.entries()) if (byte === 0) zeros[index % 2] += 1
  const [even, odd] = zeros
  if (Math.max(even, odd) > sample.length / 20 + 1) {
    if (odd > even * 10) return 'utf-16le'
    if (even > odd * 10) return 'utf-16be'
  }
  const controls = sample.filter((byte) => byte < 8 || (byte > 13 && byte < 26)).length
  if (controls > sample.length / 100 + 1) throw unreadable('it holds binary data, not text')
  return undefined
}

/** Reads all of the file: one accented letter on its last line decides how the first is read. */
async function findInvalidUtf8(file: FileBytes): Promise<Buffer | undefined> {
  const decoder = new TextDecoder('utf-8', { fatal: true })
  const accepts = (piece?: Buffer): boolean => {
    try {
      decoder.decode(piece, { stream: piece !== undefined })
      return true
    } catch {
      return false
    }
  }
  let last: Buffer | undefined
  for await (last of file.stream()) if (!accepts(last)) return last
  return accepts() ? undefined : last
}

/** Any bytes are valid Windows-1252, so it is assumed only where they look like accents among Latin letters. */
function assertWindows1252(sample: Buffer): void {
  const bytes = sample.toString('latin1')
  const count = (pattern: RegExp): number => (bytes.match(pattern) ?? []).join('').length
  const highBytes = count(/[\x80-\xff]+/g)
  if (count(/[\xc2-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]/g) > highBytes / 3) {
    throw unreadable(`it mixes UTF-8 with bytes of another encoding; ${NAME_THE_ENCODING}`)
  }
  if (count(/[\x80-\xff]{4,}|(?:[\x81-\x83][\x40-\xfc]){3,}/g) > highBytes / 3) {
    throw unreadable(`it is not in UTF-8, UTF-16 or Windows-1252; ${NAME_THE_ENCODING}`)
  }
}

async function detectEncoding(file: FileBytes, named: string | undefined): Promise<string> {
  const sample = await file.head(SAMPLE_BYTES)
  const evident = markedEncoding(sample) ?? unmarkedUtf16(sample)
  if (evident?.startsWith('utf-16')) return evident
  const invalid = await findInvalidUtf8(file)
  if (invalid === undefined) return 'utf-8'
  if (evident) throw unreadable('it is marked as UTF-8 but holds other bytes; save it as UTF-8 again')

  const declared = /<meta[^>]{0,200}charset=["']?([\w-]+)/i.exec(sample.toString('latin1', 0, 4096))?.[1]
  if (declared && isKnownEncoding(declared) && !/^utf/i.test(declared)) return declared
  if (named) return named
  assertWindows1252(Buffer.concat([sample, invalid]))
  return 'windows-1252'
}

/** A file's text, however it was saved: without a byte-order mark, and with every line ending in `\n`. */
export class FileText {
  readonly #file: FileBytes
  readonly #encoding: string

  private constructor(file: FileBytes, encoding: string) {
    this.#file = file
    this.#encoding = encoding
  }

  static async open(file: FileBytes, fallbackEncoding: string | undefined): Promise<FileText> {
    return new FileText(file, await detectEncoding(file, fallbackEncoding))
  }

  async *stream(): AsyncGenerator<string> {
    const decoder = new TextDecoder(this.#encoding)
    let afterReturn = false
    for await (const piece of this.#file.stream()) {
      // Without `stream`, some Node releases read Windows-1252 as Latin-1, and lose its quotes and dashes.
      const text = decoder.decode(piece, { stream: true })
      yield text
        .slice(afterReturn && text.startsWith('\n') ? 1 : 0)
        .replace(/\r\n?/g, '\n')
        .replaceAll('\0', '')
      afterReturn = text.endsWith('\r')
    }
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
