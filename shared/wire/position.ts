import { NearsideError } from '../base/errors.ts'
import { encodeTenant } from './subjects.ts'

/** A change's place in its tenant's order: its intake sequence, then its index in the batch. */
export type Position = number

// 2^16 changes a batch leave 2^37 sequences within a safe integer: four years at 1,000 a second.
export const POSITIONS_PER_BATCH = 2 ** 16

export function positionOf(sequence: number, index: number): Position {
  return sequence * POSITIONS_PER_BATCH + index
}

/** The position that a watermark has reached once a whole intake message is applied. */
export function endOfMessage(sequence: number): Position {
  return positionOf(sequence, POSITIONS_PER_BATCH - 1)
}

export interface WriteMark {
  /** Positions from different cores cannot be compared. */
  coreId: string
  position: Position
}

export function encodeWriteToken(tenant: string, { coreId, position }: WriteMark): string {
  return `w1.${coreId}.${position.toString(36)}.${encodeTenant(tenant)}`
}

export function decodeWriteToken(tenant: string, token: string): WriteMark {
  const [, coreId, position, owner] = token.match(/^w1\.([0-9a-f]+)\.([0-9a-z]{1,11})\.([^.]+)$/) ?? []
  if (owner === encodeTenant(tenant)) return { coreId, position: Number.parseInt(position, 36) }
  const fault = owner === undefined ? 'is malformed' : "is another tenant's"
  throw new NearsideError('invalid_write_token', `"writeToken" ${fault}; send one that a write returned.`)
}
