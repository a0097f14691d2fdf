import { posix } from 'node:path'
import { unescape as percentDecoded } from 'node:querystring'
import { type UnzipFileInfo, unzipSync } from 'fflate'
import { messageOf } from '../../../shared/base/errors.ts'
import { decodeFile } from '../encoding.ts'
import { unreadable } from '../extracted.ts'
import { MIB } from '../file-bytes.ts'
import { attribute, descendants, parseXml } from '../xml.ts'

const PARTS_MAX = 10_000
const COMPOUND_FILE_MARK = 'd0cf11e0'
const TEXT_PART = /\.(?:xml|rels|opf|x?html?)$/i

export interface Relation {
  /** The end of its URI, such as `notesSlide`. */
  type: string
  part: string
  /** As written, which for a link is its address. */
  target: string
}

/** The text parts of a zipped document. None is longer than it claims to be. */
export class Archive {
  readonly parts: Record<string, Uint8Array>
  readonly #kind: string

  /** `kind` is for messages: "a Word document". */
  constructor(bytes: Uint8Array, kind: string, xmlBytesMax: number = 64 * MIB) {
    this.#kind = kind
    if (Buffer.from(bytes.subarray(0, 4)).toString('hex') === COMPOUND_FILE_MARK)
      throw unreadable(
        "it is encrypted, or in Office's old format; save it in the current one, without a password",
      )
    let [partCount, xmlBytes] = [0, 0]
    const filter = ({ name, originalSize }: UnzipFileInfo): boolean => {
      partCount += 1
      xmlBytes += TEXT_PART.test(name) ? originalSize : 0
      if (partCount > PARTS_MAX) throw new RangeError(`it has more than ${PARTS_MAX} parts`)
      if (xmlBytes > xmlBytesMax) throw new RangeError(`it expands to more than ${xmlBytesMax / MIB} MiB`)
      return TEXT_PART.test(name)
    }
    try {
      this.parts = unzipSync(bytes, { filter })
    } catch (error) {
      throw this.broken(messageOf(error), error)
    }
  }

  broken(reason: string, cause?: unknown): Error {
    return unreadable(`it cannot be read as ${this.#kind}: ${reason.split('\n')[0]}`, cause)
  }

  /** Throws if the part is missing. */
  bytes(name: string): Buffer {
    const part = this.parts[name]
    if (part === undefined) throw this.broken(`it has no ${name}`)
    return Buffer.from(part.buffer, part.byteOffset, part.length)
  }

  text(name: string): string {
    const bytes = this.bytes(name)
    // A UTF-16 mark. Detecting an encoding takes longer than all the rest.
    return bytes[0] >= 0xfe ? decodeFile(bytes) : new TextDecoder().decode(bytes)
  }

  /** Empty if the part is missing. */
  xml(name: string | undefined): ReturnType<typeof parseXml> {
    return parseXml(name !== undefined && name in this.parts ? this.text(name) : '')
  }

  /** The part that `target` names, from inside `from`. */
  resolve(from: string, target: string): string {
    const path = posix.resolve('/', posix.dirname(from), target).slice(1)
    return path in this.parts ? path : percentDecoded(path)
  }

  /** What a part of an Office file refers to, by id. The part `''` is the file itself. */
  relations(part: string): Map<string, Relation> {
    const list = this.xml(posix.join(posix.dirname(part), '_rels', `${posix.basename(part)}.rels`))
    return new Map(
      descendants(list, 'Relationship').map((each) => [
        attribute(each, 'Id') ?? '',
        {
          type: posix.basename(attribute(each, 'Type') ?? ''),
          part: this.resolve(part, attribute(each, 'Target') ?? ''),
          target: attribute(each, 'Target') ?? '',
        },
      ]),
    )
  }

  related(part: string, type: string): string | undefined {
    return [...this.relations(part).values()].find((each) => each.type === type)?.part
  }
}
