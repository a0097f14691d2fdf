/**
 * The stored form of an inverted index, as pieces that the container frames and checksums:
 *
 *     index  = header (roster page…)…
 *     header = 'H' formatVersion:u16 termsVersion:u16 slotLimit:u32
 *     roster = 'R' (entry:i32 length:u16)…
 *     page   = 'P' page, as in `page-writer.ts`
 *
 * Numbers are little-endian.
 */
import { NearsideError } from '../../base/errors.ts'
import { MEMBERS_MAX, REMOVED, slotOfEntry } from './segment.ts'

const FORMAT_VERSION = 1
const TAG = { header: 0x48, roster: 0x52, page: 0x50 }
const HEADER_BYTES = 9
const MEMBER_BYTES = 6

export interface IndexKind {
  /** For messages. */
  name: string
  /** The version of the rules that made the terms. Each must find what the earlier ones stored. */
  termsVersion: number
}

export type Piece =
  | { kind: 'header'; slotLimit: number }
  | { kind: 'roster'; roster: Int32Array; lengths: Uint16Array }
  | { kind: 'page'; page: Uint8Array }

function newPiece(tag: number, length: number): [Uint8Array, DataView] {
  const piece = new Uint8Array(length)
  piece[0] = tag
  return [piece, new DataView(piece.buffer)]
}

export function headerPiece({ termsVersion }: IndexKind, slotLimit: number): Uint8Array {
  const [piece, view] = newPiece(TAG.header, HEADER_BYTES)
  view.setUint16(1, FORMAT_VERSION, true)
  view.setUint16(3, termsVersion, true)
  view.setUint32(5, slotLimit, true)
  return piece
}

export function rosterPiece(roster: Int32Array, lengthsBySlot: Uint16Array): Uint8Array {
  const [piece, view] = newPiece(TAG.roster, 1 + roster.length * MEMBER_BYTES)
  for (let ordinal = 0; ordinal < roster.length; ordinal++) {
    view.setInt32(1 + ordinal * MEMBER_BYTES, roster[ordinal], true)
    view.setUint16(5 + ordinal * MEMBER_BYTES, lengthsBySlot[slotOfEntry(roster[ordinal])], true)
  }
  return piece
}

export function pagePiece(page: Uint8Array): Uint8Array {
  const [piece] = newPiece(TAG.page, 1 + page.length)
  piece.set(page, 1)
  return piece
}

export function corruptPiece({ name }: IndexKind, problem: string): NearsideError {
  return new NearsideError('corrupt_data', `The stored ${name} is damaged: ${problem}. Rebuild the shard.`)
}

/** The result shares no memory with `piece`. */
export function parsePiece(piece: Uint8Array, kind: IndexKind): Piece {
  const view = new DataView(piece.buffer, piece.byteOffset, piece.length)
  if (piece[0] === TAG.header && piece.length >= 5) {
    checkVersions(view, kind)
    if (piece.length === HEADER_BYTES) return { kind: 'header', slotLimit: view.getUint32(5, true) }
  }
  if (piece[0] === TAG.page && piece.length > 5)
    return { kind: 'page', page: new Uint8Array(piece.subarray(1)) }

  const count = (piece.length - 1) / MEMBER_BYTES
  if (piece[0] !== TAG.roster || !Number.isInteger(count) || count > MEMBERS_MAX) {
    throw corruptPiece(kind, 'a piece is of no known kind or length')
  }
  const roster = new Int32Array(count)
  const lengths = new Uint16Array(count)
  for (let ordinal = 0; ordinal < count; ordinal++) {
    roster[ordinal] = view.getInt32(1 + ordinal * MEMBER_BYTES, true)
    lengths[ordinal] = view.getUint16(5 + ordinal * MEMBER_BYTES, true)
  }
  if (roster.includes(REMOVED)) throw corruptPiece(kind, 'a roster has a hole')
  return { kind: 'roster', roster, lengths }
}

function checkVersions(header: DataView, { name, termsVersion }: IndexKind): void {
  const stored = `${header.getUint16(1, true)}.${header.getUint16(3, true)}`
  const supported = `${FORMAT_VERSION}.${termsVersion}`
  if (header.getUint16(1, true) === FORMAT_VERSION && header.getUint16(3, true) <= termsVersion) return
  throw new NearsideError(
    'unsupported_format',
    `The stored ${name} has format ${stored}, and this release reads ${supported}. Upgrade, or rebuild the shard.`,
  )
}
