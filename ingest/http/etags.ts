import type { Position } from '../../shared/wire/position.ts'
import type { Preconditions } from '../stores/intake.ts'

/** Every commit gives a document a new position. The core's id is there because a new core counts from 1 again. */
export function etagOf(coreId: string, position: Position): string {
  return `"${coreId}.${position.toString(36)}"`
}

/** A tag that is not ours matches nothing. A weak one counts, since a proxy that compresses adds the `W/`. */
function positionsIn(header: string | null, coreId: string): Preconditions['ifMatch'] {
  if (header === null || header === '*') return header ?? undefined
  return [...header.matchAll(/\b([0-9a-f]{1,32})\.([0-9a-z]{1,11})\b/g)]
    .filter(([, core]) => core === coreId)
    .map(([, , position]) => Number.parseInt(position, 36))
}

export function preconditionsOf(headers: Headers, coreId: string): Preconditions {
  return {
    ifMatch: positionsIn(headers.get('if-match'), coreId),
    ifNoneMatch: positionsIn(headers.get('if-none-match'), coreId),
  }
}
