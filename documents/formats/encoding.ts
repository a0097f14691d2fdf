import { detect } from 'jschardet'
import { unreadable } from './extracted.ts'

// A mark, a declaration or valid UTF-8 scores above this. Below it are guesses, which misread short files.
const CERTAIN = 0.8
/** What reading as Windows-1252 makes of UTF-8, or of a script that is not Latin. */
const GARBLED = /[\xc2-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]|[\x80-\xff]{4,}|(?:[\x81-\x83][\x40-\xfc]){3,}/g

export const NAME_THE_ENCODING = 'save it as UTF-8, or name its encoding with --encoding'

export function isKnownEncoding(label: string): boolean {
  try {
    return Boolean(new TextDecoder(label))
  } catch {
    return false
  }
}

/** A strict decoder for a user's file that begins with `sample`. `named` is for what is not UTF-8 or UTF-16. */
export function decoderFor(sample: Buffer, named?: string): TextDecoder {
  const { encoding, confidence } = sample.length > 0 ? detect(sample) : { encoding: 'utf-8', confidence: 1 }
  const label = confidence >= CERTAIN ? labelOf(encoding ?? 'utf-8', sample) : named
  if (label === undefined && isGarbled(sample.toString('latin1'))) {
    throw unreadable(
      `it mixes UTF-8 with other bytes, or is in neither UTF-16 nor Windows-1252; ${NAME_THE_ENCODING}`,
    )
  }
  if (label !== undefined && !isKnownEncoding(label))
    throw unreadable(`it is in ${encoding}; save it as UTF-8`)
  return new TextDecoder(label ?? 'windows-1252', { fatal: true })
}

function isGarbled(bytes: string): boolean {
  const count = (pattern: RegExp): number => (bytes.match(pattern) ?? []).join('').length
  return count(GARBLED) > count(/[\x80-\xff]/g) / 3
}

/** The detector has Python's names. */
function labelOf(encoding: string, [first]: Buffer): string {
  const name = encoding.toLowerCase().replace(/-sig$|^ascii$/, (found) => (found === 'ascii' ? 'utf-8' : ''))
  return name === 'utf-16' && first === 0xfe ? 'utf-16be' : name.replace('16-', '16')
}

export function decodeFile(bytes: Buffer): string {
  return decoderFor(bytes).decode(bytes, { stream: true })
}
