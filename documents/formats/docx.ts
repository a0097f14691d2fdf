import { type UnzipFileInfo, unzipSync, zipSync } from 'fflate'
import mammoth from 'mammoth'
import { messageOf } from '../../shared/base/errors.ts'
import { type Extracted, unreadable } from './extracted.ts'
import { MIB } from './file-bytes.ts'
import { extractHtmlFragment } from './html.ts'

const PARTS_MAX = 10_000
const XML_BYTES_MAX = 64 * MIB
const COMPOUND_FILE_MARK = 'd0cf11e0'

/** The archive without its pictures, and with no part longer than it claims to be. */
function xmlParts(bytes: Uint8Array): Uint8Array {
  let partCount = 0
  let xmlBytes = 0
  const filter = ({ name, originalSize }: UnzipFileInfo): boolean => {
    const isXml = /\.(?:xml|rels)$/i.test(name)
    partCount += 1
    xmlBytes += isXml ? originalSize : 0
    if (partCount > PARTS_MAX) throw new RangeError(`it has more than ${PARTS_MAX} parts`)
    if (xmlBytes > XML_BYTES_MAX) throw new RangeError(`it expands to more than ${XML_BYTES_MAX / MIB} MiB`)
    return isXml
  }
  return zipSync(unzipSync(bytes, { filter }), { level: 0 })
}

async function toHtml(bytes: Uint8Array): Promise<string> {
  try {
    const { value } = await mammoth.convertToHtml(
      { buffer: Buffer.from(xmlParts(bytes)) },
      {
        convertImage: mammoth.images.imgElement(async () => ({ src: '' })),
        styleMap: ["p[style-name='Title'] => h1:fresh"],
        includeEmbeddedStyleMap: false,
      },
    )
    return value
  } catch (error) {
    throw unreadable(`it cannot be read as a Word document: ${messageOf(error).split('\n')[0]}`, error)
  }
}

export async function extractDocx(bytes: Uint8Array): Promise<Extracted> {
  if (Buffer.from(bytes.subarray(0, 4)).toString('hex') === COMPOUND_FILE_MARK) {
    throw unreadable('it is encrypted, or in the old .doc format; save it as .docx without a password')
  }
  const document = extractHtmlFragment(await toHtml(bytes))
  if (document.text === '') throw unreadable('it holds no text; if it is scanned, run OCR on it first')
  return document
}
