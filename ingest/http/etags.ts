import type { Context } from 'hono'
import type { Position } from '../../shared/wire/position.ts'
import type { Preconditions } from '../stores/intake.ts'

/** Every commit gives a document a new position. The core's id is there because a new core counts from 1 again. */
export function etagOf(coreId: string, position: Position): string {
  return `"${coreId}.${position.toString(36)}"`
}

/** A tag that is not ours matches nothing. A weak one counts, since a proxy that compresses adds the `W/`. */
function positionsIn(header: string | undefined, coreId: string): Preconditions['ifMatch'] {
  if (header === undefined || header === '*') return header
  return [...header.matchAll(/\b([0-9a-f]{1,32})\.([0-9a-z]{1,11})\b/g)]
    .filter(([, core]) => core === coreId)
    .map(([, , position]) => Number.parseInt(position, 36))
}

export function preconditionsOf(http: Context, coreId: string): Preconditions {
  return {
    ifMatch: positionsIn(http.req.header('if-match'), coreId),
    ifNoneMatch: positionsIn(http.req.header('if-none-match'), coreId),
  }
}
