import { sha256Hex } from '../base/bytes.ts'
import { NearsideError } from '../base/errors.ts'
import { requireReadable } from '../base/format-version.ts'

/**
 * The framing of every binary message that we store:
 * magic (4 ASCII bytes) · version (u32) · checksum (32 hex digits) · header length (u32) · JSON header · payload.
 * The checksum is the first half of the SHA-256 of everything after it. Integers are little-endian.
 */
export interface EnvelopeFormat {
  name: string
  magic: string
  version: number
}

export interface Sealed {
  bytes: Uint8Array<ArrayBuffer>
  checksum: string
}

export interface Unsealed<Header> {
  header: Header
  payload: Uint8Array
  checksum: string
}

const VERSION_AT = 4
const CHECKSUM_AT = 8
const CHECKED_AT = 40
const HEADER_AT = 44

const encoder = new TextEncoder()
const decoder = new TextDecoder()

async function checksumOf(bytes: Uint8Array): Promise<string> {
  return (await sha256Hex(bytes.subarray(CHECKED_AT))).slice(0, CHECKED_AT - CHECKSUM_AT)
}

export async function seal(
  format: EnvelopeFormat,
  header: unknown,
  payload: Uint8Array = new Uint8Array(),
): Promise<Sealed> {
  const json = encoder.encode(JSON.stringify(header))
  const bytes = new Uint8Array(HEADER_AT + json.length + payload.length)
  const view = new DataView(bytes.buffer)
  bytes.set(encoder.encode(format.magic))
  view.setUint32(VERSION_AT, format.version, true)
  view.setUint32(CHECKED_AT, json.length, true)
  bytes.set(json, HEADER_AT)
  bytes.set(payload, HEADER_AT + json.length)
  const checksum = await checksumOf(bytes)
  bytes.set(encoder.encode(checksum), CHECKSUM_AT)
  return { bytes, checksum }
}

export async function unseal<Header>(format: EnvelopeFormat, bytes: Uint8Array): Promise<Unsealed<Header>> {
  const corrupt = (): NearsideError =>
    new NearsideError('corrupt_data', `The ${format.name} is cut or altered.`)
  if (bytes.length < HEADER_AT || decoder.decode(bytes.subarray(0, VERSION_AT)) !== format.magic)
    throw corrupt()
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  const version = view.getUint32(VERSION_AT, true)
  requireReadable(format.name, version, format.version)
  const checksum = await checksumOf(bytes)
  if (version === 0 || decoder.decode(bytes.subarray(CHECKSUM_AT, CHECKED_AT)) !== checksum) throw corrupt()
  const payloadAt = HEADER_AT + view.getUint32(CHECKED_AT, true)
  const header: Header = JSON.parse(decoder.decode(bytes.subarray(HEADER_AT, payloadAt)))
  return { header, payload: bytes.subarray(payloadAt), checksum }
}
